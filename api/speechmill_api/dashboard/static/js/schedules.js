// A schedule in a list, with how its last run went.

import { batchBadge, isOpen, outcome, progress, trouble } from "./batches.js";
import { describe } from "./cron.js";
import { h } from "./dom.js";
import { badge, dotted, named, when } from "./parts.js";
import { isSpeech } from "./words.js";

export function scheduleRow(schedule) {
  const {
    id,
    name,
    paused,
    next_runs: [next],
    last_run: run,
  } = schedule;
  return h(
    "li",
    { "data-key": id },
    h(
      "div",
      { class: "spread" },
      h(
        "div",
        { class: "title" },
        h("a", { href: `#/schedules/${id}` }, named(name)),
        paused && badge("paused"),
      ),
      next && h("span", { class: "muted aside" }, "Next run ", when(next)),
    ),
    h("p", { class: "muted" }, dotted(isSpeech(schedule.batch) && "Synthesis", describe(schedule))),
    h(
      "div",
      { class: "last-run" },
      run ? lastRun(run) : h("p", { class: "muted" }, "It has not run yet."),
    ),
  );
}

function lastRun(run) {
  return [
    h(
      "p",
      { class: "title" },
      h("a", { href: `#/batches/${run.id}` }, "Last run, ", when(run.created_at)),
      batchBadge(run),
    ),
    outcome(run),
    isOpen(run) && progress(run),
    trouble(run),
  ];
}
