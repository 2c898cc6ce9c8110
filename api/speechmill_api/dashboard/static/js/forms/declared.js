// Controls for the options that the server declares, so that a new option needs no change here.

import { get, server } from "../api.js";
import { h } from "../dom.js";
import { languageName } from "../format.js";
import { linesOf } from "../options.js";
import { options } from "../parts.js";
import { checkbox, languageField, proseField, textOf } from "./controls.js";
import { field, input } from "./fields.js";

const inForms = (kind) => server.forms.options[kind].filter((option) => option.form);
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

/** `part` is "main" or "more". The switches come last, side by side. */
export function optionFields(kind, part, given) {
  const declared = inForms(kind).filter((option) => option.form === part);
  const switches = declared
    .filter((option) => option.type === "boolean")
    .map(({ name, title, description }) =>
      checkbox(title, { name, checked: given[name], title: description }),
    );
  return [
    declared
      .filter((option) => option.type !== "boolean")
      .map((option) => optionField(option, given[option.name] ?? option.default)),
    switches.length > 0 && h("fieldset", null, switches),
  ];
}

function optionField(option, value) {
  const { name, title, description, unset } = option;
  if (name === "language") return languageField(value, unset);
  if (option.choices.length) {
    const choices = option.choices.map((choice) => [choice, capitalised(choice)]);
    return field(title, h("select", { name }, options(choices, value)), description);
  }
  if (option.is_long) {
    const text = value && typeof value === "object" ? linesOf(value).join("\n") : value;
    return proseField(title, name, text, description);
  }
  if (name === "voice") return voiceField(option, value);
  if (Array.isArray(value)) return field(title, input(name, value.join(",")), description);
  const number = { type: "number", min: option.minimum, max: option.maximum, step: "any" };
  const attributes = { placeholder: unset, ...(option.type !== "string" && number) };
  return field(title, input(name, value, attributes), description);
}

function voiceField({ name, title, description, unset }, value) {
  const list = h("datalist", { id: "voices" });
  const models = new Map();
  const choice = ({ id, model, language, region }) => {
    models.set(id, model);
    const spoken = language ? languageName(language) : "Several languages";
    return h("option", { value: id }, [spoken, region, model].filter(Boolean).join(" · "));
  };
  get("voices").then(
    ({ items }) => list.append(...items.map(choice)),
    () => {}, // any name can be typed
  );
  // A listed voice brings its model with it.
  const oninput = ({ target: { value: id, form } }) => {
    if (models.has(id) && form.elements.model?.options) form.elements.model.value = models.get(id);
  };
  const attributes = { placeholder: unset, list: list.id, oninput };
  return [field(title, input(name, value, attributes), description), list];
}

/** What is left empty is null, which in a change to a schedule resets the option. */
export function readOptions(kind, controls) {
  const read = ({ name, type }) => {
    const control = controls[name];
    if (type === "boolean") return control.checked || null;
    return control.type === "number" && control.value ? Number(control.value) : textOf(control);
  };
  const values = inForms(kind).map((option) => [option.name, read(option)]);
  return { model: textOf(controls.model), ...Object.fromEntries(values) };
}
