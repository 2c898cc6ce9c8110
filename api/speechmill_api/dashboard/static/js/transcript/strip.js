// The recording from end to end: who speaks, what was skipped or doubted. It is also the slider.

import { h, show } from "../dom.js";
import { clock, length } from "../format.js";
import { named } from "../parts.js";
import { isSpeech, wordsFor } from "../words.js";
import { speakerName, voiceClass } from "./speakers.js";

const WIDTH = 1000;

/** Overlapping warnings as one span each, within the recording. */
export function doubtfulSpans({ warnings, duration }) {
  const spans = [];
  for (const warning of [...warnings].sort((a, b) => a.start - b.start)) {
    const [start, end, last] = [
      Math.min(warning.start, duration),
      Math.min(warning.end, duration),
      spans.at(-1),
    ];
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else spans.push({ start, end });
  }
  return spans;
}

export function legend(job, transcript) {
  const total = (spans) => spans.reduce((sum, { start, end }) => sum + end - start, 0);
  const { transcribed_seconds, skipped } = transcript.coverage;
  const entry = (kind, name, seconds) =>
    h("li", { class: kind }, named(name), ` ${length(seconds)}`);
  const speakers = transcript.speakers.map(({ id, seconds }) =>
    entry(voiceClass(id), speakerName(transcript, id), seconds),
  );
  return h(
    "ul",
    { class: "legend" },
    speakers.length ? speakers : entry("transcribed", wordsFor(job).done, transcribed_seconds),
    !isSpeech(job) && entry("skipped", "Skipped", total(skipped)),
    entry("doubtful", "Doubtful", total(doubtfulSpans(transcript))),
  );
}

export class Strip {
  #needle = h("i", { class: "needle" });
  #picture = h("svg", {
    viewBox: `0 0 ${WIDTH} 1`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  });

  constructor(transcript, seek) {
    const duration = (this.duration = transcript.duration || 1);
    const tip = h("span", { class: "tip figure" });
    const secondsAt = ({ clientX }) => {
      const { left, width } = this.element.getBoundingClientRect();
      return duration * Math.max(0, Math.min((clientX - left) / width, 1));
    };
    this.element = h(
      "div",
      {
        class: "strip",
        role: "slider",
        tabindex: 0,
        "aria-label": "Position",
        "aria-valuemin": 0,
        "aria-valuemax": Math.floor(duration),
        onpointerdown: (event) => {
          if (event.button) return;
          this.element.setPointerCapture(event.pointerId);
          seek(secondsAt(event));
        },
        onpointermove: (event) => {
          tip.textContent = clock(secondsAt(event));
          tip.style.left = `${(100 * secondsAt(event)) / duration}%`;
          if (this.element.hasPointerCapture(event.pointerId)) seek(secondsAt(event));
        },
        onkeydown: (event) => {
          const target = {
            Home: 0,
            End: duration,
            PageUp: this.seconds + 60,
            PageDown: this.seconds - 60,
          }[event.key];
          if (target === undefined) return;
          event.preventDefault();
          seek(target);
        },
      },
      this.#picture,
      this.#needle,
      tip,
    );
    this.update(transcript);
  }

  update(transcript) {
    const x = (seconds) => ((WIDTH * seconds) / this.duration).toFixed(3);
    // One path for each kind, however many spans it has.
    const layer = (kind, spans, top = 0) =>
      h("path", {
        class: kind,
        d: spans.map(({ start, end }) => `M${x(start)} ${top}H${x(end)}V1H${x(start)}Z`).join(""),
      });
    const turns = Map.groupBy(transcript.segments, ({ speaker }) => speaker);
    const voices = transcript.speakers.map(({ id }) => layer(voiceClass(id), turns.get(id) ?? []));
    show(
      this.#picture,
      layer(voices.length ? "skipped" : "transcribed", [{ start: 0, end: this.duration }]),
      voices.length ? voices : layer("skipped", transcript.coverage.skipped),
      layer("doubtful", doubtfulSpans(transcript), voices.length ? 0.75 : 0),
    );
  }

  point(seconds) {
    this.seconds = seconds;
    this.#needle.style.left = `${Math.min((100 * seconds) / this.duration, 100)}%`;
    this.element.ariaValueNow = Math.floor(seconds);
    this.element.ariaValueText = `${clock(seconds)} of ${clock(this.duration)}`;
  }
}
