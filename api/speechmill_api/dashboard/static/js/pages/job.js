// One file: its progress or its failure, and then its transcript or its speech.

import { find, get, send } from "../api.js";
import { batchName } from "../batches.js";
import { h, show } from "../dom.js";
import { action } from "../feedback.js";
import { canRetry, isUnfinished } from "../files.js";
import { fileName, isPlace, length, sentence } from "../format.js";
import { speakAgainButton } from "../forms/speak.js";
import { badge, bar, empty, heading, named, notice } from "../parts.js";
import { loadTranscript } from "../transcript/document.js";
import { followText } from "../transcript/live.js";
import { transcriptView } from "../transcript/transcript.js";
import { BUSY_SECONDS, IDLE_SECONDS } from "../view.js";
import { wordsFor } from "../words.js";

const deletion = (job) => ({
  title: "Delete this job?",
  text: `${wordsFor(job).deleted} Sources and a batch's outputs stay.`,
  yes: "Delete the job",
});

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
        detail: isPlace(job.source) && named(job.source),
        actions: actions(view, job, batch),
      }),
      job.state === "succeeded" && notice("warn", job.notice, h("code", null, job.notice?.code)),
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
    if (!hasTranscript) {
      const draw = (transcript) => transcriptView(view, body, job, transcript);
      view.keep(body, () => loadTranscript(id), draw);
    }
    hasTranscript = true;
    return IDLE_SECONDS; // which tells of an outage, and of an output that a correction left alone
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
    job.state === "failed" && speakAgainButton(job),
    canRetry(job, batch) && action(view, "Retry", post("retry"), { key: "turn", look: "primary" }),
    action(view, "Delete", remove, { ask: deletion(job), done: "The job is deleted." }),
  ];
}

function underWay(job) {
  const when = job.state === "running" ? "is being" : "will be";
  const again = job.error && {
    message: `it ${when} tried again, after this: ${job.error.message}`,
  };
  const words = wordsFor(job);
  const done = job.audio_seconds
    ? `${length(job.audio_seconds)} ${words.done.toLowerCase()}`
    : words.doing;
  return [
    notice("warn", job.notice ?? again),
    h(
      "section",
      { class: "card" },
      h(
        "div",
        { class: "progress" },
        bar(words.done, [["good", job.progress]]),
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

function ended(job) {
  const [state, error] = [job.state, job.error ?? job.notice];
  const title = { failed: wordsFor(job).failed, cancelled: "This job was cancelled" }[state];
  const cause = error && [sentence(error.message), " ", h("code", null, error.code)];
  return h("section", { class: "card" }, empty("alert", title ?? "This file was skipped", cause));
}
