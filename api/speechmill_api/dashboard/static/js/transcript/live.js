// The latest lines of a running job, as they become final.

import { address } from "../api.js";
import { h, show } from "../dom.js";
import { clock, direction } from "../format.js";
import { channelLabel } from "./lines.js";

const NUM_LINES = 12;
const MAX_JOINED_CHARACTERS = 200;
const SENTENCE_END = /\p{Sentence_Terminal}\P{L}*$/u;

export function followText(view, id, region) {
  const events = new EventSource(address(`jobs/${id}/events`));
  let segments = [];
  const line = ({ start, text, channel, track }) =>
    h(
      "div",
      { class: "line", "data-key": `${start} ${channel} ${track}` },
      h("span", { class: "figure" }, clock(start)),
      h("p", { dir: direction(text) }, text),
      channel != null && channelLabel(channel),
    );
  function draw(latest) {
    segments = latest.slice(-NUM_LINES);
    show(
      region,
      segments.length > 0 &&
        h("section", { class: "card lines", "aria-label": "The text so far" }, segments.map(line)),
    );
  }
  events.addEventListener("segment", ({ data }) => draw([...segments, JSON.parse(data)]));
  events.addEventListener("text", ({ data }) => draw(withStep(segments, JSON.parse(data))));
  events.addEventListener("reset", () => draw([]));
  events.addEventListener("done", () => {
    events.close(); // or the browser would connect again
    view.refresh();
  });
  return events;
}

/** A model that writes as it speaks gives a word at a time, and those share a line. */
function withStep(lines, { step, start, text: given }) {
  const [last, text] = [lines.at(-1), given.trim()];
  if (step <= last?.step) return lines; // sent again, as the connection broke before its audio
  const isWord = !/\s/.test(text);
  const isOpen =
    last?.isWord && !SENTENCE_END.test(last.text) && last.text.length < MAX_JOINED_CHARACTERS;
  return isWord && isOpen
    ? lines.with(-1, { ...last, step, text: `${last.text} ${text}` })
    : [...lines, { step, start, text, isWord }];
}
