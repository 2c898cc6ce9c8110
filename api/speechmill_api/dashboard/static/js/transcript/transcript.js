// A finished job: the player and the text, kept in step, with the warnings and downloads beside.

import { address, server } from "../api.js";
import { h } from "../dom.js";
import { clock, fileName, languageName, length, moment, percent, sentence } from "../format.js";
import { optionFacts } from "../options.js";
import { card, dotted, download, empty, facts } from "../parts.js";
import { channelName, isSpeech, warningName } from "../words.js";
import { Lines } from "./lines.js";
import { Player } from "./player.js";

const STEP_SECONDS = 5;
const UNKNOWN_LANGUAGE = "und";

export function transcriptView(view, region, job, transcript) {
  const player = new Player(view, job, transcript, (seconds, isJump) =>
    lines.mark(seconds, isJump),
  );
  const lines = new Lines(job, transcript, (seconds) => player.playFrom(seconds));
  const text = transcript.segments.length
    ? lines.element
    : h(
        "section",
        { class: "card" },
        empty("sound", "No speech was found", "The recording gave no text."),
      );
  region.replaceChildren(
    player.element,
    h(
      "div",
      { class: "two-columns reading" },
      text,
      h(
        "div",
        { class: "page side" },
        warnings(job, transcript, player),
        downloads(job),
        about(job, transcript),
      ),
    ),
  );

  view.on(document, "keydown", (event) => {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || target.closest("select, input, dialog"))
      return;
    if (key === " " && !target.closest("button:not(.figure)")) player.toggle();
    else if (key === "ArrowLeft") player.seek(player.seconds - STEP_SECONDS);
    else if (key === "ArrowRight") player.seek(player.seconds + STEP_SECONDS);
    else return;
    event.preventDefault();
  });

  const start = Number(view.query.t);
  if (start >= 0) {
    player.seek(start);
    lines.focus();
  }
}

function warnings(job, { warnings, duration }, player) {
  const latest = duration - STEP_SECONDS; // what was cut off begins where there is nothing to hear
  const row = ({ code, message, start, end, channel }) =>
    h(
      "li",
      null,
      h(
        "button",
        { class: "doubt", onclick: () => player.playFrom(start < duration ? start : latest) },
        h(
          "span",
          { class: "spread" },
          h(
            "strong",
            null,
            dotted(warningName(job, code), channel != null && channelName(channel)),
          ),
          h("span", { class: "figure" }, clock(start), end > start && `–${clock(end)}`),
        ),
        h("span", { class: "muted" }, sentence(message)),
      ),
    );
  const ordered = [...warnings].sort((a, b) => a.start - b.start);
  return (
    warnings.length > 0 &&
    card("Needs a listen", null, h("ul", { class: "doubts" }, ordered.map(row)))
  );
}

function downloads(job) {
  // The first words of a text may end in a stop, which the ending would double.
  const name = fileName(job.source).replace(/[.…]+$/, "");
  const link = ([format, label]) =>
    download(label, address(`jobs/${job.id}/result`, { format }), `${name}.${format}`);
  const row = (formats) => h("div", { class: "actions foot" }, Object.entries(formats).map(link));
  const { text_formats: texts, audio_formats: sounds } = server.forms;
  if (!isSpeech(job)) return card("Download", null, row(texts));
  const chosen = job.options.format ?? "wav";
  const audio = row({ [chosen]: chosen, ...sounds });
  audio.firstChild.classList.add("primary");
  return card("Download", null, audio, row(texts));
}

function about(job, { language, duration, segments, provenance }) {
  const spoken = new Set(
    [language, ...segments.map((segment) => segment.language)].filter(Boolean),
  );
  spoken.delete(UNKNOWN_LANGUAGE);
  const voice = isSpeech(job) ? optionFacts(job).filter(([name]) => name !== "Language") : [];
  const hasMetadata = Object.keys(job.metadata).length > 0;
  return card(
    "Details",
    null,
    facts([
      ["Language", [...spoken].map(languageName).join(", ")],
      ["Task", provenance.options.task === "translate" && "Translated into English"],
      ...voice,
      ["Length", length(duration)],
      ["Doubt", job.doubt != null && percent(job.doubt)],
      ["Model", provenance.model],
      ["Done", moment(job.finished_at)],
      ["Metadata", hasMetadata && h("code", null, JSON.stringify(job.metadata))],
    ]),
  );
}
