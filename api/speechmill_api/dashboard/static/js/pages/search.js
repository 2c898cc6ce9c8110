// Words and phrases in all transcripts.

import { get } from "../api.js";
import { batchName, runName } from "../batches.js";
import { h, show } from "../dom.js";
import { action } from "../feedback.js";
import { clock, direction, fileName, languageName, number, plural } from "../format.js";
import { field, input, languageChoices } from "../forms/fields.js";
import { icon } from "../icons.js";
import { empty, heading, named, notice, options } from "../parts.js";
import { isSpeech } from "../words.js";

const PAGE_SIZE = 50;
const NUM_BATCHES = 50;
const HINT =
  'Case, accents and endings do not matter. Put "an exact phrase" in quotes, and * after a prefix.';
const NARROWING = ["speaker", "folder", "since", "until"];
const ORDERS = [
  ["", "Newest first"],
  ["relevance", "Best first"],
];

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
  const narrow = (label, name, attributes) =>
    field(label, input(name, view.query[name], { onchange: submit, ...attributes }));
  const narrowed = h(
    "details",
    { open: NARROWING.some((name) => view.query[name]) },
    h("summary", null, "Speaker, folder and date"),
    h(
      "div",
      { class: "narrowing" },
      narrow("Speaker", "speaker", { placeholder: "A name, or A" }),
      narrow("Folder", "folder", { placeholder: "/data/calls or s3://…" }),
      narrow("Transcribed from", "since", { type: "date" }),
      narrow("Transcribed until", "until", { type: "date" }),
    ),
  );
  const form = h(
    "form",
    { class: "search", role: "search", onsubmit: submit },
    words,
    batches,
    languages,
    h(
      "select",
      { name: "order", "aria-label": "Order", onchange: submit },
      options(ORDERS, view.query.order),
    ),
    h("button", { class: "button primary" }, icon("search"), "Search"),
    narrowed,
  );
  const status = h("p", { class: "muted", role: "status" });
  const results = h("div", { class: "page" });
  let shown = null;
  let place = history.state?.hit ?? null; // that was opened, if this is a return from it
  results.onclick = ({ target }) => {
    const links = [...results.querySelectorAll(".hit")];
    const link = target.closest(".hit") ?? target.closest("section")?.querySelector(".hit");
    if (link) view.remember({}, { hit: links.indexOf(link), count: links.length });
  };
  view.root.append(heading({ title: "Search" }), form, status, results);
  words.focus();
  offerBatches(batches);

  function submit(event) {
    event.preventDefault();
    view.remember(Object.fromEntries(new FormData(form)));
    reload();
  }

  async function load() {
    const { q, since, until } = view.query;
    // The days are the reader's, and the API's are in UTC.
    const time = (day, clock) =>
      Date.parse(day) ? new Date(`${day}T${clock}`).toISOString() : day;
    const days = { since: time(since, "00:00"), until: time(until, "23:59:59.999") };
    const asked = { ...view.query, ...days, limit: PAGE_SIZE };
    shown = null;
    show(status, q?.trim() && "Searching…");
    try {
      let found = q?.trim() ? { asked, ...(await get("search", asked)) } : null;
      while (found?.next_cursor && found.items.length < history.state?.count) {
        found = await withMore(found);
      }
      return found;
    } finally {
      show(status);
    }
  }

  async function more(found) {
    const longer = await withMore(found);
    if (shown !== found) return;
    draw(longer);
    results.querySelectorAll(".hit")[found.items.length]?.focus();
  }

  function draw(found) {
    shown = found;
    if (!found) return show(results, empty("search", "Find any sentence ever spoken", HINT));
    const { items, next_cursor, asked } = found;
    const files = new Set(items.map(({ job_id }) => job_id));
    const runs = []; // of hits in one file, which in the best order may come up again
    for (const hit of items) {
      if (runs.at(-1)?.[0].job_id === hit.job_id) runs.at(-1).push(hit);
      else runs.push([hit]);
    }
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
      runs.map(fileCard),
      !items.length && !next_cursor && empty("search", "Nothing was found", advice),
      next_cursor && action(view, "More results", () => more(found), { look: "more" }),
    );
    const opened = results.querySelectorAll(".hit")[place];
    opened?.focus();
    opened?.scrollIntoView({ block: "center" });
    place = null;
  }

  const reload = view.keep(results, load, draw);
}

async function withMore(found) {
  const page = await get("search", { ...found.asked, cursor: found.next_cursor });
  return { ...found, ...page, items: [...found.items, ...page.items] };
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
        h(
          "span",
          { lang: hit.language, dir: direction(hit.text) },
          hit.speaker && [
            h("strong", null, named(hit.speaker_name ?? `Speaker ${hit.speaker}`)),
            ": ",
          ],
          marked(hit),
        ),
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
