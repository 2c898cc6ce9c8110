// One file: its progress or its failure, and then its transcript.

import { address, find, get, send } from "../api.js";
import { batchName } from "../batches.js";
import { h, show } from "../dom.js";
import { action } from "../feedback.js";
import { canRetry, isUnfinished } from "../files.js";
import { clock, direction, fileName, length, sentence } from "../format.js";
import { badge, bar, empty, heading, named, notice } from "../parts.js";
import { channelLabel } from "../transcript/lines.js";
import { transcriptView } from "../transcript/transcript.js";
import { BUSY_SECONDS, IDLE_SECONDS } from "../view.js";

const NUM_LIVE_LINES = 12;
const DELETE = {
  title: "Delete this job?",
  text: "Its transcript goes, and so does its recording if that was uploaded. Sources and a batch's outputs stay.",
  yes: "Delete the job",
};

export function jobPage(view, id) {
  const [top, body, live] = [h("div"), h("div", { class: "page" }), h("div")];
  let batch; // null for a single job
  let events = null;
  let hasTranscript = false;
  view.root.append(top, body, live);
  view.signal.addEventListener("abort", () => events?.close());
  async function load() {
    const job = await get(`jobs/${id}`);
    if (!batch || job.state !== "succeeded")
      batch = job.batch_id && (await find(`batches/${job.batch_id}`));
    return job;
  }
  view.keep(top, load, (job) => {
    view.title = fileName(job.source);
    view.section = batch ? "batches" : "jobs";
    show(
      top,
      heading({
        trail: batch
          ? [
              ["Batches", "#/batches"],
              [batchName(batch), `#/batches/${batch.id}`],
            ]
          : [["Single files", "#/jobs"]],
        title: fileName(job.source),
        state: job.state !== "succeeded" && badge(job.state),
        detail: !job.source.startsWith("upload:") && named(job.source),
        actions: actions(view, job, batch),
      }),
    );
    if (job.state === "running") events ??= followText(view, id, live);
    if (!isUnfinished(job)) {
      events?.close();
      events = null;
      show(live);
    }
    if (job.state !== "succeeded") {
      show(body, isUnfinished(job) ? underWay(job) : ended(job));
      return isUnfinished(job) ? BUSY_SECONDS : IDLE_SECONDS;
    }
    if (hasTranscript) return;
    hasTranscript = true;
    view.keep(
      body,
      () => get(`jobs/${id}/result`),
      (transcript) => transcriptView(view, body, job, transcript),
    );
  });
}

function actions(view, job, batch) {
  const post = (verb) => () => send("POST", `jobs/${job.id}/${verb}`);
  async function remove() {
    await send("DELETE", `jobs/${job.id}`);
    view.leave();
    location.replace(batch ? `#/batches/${batch.id}` : "#/jobs");
  }
  return [
    isUnfinished(job) && action(view, "Cancel", post("cancel"), { key: "turn" }),
    canRetry(job, batch) && action(view, "Retry", post("retry"), { key: "turn", look: "primary" }),
    action(view, "Delete", remove, { ask: DELETE, done: "The job is deleted." }),
  ];
}

function underWay(job) {
  const again = job.error && {
    message: `it is being tried again, after this: ${job.error.message}`,
  };
  const done = job.audio_seconds ? `${length(job.audio_seconds)} transcribed` : "Transcribing…";
  return [
    notice("warn", job.notice ?? again),
    h(
      "section",
      { class: "card" },
      h(
        "div",
        { class: "progress" },
        bar("Transcribed", [["good", job.progress]]),
        h(
          "p",
          { class: "muted spread" },
          h("span", null, job.state === "queued" ? "Waiting for its turn" : done),
          h("span", null, `${Math.floor(job.progress * 100)}%`),
        ),
      ),
    ),
  ];
}

function ended({ state, error }) {
  const title = {
    failed: "This file could not be transcribed",
    cancelled: "This job was cancelled",
  }[state];
  const cause = error && [sentence(error.message), " ", h("code", null, error.code)];
  return h("section", { class: "card" }, empty("alert", title ?? "This file was skipped", cause));
}

/** The latest lines of a running job, as they become final. */
function followText(view, id, region) {
  const events = new EventSource(address(`jobs/${id}/events`));
  let segments = [];
  const line = ({ start, text, channel }) =>
    h(
      "div",
      { class: "line", "data-key": `${start} ${channel}` },
      h("span", { class: "figure" }, clock(start)),
      h("p", { dir: direction(text) }, text),
      channel != null && channelLabel(channel),
    );
  function draw(latest) {
    segments = latest.slice(-NUM_LIVE_LINES);
    show(
      region,
      segments.length > 0 &&
        h("section", { class: "card lines", "aria-label": "The text so far" }, segments.map(line)),
    );
  }
  events.addEventListener("segment", ({ data }) => draw([...segments, JSON.parse(data)]));
  events.addEventListener("reset", () => draw([]));
  events.addEventListener("done", () => {
    events.close(); // or the browser would connect again
    view.refresh();
  });
  return events;
}
