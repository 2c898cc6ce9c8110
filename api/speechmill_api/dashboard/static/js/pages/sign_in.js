// Trades a key for a cookie. The page keeps neither: the browser does.

import { address, get, request } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";

export function signInPage(view, enter) {
  view.title = "Sign in";
  const key = h("input", {
    id: "key",
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const fault = h("p", { class: "cause bad", role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    fault.textContent = "";
    // A header holds bytes, and the server reads a key's as UTF-8.
    const bytes = String.fromCharCode(...new TextEncoder().encode(key.value.trim()));
    let refused = "That is not one of this server's keys.";
    try {
      await request("POST", address("session"), { headers: { Authorization: `Bearer ${bytes}` } });
      refused =
        "The key is right, but the browser did not keep the cookie. Allow cookies for this site.";
      await get("session");
      enter();
    } catch (error) {
      fault.textContent = error.status === 401 ? refused : sentence(error.message);
      key.select();
    }
  }
  view.root.append(
    h(
      "form",
      { class: "card sign-in", onsubmit },
      h("h1", null, "Sign in"),
      h(
        "div",
        { class: "field" },
        h("label", { for: "key" }, "API key"),
        key,
        h("small", null, "One of the server's ", h("code", null, "SPEECHMILL_API_KEYS"), "."),
      ),
      fault,
      h("button", { class: "button primary" }, "Sign in"),
    ),
  );
  key.focus();
}
