// One batch: its summary, its files, and what can be done to it.

import { address, find, get, send } from "../api.js";
import {
  batchBadge,
  batchName,
  isActive,
  isOpen,
  keptOutputs,
  numToCheck,
  progress,
  runName,
} from "../batches.js";
import { h, show } from "../dom.js";
import { action } from "../feedback.js";
import { FileList } from "../files.js";
import { length, moment, number, plural, speed } from "../format.js";
import { icon } from "../icons.js";
import { optionFacts, outputFact } from "../options.js";
import { card, dotted, download, facts, heading, named, notice } from "../parts.js";
import { BUSY_SECONDS, IDLE_SECONDS } from "../view.js";
import { isSpeech, skipReason, wordsFor } from "../words.js";

const CANCEL = {
  title: "Cancel this batch?",
  text: "Files that are done stay done. The others stop, and Retry takes them up again.",
  yes: "Cancel the batch",
};

export function batchPage(view, id) {
  const [top, bottom] = [h("div", { class: "page" }), h("div")];
  const files = new FileList(view, id);
  let schedule; // null if there is none, or it was deleted
  view.root.append(top);
  async function load() {
    const batch = await get(`batches/${id}`);
    if (schedule === undefined)
      schedule = batch.schedule_id && (await find(`schedules/${batch.schedule_id}`));
    return batch;
  }
  view.keep(top, load, (batch) => {
    const title = schedule ? `Run of ${runName(batch)}` : batchName(batch);
    view.title = title;
    view.section = schedule ? "schedules" : "batches";
    show(
      top,
      heading({
        trail: schedule
          ? [
              ["Schedules", "#/schedules"],
              [schedule.name, `#/schedules/${schedule.id}`],
            ]
          : [["Batches", "#/batches"]],
        title,
        state: batchBadge(batch),
        detail: named(batch.source ?? batch.manifest ?? "From the command line"),
        actions: actions(view, batch),
      }),
      notice("bad", batch.error),
      notice("warn", batch.notice ?? keptOutputs(batch)),
      h(
        "section",
        { class: "card", "aria-label": "Summary" },
        figures(batch),
        isOpen(batch) && progress(batch),
      ),
    );
    show(bottom, details(batch));
    if (!bottom.isConnected) view.root.append(files.element, bottom);
    files.follow(batch);
    return isActive(batch) ? BUSY_SECONDS : IDLE_SECONDS;
  });
}

function actions(view, batch) {
  const post = (verb) => () => send("POST", `batches/${batch.id}/${verb}`);
  const isHalted = batch.state === "cancelled" || batch.state === "failed";
  return [
    batch.counts.succeeded > 0 &&
      !isSpeech(batch) &&
      h("a", { class: "button", href: `#/search?batch=${batch.id}` }, icon("search"), "Search it"),
    (isHalted || batch.counts.failed > 0) &&
      action(view, isHalted ? "Retry" : "Retry failed", post("retry"), {
        key: "retry",
        done: (after) => retried(batch, after),
      }),
    isActive(batch) && action(view, "Pause", post("pause"), { key: "pause" }),
    batch.state === "paused" &&
      action(view, "Resume", post("resume"), { key: "pause", look: "primary" }),
    isOpen(batch) && action(view, "Cancel", post("cancel"), { ask: CANCEL }),
  ];
}

function retried(before, after) {
  const hasGoneOn = after.state !== before.state || after.counts.failed < before.counts.failed;
  const left = `${plural(after.counts.failed, "file")} cannot be done as listed`;
  if (!hasGoneOn) return `Nothing was queued: ${left}.`;
  return after.counts.failed
    ? `Some are queued again, but ${left}.`
    : "The files are queued again.";
}

function figures(batch) {
  const { summary, audio_seconds, schedule_id } = batch;
  const figure = (name, value, note, tone) =>
    h(
      "div",
      { class: tone || null },
      h("dt", null, name),
      h("dd", null, value),
      note && h("dd", { class: "note" }, note),
    );
  const reasons = Object.entries(summary.skipped_because)
    .filter(([, count]) => count)
    .map(([reason, count]) => h("div", null, `${number(count)} ${skipReason(batch, reason)}`));
  const checked = summary.checked > 0 && `${number(summary.checked)} checked`;
  const done = dotted(
    `${number(summary.succeeded)} done`,
    summary.reused > 0 && `${number(summary.reused)} reused`,
  );
  return h(
    "dl",
    { class: "figures" },
    figure(schedule_id ? "New" : "Files", number(summary.new), done),
    figure("Failed", number(summary.failed), null, summary.failed && "bad"),
    figure("Need a listen", number(numToCheck(summary)), checked, numToCheck(summary) && "warn"),
    figure("Skipped", number(summary.skipped), reasons),
    figure("Audio", length(audio_seconds)),
    figure(
      "Speed",
      summary.speed == null ? "–" : speed(summary.speed),
      summary.speed != null && "real time",
    ),
  );
}

function details(batch) {
  const link = (label, route, format) =>
    download(
      label,
      address(`batches/${batch.id}/${route}`, { format }),
      `${batchName(batch)}-${route}.${format}`,
    );
  const links = (...items) => h("div", { class: "actions" }, items);
  return card(
    "Details",
    null,
    facts([
      [
        "Report on each file",
        links(
          link("CSV", "report", "csv"),
          link("JSON", "report", "json"),
          link("JSON Lines", "report", "jsonl"),
        ),
      ],
      ["Summary", links(link("CSV", "summary", "csv"), link("JSON", "summary", "json"))],
      !isSpeech(batch) && [
        "All the text",
        links(link("Spreadsheet", "export", "csv"), link("For programs", "export", "jsonl")),
      ],
      ["Work", wordsFor(batch).choice],
      outputFact(batch),
      ["Model", batch.model],
      ...optionFacts(batch),
      ["Priority", batch.priority],
      ["Begun", moment(batch.created_at)],
      ["Ended", batch.finished_at && moment(batch.finished_at)],
      ["Id", h("code", null, batch.id)],
    ]),
  );
}
