// What in a transcript needs a listen: its warnings, and the words that the model was unsure of.

import { h } from "../dom.js";
import { clock, direction, plural, sentence } from "../format.js";
import { card, dotted } from "../parts.js";
import { channelName, isSpeech, warningName } from "../words.js";

const UNSURE = 0.5; // a word's probability
const NUM_LEAST_SURE = 3;
const MAX_LISTED = 200;
const TAIL_SECONDS = 5;

export const isUnsure = ({ probability }) => probability < UNSURE;

/** In the order of time. Where no word is unsure, the least sure lines stand in. */
export function unsureLines(job, { segments }) {
  if (isSpeech(job)) return [];
  const lines = segments
    .map((segment, place) => ({ ...segment, place }))
    .filter(({ text, confidence }) => text && confidence < 1);
  const unsure = lines.filter(({ words, confidence }) =>
    words.length ? words.some(isUnsure) : confidence < UNSURE,
  );
  if (unsure.length) return unsure;
  const leastSure = lines.sort((a, b) => a.confidence - b.confidence).slice(0, NUM_LEAST_SURE);
  return leastSure.sort((a, b) => a.place - b.place);
}

/** What was cut off begins where there is nothing to hear. */
const audible = (start, duration) =>
  start < duration ? start : Math.max(0, duration - TAIL_SECONDS);

/** The seconds at which the doubtful passages begin. */
export function doubtfulStarts(job, transcript) {
  const unread = transcript.coverage.skipped.filter(({ reason }) => reason === "unrecognized");
  const spans = [...transcript.warnings, ...unread, ...unsureLines(job, transcript)];
  return spans.map(({ start }) => audible(start, transcript.duration)).sort((a, b) => a - b);
}

export function doubtCards(job, transcript, playFrom) {
  const row = (title, { start, end }, detail) =>
    h(
      "li",
      null,
      h(
        "button",
        { class: "doubt", onclick: () => playFrom(audible(start, transcript.duration)) },
        h(
          "span",
          { class: "spread" },
          h("strong", { dir: "auto" }, title),
          h("span", { class: "figure" }, clock(start), end > start && `–${clock(end)}`),
        ),
        detail && h("span", { class: "muted", dir: direction(detail) }, detail),
      ),
    );
  const warning = ({ code, message, channel, ...span }) =>
    row(
      dotted(warningName(job, code), channel != null && channelName(channel)),
      span,
      sentence(message),
    );
  const line = ({ start, words }) =>
    row(
      words
        .filter(isUnsure)
        .map(({ word }) => word)
        .join(" … ") || "A less sure line",
      { start },
    );
  const warnings = transcript.warnings.toSorted((a, b) => a.start - b.start);
  const unsure = unsureLines(job, transcript);
  const list = (rows) => h("ul", { class: "doubts" }, rows);
  return [
    warnings.length > 0 && card("Needs a listen", null, list(warnings.map(warning))),
    unsure.length > 0 &&
      card(
        "Unsure words",
        h("span", { class: "muted" }, plural(unsure.length, "line")),
        list(unsure.slice(0, MAX_LISTED).map(line)),
      ),
  ];
}
