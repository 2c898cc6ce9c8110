// Jobs as rows of a table, and the filters above it.

import { get, send } from "./api.js";
import { numToCheck } from "./batches.js";
import { h, show } from "./dom.js";
import { action } from "./feedback.js";
import { clock, fileName, isPlace, number, percent, sentence } from "./format.js";
import { Paging } from "./paging.js";
import { badge, empty, named, options, toggles } from "./parts.js";
import { BUSY_SECONDS, IDLE_SECONDS } from "./view.js";
import { isSpeech, skipReason, warningName, WARNINGS, wordsFor } from "./words.js";

const PAGE_SIZE = 50;
const FILTERS = new Map([
  ["all", ["All", "No files"]],
  ["failed", ["Failed", "No file has failed"]],
  ["doubtful", ["Need a listen", "No file has such a warning"]],
  ["unchecked", ["Not checked", "Every file is checked"]],
  ["succeeded", ["Done", "No file is done"]],
  ["running", ["Running", "No file is running"]],
  ["queued", ["Queued", "No file is waiting"]],
  ["cancelled", ["Cancelled", "No file was cancelled"]],
  ["skipped", ["Skipped", "No skipped file is listed"]],
]);
const ORDERS = [
  ["", "As listed"],
  ["doubt", "Most doubt first"],
];
const MIN_SHOWN_DOUBT = 0.15; // clean speech stays below it
const SKIPPED = "Unchanged files are only counted, and so are the others past the first 1,000.";

export const isUnfinished = (job) => job.state === "queued" || job.state === "running";

export function canRetry(job, batch) {
  const isHalted = batch?.state === "cancelled" || batch?.state === "failed";
  return (
    ["failed", "cancelled"].includes(job.state) && job.error?.code !== "invalid_row" && !isHalted
  );
}

export function jobTable(view, jobs, batch, isByDoubt = false) {
  const head = h(
    "tr",
    { class: "unseen" },
    ["File", "Length", "State"].map((name) => h("th", null, name)),
  );
  return h(
    "table",
    { class: "files" },
    h("thead", null, head),
    h(
      "tbody",
      null,
      jobs.map((job) => jobRow(view, job, batch, isByDoubt)),
    ),
  );
}

function pathWithin(batch, source) {
  if (!batch.source && !batch.manifest) return fileName(source);
  const folder = batch.source?.replace(/\/?$/, "/") ?? batch.manifest.replace(/[^/]*$/, "");
  return (source.startsWith(folder) && source.slice(folder.length)) || source;
}

function jobRow(view, job, batch, isByDoubt) {
  const name = batch && isPlace(job.source) ? pathWithin(batch, job.source) : fileName(job.source);
  const problem = job.error ?? ((!batch || job.state !== "queued") && job.notice);
  const retry = () => send("POST", `jobs/${job.id}/retry`);
  const length = job.state === "succeeded" && clock(job.audio_seconds);
  const showsDoubt = job.doubt != null && (isByDoubt || job.doubt >= MIN_SHOWN_DOUBT);
  return h(
    "tr",
    { "data-key": job.id },
    h(
      "td",
      null,
      h(
        "div",
        { class: "title" },
        h("a", { href: `#/jobs/${job.id}`, title: job.source }, named(name)),
        !batch && isSpeech(job) && h("span", { class: "chip plain" }, "Synthesis"),
        job.warnings.map((code) => h("span", { class: "chip warn" }, warningName(job, code))),
        job.checked_at && h("span", { class: "chip plain" }, "Checked"),
        showsDoubt && h("span", { class: "chip plain" }, `Doubt ${percent(job.doubt)}`),
      ),
      problem &&
        h(
          "p",
          { class: `cause ${job.state === "failed" ? "bad" : "muted"}` },
          sentence(problem.message),
          " ",
          h("code", null, problem.code),
        ),
    ),
    h(
      "td",
      { class: "muted figure" },
      job.state === "running" ? `${Math.floor(job.progress * 100)}%` : length,
      canRetry(job, batch) && action(view, "Retry", retry, { look: "small" }),
    ),
    h("td", null, badge(job.state)),
  );
}

