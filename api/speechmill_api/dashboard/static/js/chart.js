// Audio transcribed or spoken in each interval, as columns.

import { h } from "./dom.js";
import { date, DAY, HOUR, length, moment, plural } from "./format.js";

const TOPS_SECONDS = [10, 20, 60, 120, 240, 600, 1200, 1800, 3600];

/** A round length that is at least `seconds`, and whose half is round too. */
function roundUp(seconds) {
  const hours = seconds / 3600;
  const unit = 10 ** Math.floor(Math.log10(hours));
  return (
    TOPS_SECONDS.find((top) => top >= seconds) ??
    [1, 2, 4, 6, 10].find((step) => step * unit >= hours) * unit * 3600
  );
}

export function chart({ items, step_seconds }) {
  const sum = (field) => items.reduce((total, item) => total + item[field], 0);
  const top = roundUp(Math.max(...items.map((item) => item.audio_seconds)));
  const isIdle = !sum("audio_seconds") && !sum("files");
  const total = `${length(sum("audio_seconds"))} of audio in ${plural(sum("files"), "file")}`;
  const style = items.length * step_seconds > 86_400 ? DAY : HOUR;
  const ticks = [0, 1, 2].map((third) =>
    date(items[Math.floor((items.length * third) / 3)].start, style),
  );
  const scale = isIdle ? ["", "0"] : [length(top), length(top / 2), "0"];
  const column = ({ start, audio_seconds, files }) =>
    h(
      "div",
      { "data-tip": `${moment(start)}: ${length(audio_seconds)}, ${plural(files, "file")}` },
      audio_seconds > 0 && h("i", { style: `height:${(100 * audio_seconds) / top}%` }),
    );
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      { class: "spread" },
      h("strong", null, isIdle ? "Nothing was done in this time" : total),
      h("span", { class: "muted aside" }, `A column is ${length(step_seconds)}`),
    ),
    h(
      "div",
      { class: "scale", "aria-hidden": "true" },
      scale.map((text) => h("span", null, text)),
    ),
    h("div", { class: "columns", role: "img", "aria-label": `Chart: ${total}` }, items.map(column)),
    h(
      "div",
      { class: "ticks", "aria-hidden": "true" },
      [...ticks, "now"].map((text) => h("span", null, text)),
    ),
  );
}
