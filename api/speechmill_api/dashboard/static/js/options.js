// The options of a job, a batch or a schedule, as rows for `facts`.

import { server } from "./api.js";
import { languageName } from "./format.js";
import { named } from "./parts.js";
import { outputFormats } from "./words.js";

export function outputFact(batch) {
  const split = batch.options?.split_chapters ? ", a file for each chapter" : "";
  const formats = ` (${outputFormats(batch).join(", ")}${split})`;
  return ["Output", batch.output ? [named(batch.output), formats] : "Kept on the server only"];
}

export function optionFacts(work) {
  const options = work.options ?? {};
  const own = server.forms.options[work.kind ?? "transcribe"].map((option) => [
    option.title,
    shown(option, options[option.name] ?? option.default),
  ]);
  const finished = [
    options.redo && "Done again",
    options.doubt_over != null && `Redone above a doubt of ${options.doubt_over}`,
    options.overwrite && "Outputs overwritten",
  ]
    .filter(Boolean)
    .join(", ");
  return [...own, ["Finished files", finished]];
}

/** Of a list, or of a lexicon. */
export function linesOf(value) {
  const cell = (text) => (/["|=,:;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return Array.isArray(value) ? value : Object.entries(value).map((p) => p.map(cell).join(" = "));
}

/** Of the options that were left alone, only the main ones get a row. */
function shown(option, given) {
  const value = given && typeof given === "object" ? linesOf(given) : given;
  if (Array.isArray(value)) {
    const more = value.length > 10 ? ` and ${value.length - 10} more` : "";
    return value.length > 0 && named(value.slice(0, 10).join(", ") + more);
  }
  if (value === option.default) return option.form === "main" && option.unset;
  if (option.name === "language") return languageName(value);
  if (option.name === "speed") return `${value}×`;
  return value === true ? "On" : named(String(value));
}
