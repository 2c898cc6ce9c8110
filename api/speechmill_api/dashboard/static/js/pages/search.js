// Words and phrases in all transcripts.

import { get } from "../api.js";
import { batchName, runName } from "../batches.js";
import { h, show } from "../dom.js";
import { action } from "../feedback.js";
import { clock, direction, fileName, languageName, number, plural } from "../format.js";
import { languageChoices } from "../forms/fields.js";
import { icon } from "../icons.js";
import { empty, heading, named, notice, options } from "../parts.js";
import { isSpeech } from "../words.js";

const PAGE_SIZE = 50;
const NUM_BATCHES = 50;
const HINT = 'Case and accents do not matter. Put "an exact phrase" in quotes.';

export function searchPage(view) {
  view.title = "Search";
  const { q = "", batch = "", language = "" } = view.query;
  const words = h("input", {
    type: "search",
    name: "q",
    value: q,
    maxlength: 1000,
    dir: "auto",
    "aria-label": "Words to find",
    placeholder: "Words, or a phrase in quotes",
  });
  const batches = h(
    "select",
    { name: "batch", "aria-label": "Batch", onchange: submit },
    options([["", "All recordings"], ...(batch ? [[batch, "This batch"]] : [])], batch),
  );
  const languages = h(
    "select",
    { name: "language", "aria-label": "Language", onchange: submit },
    options([["", "Any language"], ...languageChoices()], language),
  );
  const form = h(
    "form",
    { class: "search", role: "search", onsubmit: submit },
    words,
    batches,
    languages,
    h("button", { class: "button primary" }, icon("search"), "Search"),
  );
  const status = h("p", { class: "muted", role: "status" });
  const results = h("div", { class: "page" });
  let shown = null;
  view.root.append(heading({ title: "Search" }), form, status, results);
  words.focus();
  offerBatches(batches);

  function submit(event) {
    event.preventDefault();
    view.remember(Object.fromEntries(new FormData(form)));
    reload();
  }

  async function load() {
    const { q, batch, language } = view.query;
    const asked = { q, batch, language, limit: PAGE_SIZE };
    shown = null;
    show(status, q?.trim() && "Searching…");
    try {
      return q?.trim() ? { asked, ...(await get("search", asked)) } : null;
    } finally {
      show(status);
    }
  }

  async function more(found) {
    const page = await get("search", { ...found.asked, cursor: found.next_cursor });
    if (shown !== found) return;
    draw({ ...found, ...page, items: [...found.items, ...page.items] });
    results.querySelectorAll(".hit")[found.items.length]?.focus();
  }

  function draw(found) {
    shown = found;
    if (!found) return show(results, empty("search", "Find any sentence ever spoken", HINT));
    const { items, next_cursor, asked } = found;
    const files = new Map();
    for (const hit of items) files.set(hit.job_id, [...(files.get(hit.job_id) ?? []), hit]);
    const count = next_cursor
      ? `The first ${number(items.length)} results`
      : plural(items.length, "result");
    const advice =
      asked.batch || asked.language
        ? "Try all recordings, in any language."
        : "Try fewer words, or another spelling.";
    view.title = `${asked.q} · Search`;
    show(status, items.length > 0 && `${count}, in ${plural(files.size, "recording")}`);
    show(
      results,
      [...files.values()].map(fileCard),
      !items.length && !next_cursor && empty("search", "Nothing was found", advice),
      next_cursor && action(view, "More results", () => more(found), { look: "more" }),
    );
  }

  const reload = view.keep(results, load, draw);
}

async function offerBatches(select) {
  const page = await get("batches", { limit: NUM_BATCHES }).catch(() => null); // search works without
  for (const batch of page?.items ?? []) {
    if (isSpeech(batch)) continue; // speech is not searched
    const option =
      [...select.options].find(({ value }) => value === batch.id) ??
      h("option", { value: batch.id });
    option.textContent = `${batchName(batch)}, ${runName(batch)}`;
    if (!option.parentNode) select.append(option);
  }
}

function fileCard(hits) {
  const [{ job_id, source, language }] = hits;
  const row = (hit) =>
    h(
      "li",
      null,
      h(
        "a",
        { class: "hit", href: `#/jobs/${job_id}?t=${hit.start}` },
        h("span", { class: "figure" }, clock(hit.start)),
        h("span", { lang: hit.language, dir: direction(hit.text) }, marked(hit)),
      ),
    );
  return h(
    "section",
    { class: "card", "data-key": job_id },
    h(
      "header",
      null,
      h(
        "div",
        null,
        h("h2", null, h("a", { href: `#/jobs/${job_id}` }, named(fileName(source)))),
        h("p", { class: "muted" }, source.startsWith("upload:") ? "Uploaded" : named(source)),
      ),
      h("span", { class: "muted aside" }, languageName(language)),
    ),
    h("ul", null, hits.map(row)),
  );
}

function marked({ text, highlights }) {
  const points = [...text]; // the spans count code points, and a string's indices do not
  const edges = [0, ...highlights.flat(), points.length];
  return edges.slice(1).map((end, place) => {
    const piece = points.slice(edges[place], end).join("");
    return place % 2 ? h("mark", null, piece) : piece;
  });
}
