// Find and replace in one transcript. All the replacements are one version.

import { ApiError } from "../api.js";
import { h, show } from "../dom.js";
import { toast } from "../feedback.js";
import { clock, plural } from "../format.js";
import { checkbox } from "../forms/controls.js";
import { field, input, openForm, pair } from "../forms/fields.js";

const NUM_PREVIEWED = 5;
// Chinese, Japanese and Thai have no spaces, so their letters never continue a word.
const LETTER = String.raw`[[\p{L}\p{M}\p{N}]--[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]]`;

export function openReplace(document) {
  const preview = h("div", { class: "preview", role: "status" });
  const fields = [
    pair(
      field(
        "Find",
        input("find", getSelection().toString().trim(), { required: true, dir: "auto" }),
      ),
      field("Replace with", input("replacement", "", { dir: "auto" })),
    ),
    h(
      "fieldset",
      null,
      checkbox("Whole words", { name: "whole", checked: true }),
      checkbox("Match case", { name: "exact" }),
    ),
    preview,
  ];
  const form = openForm("Find and replace", "Replace all", fields, async (controls) => {
    let count;
    await document.save((newest) => {
      const found = replaced(newest, controls);
      if (!(count = found.length))
        throw new ApiError(400, { param: "find", message: "nothing to replace" });
      return { segments: found.map(({ index, text }) => ({ index, text })) };
    });
    toast(`Replaced in ${plural(count, "line")}.`);
  });
  form.addEventListener("input", () => {
    const found = form.elements.find.value ? replaced(document.transcript, form.elements) : [];
    const row = ({ start, text }) => h("p", { dir: "auto" }, `${clock(start)} ${text}`);
    show(
      preview,
      h("p", null, `${plural(found.length, "line")} will change.`),
      found.slice(0, NUM_PREVIEWED).map(row),
    );
  });
}

function replaced({ segments }, { find, replacement, whole, exact }) {
  const typed = find.value.normalize().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const source = whole.checked ? `(?<!${LETTER})${typed}(?!${LETTER})` : typed;
  const pattern = new RegExp(source, exact.checked ? "gv" : "giv");
  return segments
    .map(({ start, text }, index) => ({
      index,
      start,
      text: text.replace(pattern, () => replacement.value),
    }))
    .filter(({ index, text }) => text !== segments[index].text);
}
