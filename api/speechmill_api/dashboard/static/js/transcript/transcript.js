// A finished job: the player and the text, kept in step, with the warnings and downloads beside.

import { address, server } from "../api.js";
import { h, show } from "../dom.js";
import { clock, fileName, languageName, length, moment, percent, plural } from "../format.js";
import { optionFacts } from "../options.js";
import { card, download, empty, facts, named } from "../parts.js";
import { isSpeech } from "../words.js";
import { Document } from "./document.js";
import { doubtCards } from "./doubts.js";
import { Editor } from "./editor.js";
import { Lines } from "./lines.js";
import { Player } from "./player.js";
import { Tools } from "./tools.js";

const STEP_SECONDS = 5;
const UNKNOWN_LANGUAGE = "und";

export function transcriptView(view, region, job, transcript) {
  const playFrom = (seconds) => player.playFrom(seconds);
  const player = new Player(view, job, transcript, (seconds, isJump) =>
    lines.mark(seconds, isJump),
  );
  const lines = new Lines(job, transcript, playFrom, (place) => editor?.open(place));
  const side = h("div", { class: "page side" });
  const drawSide = (newest) =>
    show(
      side,
      doubtCards(job, newest, playFrom),
      downloads(job),
      chapterCard(newest, playFrom),
      about(job, newest),
    );
  const edited = new Document(job.id, transcript, (before) => {
    const newest = edited.transcript;
    lines.update(newest);
    if (newest.segments.length !== before.segments.length) editor.resume();
    player.update(newest);
    tools.draw();
    drawSide(newest);
  });
  const editor = isSpeech(job) ? null : new Editor(view, edited, lines);
  const tools = editor && new Tools(job, edited, player, () => editor.open(lines.place));
  const text = transcript.segments.length
    ? lines.element
    : h(
        "section",
        { class: "card" },
        empty("sound", "No speech was found", "The recording gave no text."),
      );
  drawSide(transcript);
  if (tools) player.element.append(tools.element);
  region.replaceChildren(player.element, h("div", { class: "two-columns reading" }, text, side));
  view.on(document, "keydown", (event) => onKey(event, player, tools) && event.preventDefault());

  const start = Number(view.query.t);
  if (start >= 0) {
    player.seek(start);
    lines.focus();
  }
  editor?.resume();
}

/** Returns whether the key did something. While a line is typed, the player's keys need Ctrl. */
function onKey({ key, target, altKey, ctrlKey, metaKey }, player, tools) {
  const step = (seconds) => () => player.seek(player.seconds + seconds);
  const [back, ahead, toggle] = [step(-STEP_SECONDS), step(STEP_SECONDS), () => player.toggle()];
  const speeds = { "[": () => player.changeSpeed(-1), "]": () => player.changeSpeed(1) };
  if (altKey || metaKey || target.closest("dialog")) return false;
  let run;
  if (target.closest(".editor")) {
    run = ctrlKey && { Enter: toggle, ",": back, ".": ahead, ...speeds }[key];
  } else if (!ctrlKey && !target.closest("select, input")) {
    // On a button that only starts the player, Space would start it again and never pause it.
    const isPressing = target.closest("button:not(.figure, .doubt, [data-key='D'])");
    run = { " ": !isPressing && toggle, ArrowLeft: back, ArrowRight: ahead, ...speeds }[key];
    if (!run) return Boolean(tools?.press(key));
  }
  if (run) run();
  return Boolean(run);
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

function chapterCard({ chapters = [] }, playFrom) {
  const row = ({ title, start }) => [
    h("button", { class: "figure", onclick: () => playFrom(start) }, clock(start)),
    named(title),
  ];
  return chapters.length > 0 && card("Chapters", null, facts(chapters.map(row)));
}

function about(job, transcript) {
  const { language, duration, segments, provenance, version, redactions } = transcript;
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
      ["Title", transcript.title && named(transcript.title)],
      ["Author", transcript.author && named(transcript.author)],
      ["Language", [...spoken].map(languageName).join(", ")],
      ["Task", provenance.options.task === "translate" && "Translated into English"],
      ...voice,
      ["Length", length(duration)],
      ["Doubt", job.doubt != null && percent(job.doubt)],
      ["Version", version > 1 && String(version)],
      [
        "Redacted",
        provenance.options.redact &&
          `${plural(redactions.length, "span")}, silent here. The source keeps the sound.`,
      ],
      ["Model", provenance.model],
      ["Done", moment(job.finished_at)],
      ["Metadata", hasMetadata && h("code", null, JSON.stringify(job.metadata))],
    ]),
  );
}
