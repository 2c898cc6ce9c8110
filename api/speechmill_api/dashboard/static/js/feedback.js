// Asking before an action, and saying how it went.

import { h } from "./dom.js";
import { sentence } from "./format.js";

const TOAST_MILLISECONDS = 5000;
const busy = new WeakSet();

/** An error stays until it is closed. */
export function toast(text, tone = "plain") {
  const close = h("button", { class: "button small quiet", onclick: () => note.remove() }, "Close");
  const note = h("div", { class: `toast ${tone}` }, h("p", null, text), tone === "bad" && close);
  document.getElementById("toasts").append(note);
  if (tone !== "bad") setTimeout(() => note.remove(), TOAST_MILLISECONDS);
}

export function openDialog(title, ...body) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", null, title), body);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

function confirmed({ title, text, yes }) {
  const dialog = openDialog(
    title,
    h("p", { class: "muted" }, text),
    h(
      "footer",
      { class: "actions" },
      h("button", { class: "button", onclick: () => dialog.close() }, "Go back"),
      h("button", { class: "button danger", onclick: () => dialog.close("yes") }, yes),
    ),
  );
  dialog.className = "question";
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/**
 * A button that changes something, and then refreshes the view. Buttons that take each other's
 * place share a `key`, and so the focus. `done` is a text, or makes one from the answer.
 */
export function action(view, label, run, { key = label, look = "", ask, done } = {}) {
  async function onclick({ currentTarget: button, detail }) {
    if (detail > 1) return; // the second half of a double click, which would hit the next action
    if (busy.has(button)) return; // a disabled button would lose the focus
    busy.add(button);
    try {
      if (ask && !(await confirmed(ask))) return;
      const answer = await run();
      if (done) toast(typeof done === "string" ? done : done(answer));
    } catch (error) {
      if (error.status !== 401) toast(sentence(error.message), "bad");
    } finally {
      busy.delete(button);
    }
    view.refresh();
  }
  return h(
    "button",
    { class: `button ${look}`, "data-key": key, "data-needs": "submit", onclick },
    label,
  );
}
