// One schedule: its runs so far, its next ones, and its settings.

import { get, poster, send } from "../api.js";
import { batchRow, isActive, runName } from "../batches.js";
import { describe } from "../cron.js";
import { h, show } from "../dom.js";
import { action } from "../feedback.js";
import { length, moment } from "../format.js";
import { openScheduleForm } from "../forms/schedule.js";
import { optionFacts, outputFact } from "../options.js";
import { badge, card, empty, facts, heading, named, when } from "../parts.js";
import { IDLE_SECONDS } from "../view.js";
import { wordsFor } from "../words.js";
import { pagedList } from "./lists.js";

const deletion = (batch) => ({
  title: "Delete this schedule?",
  text: `Its runs and their ${wordsFor(batch).results} stay, and a run that is under way goes on.`,
  yes: "Delete the schedule",
});

export function schedulePage(view, id) {
  const [top, runs, side] = [h("div"), h("div"), h("div", { class: "page" })];
  const post = poster();
  view.root.append(top);
  view.keep(
    top,
    () => get(`schedules/${id}`),
    (schedule) => {
      view.title = schedule.name;
      show(
        top,
        heading({
          trail: [["Schedules", "#/schedules"]],
          title: schedule.name,
          state: schedule.paused && badge("paused"),
          detail: describe(schedule),
          actions: actions(view, schedule, post),
        }),
      );
      show(side, nextRuns(schedule), settings(schedule));
      if (!side.isConnected) {
        view.root.append(h("div", { class: "two-columns" }, card("Runs", null, runs), side));
        pagedList(view, runs, {
          path: `schedules/${id}/runs`,
          row: (run) => batchRow(run, runName(run), !run.due_at && "Begun by hand"),
          nothing: () =>
            empty("clock", "It has not run yet", "Wait for its time, or choose Run now."),
          isBusy: isActive,
        });
      }
      return IDLE_SECONDS;
    },
  );
}

function actions(view, schedule, post) {
  const path = `schedules/${schedule.id}`;
  const [label, verb] = schedule.paused ? ["Resume", "resume"] : ["Pause", "pause"];
  async function remove() {
    await send("DELETE", path);
    view.leave();
    location.replace("#/schedules");
  }
  return [
    action(view, "Delete", remove, {
      ask: deletion(schedule.batch),
      done: "The schedule is deleted.",
    }),
    action(view, label, () => send("POST", `${path}/${verb}`), { key: "pause" }),
    h(
      "button",
      {
        class: "button",
        "data-needs": "admin",
        onclick: () => openScheduleForm(schedule, () => view.refresh()),
      },
      "Change",
    ),
    action(view, "Run now", () => post(`${path}/run`), {
      look: "primary",
      done: "A run has begun.",
    }),
  ];
}

function nextRuns({ next_runs, timezone }) {
  const row = (time) =>
    h("li", { class: "spread" }, moment(time, timezone), h("span", { class: "muted" }, when(time)));
  return card(
    "Next runs",
    h("span", { class: "muted" }, timezone.replaceAll("_", " ")),
    next_runs.length
      ? h("ul", { class: "rows tight" }, next_runs.map(row))
      : h("p", { class: "muted foot" }, "None while it is paused."),
  );
}

function settings({ id, cron, quiet_seconds, batch }) {
  const list = (patterns) =>
    patterns?.length > 0 && patterns.map((text) => h("div", null, h("code", null, text)));
  return card(
    "Settings",
    null,
    facts([
      ["Work", wordsFor(batch).choice],
      [batch.source ? "Source" : "Manifest", named(batch.source ?? batch.manifest)],
      outputFact(batch),
      ["Only", list(batch.include)],
      ["Except", list(batch.exclude)],
      ["Model", batch.options?.model ?? "The server's default"],
      ...optionFacts(batch),
      ["Priority", batch.priority],
      ["Webhook", batch.webhook_url],
      ["Quiet time", length(quiet_seconds)],
      ["Cron", h("code", null, cron)],
      ["Id", h("code", null, id)],
    ]),
  );
}
