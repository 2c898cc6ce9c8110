// The first page: how the night went, and what is going on now.

import { get, may } from "../api.js";
import { batchName, batchRow, isActive, isOpen } from "../batches.js";
import { chart } from "../chart.js";
import { h, show } from "../dom.js";
import { isUnfinished, jobTable } from "../files.js";
import { length, number, plural } from "../format.js";
import { newBatchButton } from "../forms/batch.js";
import { newScheduleButton } from "../forms/schedule.js";
import { speakButton } from "../forms/speak.js";
import { card, dotted, empty, heading, named, toggles } from "../parts.js";
import { scheduleRow } from "../schedules.js";
import { uploadButton } from "../upload.js";
import { BUSY_SECONDS, IDLE_SECONDS } from "../view.js";
import { noBatches, noJobs, noSchedules } from "./lists.js";

const SPANS = [
  ["1", "1 h"],
  ["24", "24 h"],
  ["168", "7 d"],
  ["720", "30 d"],
];
const NUM_RECENT = 5;
const NUM_OPEN = 10; // in each state
const NUM_SCHEDULES = 20;

export function overviewPage(view) {
  view.title = "Overview";
  const body = h("div", { class: "page" });
  const hours = () =>
    SPANS.some(([value]) => value === view.query.hours) ? view.query.hours : "24";
  const actions = [uploadButton(), speakButton(), newBatchButton(), newScheduleButton("primary")];
  view.root.append(heading({ title: "Overview", actions }), body);

  const seesAll = may("read", "edit");
  const ofAll = (path, query) => (seesAll ? get(path, query) : { items: [] });
  // Open batches are asked for by state: one that runs for weeks is not among the newest.
  const load = () =>
    Promise.all([
      ofAll("schedules", { limit: NUM_SCHEDULES }),
      get("jobs", { batch: "none", limit: NUM_RECENT }),
      ofAll("workers"),
      ofAll("throughput", { hours: hours() }),
      ...["running", "listing", "paused"].map((state) =>
        get("batches", { state, limit: NUM_OPEN }),
      ),
      get("batches", { limit: NUM_RECENT }),
    ]);
  const reload = view.keep(body, load, ([schedules, jobs, workers, throughput, ...pages]) => {
    const batches = [
      ...new Map(pages.flatMap((page) => page.items).map((b) => [b.id, b])).values(),
    ];
    batches.sort((a, b) => isOpen(b) - isOpen(a));
    const names = new Map(schedules.items.map(({ id, name }) => [id, name]));
    const spans = toggles("Period", SPANS, hours(), (value) => {
      view.remember({ hours: value });
      reload();
    });
    const row = (batch) => batchRow(batch, names.get(batch.schedule_id) ?? batchName(batch));
    show(
      body,
      h(
        "div",
        { class: "two-columns" },
        h(
          "div",
          { class: "page" },
          seesAll &&
            listCard("Schedules", "#/schedules", schedules.items.map(scheduleRow), noSchedules),
          listCard("Batches", "#/batches", batches.map(row), noBatches),
        ),
        h(
          "div",
          { class: "page" },
          seesAll && card("Throughput", spans, chart(throughput)),
          seesAll &&
            card(
              "Workers",
              null,
              workers.items.length
                ? h("ul", { class: "rows" }, workers.items.map(workerRow))
                : noWorkers(),
            ),
          card(
            "Single files",
            jobs.items.length > 0 && seeAll("Single files", "#/jobs"),
            jobs.items.length ? jobTable(view, jobs.items) : noJobs(),
          ),
        ),
      ),
    );
    return batches.some(isActive) || jobs.items.some(isUnfinished) ? BUSY_SECONDS : IDLE_SECONDS;
  });
}

function seeAll(title, href) {
  return h("a", { href, "aria-label": `See all ${title.toLowerCase()}` }, "See all");
}

function listCard(title, href, rows, nothing) {
  return rows.length
    ? card(title, seeAll(title, href), h("ul", { class: "rows" }, rows))
    : card(title, null, nothing());
}

function workerRow(worker) {
  const [tone, state] = worker.num_running
    ? ["busy", `${number(worker.num_running)} running`]
    : worker.is_accepting
      ? ["good", "Ready"]
      : ["warn", "Not taking jobs"];
  return h(
    "li",
    { "data-key": worker.id },
    h(
      "div",
      { class: "spread" },
      h("strong", { title: `Process ${worker.pid}` }, named(worker.host)),
      h("span", { class: `badge ${tone}` }, state),
    ),
    h(
      "p",
      { class: "muted" },
      dotted(
        Object.keys(worker.models).join(", "),
        worker.device,
        `${plural(worker.num_succeeded, "file")}, ${length(worker.audio_seconds)}`,
        worker.num_failed > 0 && plural(worker.num_failed, "error"),
      ),
    ),
  );
}

function noWorkers() {
  const text = [
    "Jobs wait for one. It may still be loading its model; otherwise start ",
    h("code", null, "speechmill worker"),
    ".",
  ];
  return empty("alert", "No worker is running", text);
}