/** The files that a schedule's run gave no job. */
function passedList(files, batch) {
  const row = ({ source, reason, message }) =>
    h(
      "li",
      null,
      h(
        "div",
        { class: "title" },
        h("span", { title: source }, named(pathWithin(batch, source))),
        h("span", { class: "chip plain" }, skipReason(batch, reason)),
      ),
      h("p", { class: `cause ${reason === "unreadable" ? "bad" : "muted"}` }, sentence(message)),
    );
  return h("ul", { class: "rows" }, files.map(row));
}

/** The files of one batch or, with "none", the single ones. `nothing` is shown if there are none. */
export class FileList {
  #batch = null;
  #filters = h("div");
  #body = h("div");

  constructor(view, batchId, nothing) {
    Object.assign(this, { view, batchId, nothing });
    this.paging = new Paging(view, PAGE_SIZE, () => this.reload());
    const onchange = ({ target }) => this.paging.turn([], { warning: target.value });
    this.kind = h("select", { "aria-label": "Warning", onchange });
    this.order = h(
      "select",
      {
        "aria-label": "Order",
        hidden: batchId === "none",
        onchange: ({ target }) => this.paging.turn([], { order: target.value }),
      },
      options(ORDERS, batchId === "none" ? "" : view.query.order),
    );
    const selects = h("div", { class: "actions" }, this.kind, this.order);
    const header = h("header", null, this.#filters, selects);
    this.element = h("section", { class: "card", "aria-label": "Files" }, header, this.#body);
  }

  get filter() {
    return FILTERS.has(this.view.query.show) ? this.view.query.show : "all";
  }

  start() {
    const warnings = Object.entries(this.#batch ? wordsFor(this.#batch).warnings : WARNINGS);
    this.kind.append(...options([["", "Any warning"], ...warnings], this.view.query.warning));
    this.reload = this.view.keep(
      this.#body,
      () => this.#load(),
      (page) => this.#draw(page),
    );
  }

  /** The list is loaded again when the counts change, so that the two agree. */
  follow(batch) {
    const before = this.#batch;
    const digest = ({ state, counts }) => JSON.stringify([state, counts]);
    this.#batch = batch;
    if (!before) this.start();
    else if (digest(before) !== digest(batch)) this.reload();
  }

  async #load() {
    const { filter } = this;
    this.#drawFilters();
    const only = {
      all: {},
      doubtful: { state: "succeeded", warning: this.kind.value || "any", checked: false },
      unchecked: { state: "succeeded", checked: false },
    }[filter] ?? { state: filter };
    const order = this.order.value || null;
    const isOfRun = filter === "skipped" && this.#batch?.schedule_id && !this.paging.query.cursor;
    const [page, passed] = await Promise.all([
      get("jobs", { batch: this.batchId, order, ...only, ...this.paging.query }),
      isOfRun && get(`batches/${this.batchId}/skipped`),
    ]);
    return { ...page, passed: passed?.items };
  }

  #draw({ passed, ...page }) {
    const { filter } = this;
    const none = (filter === "all" && this.nothing?.()) || empty("folder", FILTERS.get(filter)[1]);
    show(
      this.#body,
      page.items.length
        ? jobTable(this.view, page.items, this.#batch, this.order.value === "doubt")
        : !passed?.length && none,
      passed?.length > 0 && passedList(passed, this.#batch),
      passed && h("p", { class: "muted foot" }, SKIPPED),
      this.paging.buttons(page),
    );
    return page.items.some(isUnfinished) ? BUSY_SECONDS : IDLE_SECONDS;
  }

  #drawFilters() {
    const { summary, counts } = this.#batch ?? {};
    const totals = summary && { ...counts, all: summary.new, doubtful: numToCheck(summary) };
    const isShown = (key) =>
      key === this.filter ||
      ["all", "failed", "doubtful"].includes(key) ||
      (totals ? totals[key === "unchecked" ? "succeeded" : key] > 0 : key !== "skipped");
    const choices = [...FILTERS]
      .filter(([key]) => isShown(key))
      .map(([key, [label]]) => [
        key,
        [label, totals && key in totals && [" ", h("small", null, number(totals[key]))]],
      ]);
    show(
      this.#filters,
      toggles("Show", choices, this.filter, (key) => this.paging.turn([], { show: key })),
    );
    this.kind.hidden = this.filter !== "doubtful";
  }
}
