// A batch, wherever it is shown.

import { h } from "./dom.js";
import { fileName, length, moment, number, plural, sentence } from "./format.js";
import { badge, bar, dotted, named, when } from "./parts.js";
import { isSpeech } from "./words.js";

export const isOpen = (batch) => ["listing", "running", "paused"].includes(batch.state);
export const isActive = (batch) => ["listing", "running"].includes(batch.state);
// A batch from `transcribe` or `synthesize` has only an output: the command lists its own files.
export const batchName = (batch) => fileName(batch.source ?? batch.manifest ?? batch.output);
export const runName = (batch) => moment(batch.due_at ?? batch.created_at);

export const numToCheck = ({ doubtful, checked }) => doubtful - checked;

/** A run has failures too if files that failed in earlier runs are still not done. */
export function batchBadge({ state, summary }) {
  if (state !== "finished" || !(summary.failed || summary.skipped_because.unreadable)) {
    return badge(state);
  }
  return badge(summary.failed && !summary.succeeded ? "all_failed" : "some_failed");
}

export function progress(batch) {
  const { counts, summary } = batch;
  const share = (count) => count / (summary.new || 1);
  const done = `${number(counts.succeeded + counts.failed)} of ${plural(summary.new, "file")}`;
  const left = batch.eta_seconds != null && `about ${length(Math.max(batch.eta_seconds, 1))} left`;
  return h(
    "div",
    { class: "progress", "data-key": "progress" },
    bar("Files done", [
      ["good", share(summary.succeeded - summary.doubtful)],
      ["warn", share(summary.doubtful)],
      ["bad", share(summary.failed)],
    ]),
    h(
      "p",
      { class: "muted spread" },
      h(
        "span",
        null,
        dotted(
          done + (batch.state === "listing" ? " found so far" : ""),
          counts.running > 0 && `${number(counts.running)} running`,
        ),
      ),
      h("span", null, left),
    ),
  );
}

/** What came in, what failed and what needs a listen. Each leads to those files. */
export function outcome({ id, summary, audio_seconds, schedule_id }) {
  const { unreadable } = summary.skipped_because;
  const chip = (tone, filter, text) =>
    h(
      "a",
      { class: `chip ${tone}`, "data-key": filter, href: `#/batches/${id}?show=${filter}` },
      text,
    );
  return h(
    "p",
    { class: "chips", "data-key": "outcome" },
    chip("plain", "all", schedule_id ? `${number(summary.new)} new` : plural(summary.new, "file")),
    summary.failed > 0 && chip("bad", "failed", `${number(summary.failed)} failed`),
    unreadable > 0 && chip("bad", "skipped", `${number(unreadable)} failed earlier`),
    numToCheck(summary) > 0 &&
      chip("warn", "doubtful", plural(numToCheck(summary), "needs a listen", "need a listen")),
    h(
      "span",
      { class: "muted" },
      dotted(
        audio_seconds > 0 && `${length(audio_seconds)} of audio`,
        summary.skipped > 0 && `${number(summary.skipped)} skipped`,
      ),
    ),
  );
}

export function keptOutputs({ summary }) {
  if (!summary.output_kept) return null;
  const files = plural(summary.output_kept, "file has", "files have");
  return {
    message: `${files} an output that was edited or is not speechmill's, and was left as it is (output_kept). To get speechmill's, move it away and run again, or start a batch with "Overwrite outputs"`,
  };
}

export function trouble(batch) {
  const problem = batch.error ?? batch.notice ?? keptOutputs(batch);
  const look = `cause ${batch.error ? "bad" : "warn"}`;
  return problem && h("p", { class: look, "data-key": "trouble" }, sentence(problem.message));
}

export function batchRow(
  batch,
  title = batchName(batch),
  origin = batch.schedule_id && "Scheduled",
) {
  return h(
    "li",
    { "data-key": batch.id },
    h(
      "div",
      { class: "spread" },
      h(
        "div",
        { class: "title" },
        h(
          "a",
          { href: `#/batches/${batch.id}`, title: batch.source ?? batch.manifest },
          named(title),
        ),
        batchBadge(batch),
      ),
      h(
        "span",
        { class: "muted aside" },
        dotted(isSpeech(batch) && "Synthesis", origin, when(batch.created_at)),
      ),
    ),
    isOpen(batch) && progress(batch),
    (!isOpen(batch) || batch.summary.failed + batch.summary.doubtful > 0) && outcome(batch),
    trouble(batch),
  );
}
