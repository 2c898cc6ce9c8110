// The controls that transcription and synthesis both have.

import { get } from "../api.js";
import { h } from "../dom.js";
import { languageName } from "../format.js";
import { options } from "../parts.js";
import { field, languageChoices } from "./fields.js";

const ALIASES = ["whisper-1", "tts-1"]; // OpenAI's names for the defaults

export const textOf = (control) => control.value.trim() || null;
export const ticked = (boxes) => [...boxes].filter((box) => box.checked).map((box) => box.value);

export function checkbox(label, attributes) {
  return h("label", null, h("input", { type: "checkbox", ...attributes }), label);
}

export function formatBoxes(legend, labels, chosen) {
  const box = ([value, label]) => {
    const disabled = value === "json"; // it is always written
    const checked = disabled || chosen.includes(value);
    return checkbox(label, { name: "formats", value, checked, disabled });
  };
  return h("fieldset", null, h("legend", null, legend), Object.entries(labels).map(box));
}

export function languageField(language, automatic) {
  // Candidates that were given through the API must outlive a change to another field.
  const candidates = language?.includes(",") ? [[language, languageName(language)]] : [];
  const choices = [["", automatic], ...candidates, ...languageChoices()];
  return field("Language", h("select", { name: "language" }, options(choices, language)));
}

export function proseField(label, name, value, hint) {
  return field(label, h("textarea", { name, rows: 2, dir: "auto" }, value), hint);
}

/** It is hidden while there is nothing to choose. */
export function modelField(kind, model) {
  const select = h(
    "select",
    { name: "model" },
    options([["", "The server's default"], ...(model ? [[model, model]] : [])], model),
  );
  const element = field("Model", select);
  element.hidden = !model;
  get("models").then(
    ({ data }) => {
      const names = data
        .filter((card) => card.kind === kind && !ALIASES.includes(card.id))
        .map(({ id }) => id);
      select.append(...options(names.filter((id) => id !== model).map((id) => [id, id])));
      element.hidden &&= names.length < 2;
    },
    () => {}, // the default will do
  );
  return element;
}

export function moreOptions(...fields) {
  return h(
    "details",
    null,
    h("summary", null, "More options"),
    h("div", { class: "fields" }, fields),
  );
}

export function withoutNulls(body) {
  return JSON.parse(JSON.stringify(body, (_, value) => value ?? undefined));
}
