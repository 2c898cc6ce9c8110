// Labelled controls, and the dialog that submits them.

import { poster, server } from "../api.js";
import { h, show } from "../dom.js";
import { openDialog } from "../feedback.js";
import { languageName, sentence } from "../format.js";
import { notice } from "../parts.js";

export function languageChoices() {
  return server.languages
    .map((code) => [code, languageName(code)])
    .sort((a, b) => a[1].localeCompare(b[1]));
}

/** A control has the name of the API's field, by which a refusal finds its way back to it. */
export function field(label, control, hint) {
  control.id = `field-${control.name}`;
  control.setAttribute("aria-describedby", `${control.id}-hint ${control.id}-fault`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    h("small", { id: `${control.id}-hint` }, hint),
    h("small", { id: `${control.id}-fault`, class: "fault", role: "alert" }),
  );
}

export function input(name, value, attributes) {
  return h("input", { name, value, autocomplete: "off", spellcheck: "false", ...attributes });
}

export const pair = (...fields) => h("div", { class: "pair" }, fields);

/** The message, without the name of the field that it begins with. */
export function reason({ message }) {
  return sentence(message.replace(/^[\w.]+: /, ""));
}

/** `submit` is given the form's controls, and a function that posts. The dialog stays open if it throws. */
export function openForm(title, verb, fields, submit) {
  const fault = h("div", { role: "alert" });
  const post = poster();
  let isBusy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    show(fault);
    for (const control of form.querySelectorAll("[aria-invalid]")) flag(control, null);
    try {
      await submit(form.elements, post);
      dialog.close();
    } catch (error) {
      const names = (error.param ?? "").replace("manifest", "source").split(".");
      const control = names
        .map((name) => form.elements.namedItem(name))
        .findLast((found) => found?.id);
      const isOfField = control && !control.closest("[hidden]");
      if (isOfField) {
        flag(control, reason(error));
        control.closest("details")?.setAttribute("open", "");
        control.focus();
      } else show(fault, notice("bad", error));
      (isOfField ? control.parentNode : fault).scrollIntoView({ block: "center" });
    } finally {
      isBusy = false;
    }
  }
  const oninput = ({ target }) => target.ariaInvalid && flag(target, null);
  const form = h(
    "form",
    { onsubmit, oninput },
    fields,
    fault,
    h(
      "footer",
      { class: "actions" },
      h("button", { class: "button", type: "button", onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "button primary" }, verb),
    ),
  );
  // A browser cannot point at a control that is folded away.
  form.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  const dialog = openDialog(title, form);
  return form;
}

function flag(control, text) {
  control.ariaInvalid = text && "true";
  document.getElementById(`${control.id}-fault`).textContent = text;
}
