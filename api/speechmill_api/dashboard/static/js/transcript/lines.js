// The text, a line for each segment. All of it is in the page, so the browser's own Find works,
// but it is in blocks that the browser lays out only when they are near the screen.

import { h } from "../dom.js";
import { clock, direction } from "../format.js";
import { named } from "../parts.js";
import { channelName, wordsFor } from "../words.js";
import { isUnsure } from "./doubts.js";
import { speakerLabel, speakerName } from "./speakers.js";
import { doubtfulSpans } from "./strip.js";
import { lastBegun, TimedText } from "./timed.js";

const BLOCK_LINES = 50;
const OF_THE_FILE = ["other_tracks", "same_channels"];

export const channelLabel = (channel) =>
  h("span", { class: "chip plain channel" }, channelName(channel));

const remark = (...text) => h("small", { class: "remark" }, text);

export class Lines {
  #lit = new Map(); // the text of the lines that are playing, by their place
  #current = null; // of those, the line that began last
  #channels; // each channel's segments, with their places
  #stop = null; // the one line that Tab reaches; the arrow keys reach the rest
  #unsure = new Map(); // the ranges of each line's doubtful words, by its place
  #drawn = []; // what each row was last drawn from

  constructor(job, transcript, playFrom, edit) {
    this.job = job;
    this.rows = [];
    const placeOf = (event) => Number(event.target.closest(".line")?.dataset.place);
    const isEditing = (event) => event.composedPath().some((each) => each.className === "editor");
    const onclick = (event) => {
      const isSelecting = !event.target.closest("button") && !getSelection().isCollapsed;
      const place = placeOf(event);
      if (!(place >= 0) || isSelecting || isEditing(event)) return;
      const word = event.target.closest("p") && this.#text(place).wordAt(event);
      playFrom((word || this.segments[place]).start);
    };
    const onkeydown = (event) => {
      const row = this.rows[placeOf(event) + { ArrowUp: -1, ArrowDown: 1 }[event.key]];
      if (!row || isEditing(event)) return;
      event.preventDefault();
      this.#setStop(row);
      row.firstChild.focus();
    };
    const ondblclick = (event) => placeOf(event) >= 0 && !isEditing(event) && edit(placeOf(event));
    const label = wordsFor(job).lines;
    this.element = h("section", {
      class: "card lines",
      "aria-label": label,
      onclick,
      ondblclick,
      onkeydown,
    });
    this.update(transcript);
  }

  /** Of the line that has the focus, or else of the one that is playing. */
  get place() {
    return Number(this.#stop?.dataset.place);
  }

  /** Only the rows that differ are drawn again, so the others keep their focus and selection. */
  update(transcript) {
    const { segments, provenance } = transcript;
    this.segments = segments;
    this.#channels = new Map(segments.map(({ channel }) => [channel, []]));
    segments.forEach(({ start, end, channel, takes }, place) => {
      if (takes !== 0) this.#channels.get(channel).push({ start, end, place });
    });
    if (segments.length !== this.rows.length) this.#makeRows();
    const [doubtful, isEnglish] = [
      this.#doubtful(transcript),
      provenance.options.task === "translate",
    ];
    const mismatches = new Set(
      transcript.warnings.filter(({ code }) => code === "mismatch").map(({ start }) => start),
    );
    segments.forEach((segment, place) => {
      const { start, text, language, channel, speaker, takes, heard, words = [] } = segment;
      const isTurn = speaker && speaker !== segments[place - 1]?.speaker;
      const [row, isDoubtful] = [this.rows[place], doubtful.has(place)];
      const name = isTurn && speakerName(transcript, speaker);
      const drawn = JSON.stringify([start, text, speaker, name, words.map(isUnsure)]);
      if (drawn === this.#drawn[place]) return;
      this.#drawn[place] = drawn;
      row.className = takes === 0 ? "line unspoken" : isDoubtful ? "line doubtful" : "line";
      row.firstChild.textContent = clock(start);
      if (isDoubtful) row.firstChild.title = "Doubtful";
      for (const old of row.querySelectorAll(":scope > :not(button, form)")) old.remove();
      const parts = [
        h("p", { lang: isEnglish ? "en" : language, dir: direction(text) }, text),
        isTurn && speakerLabel(transcript, speaker),
        segment.track && h("span", { class: "chip plain channel" }, `Track ${segment.track}`),
        !speaker && channel != null && channelLabel(channel),
        !text && remark("Deleted"),
        takes === 0 && remark("Not spoken"),
        heard && mismatches.has(start) && remark("Heard: ", named(heard)),
      ];
      row.firstChild.after(...parts.filter(Boolean));
      this.#unsure.set(place, words.some(isUnsure) ? this.#text(place).ranges(isUnsure) : []);
      if (this.#lit.has(place)) this.#lit.set(place, this.#text(place));
    });
    TimedText.mark("unsure", [...this.#unsure.values()].flat());
  }

  attach(place, form) {
    this.rows[place].append(form);
  }

  #makeRows() {
    [this.#drawn, this.#unsure, this.#lit, this.#current] = [[], new Map(), new Map(), null];
    this.rows = this.segments.map((_, place) =>
      h("div", { "data-place": place }, h("button", { class: "figure", tabindex: -1 })),
    );
    const blocks = [];
    for (let first = 0; first < this.rows.length; first += BLOCK_LINES) {
      const rows = this.rows.slice(first, first + BLOCK_LINES);
      blocks.push(h("div", { class: "block", style: `--lines:${rows.length}` }, rows));
    }
    this.element.replaceChildren(...blocks);
    if (this.rows.length) this.#setStop(this.rows[0]);
  }

  /** The places of the lines that are under a warning. */
  #doubtful(transcript) {
    // That there are other tracks, or that channels are the same, casts no doubt on any line.
    const warnings = transcript.warnings.filter(({ code }) => !OF_THE_FILE.includes(code));
    const doubtful = new Set();
    for (const [channel, spoken] of this.#channels) {
      const own = warnings.filter((warning) => (warning.channel ?? channel) === channel);
      const doubts = doubtfulSpans({ ...transcript, warnings: own });
      let next = 0;
      for (const { start, end, place } of spoken) {
        while (doubts[next]?.end <= start) next += 1;
        if (doubts[next]?.start < end) doubtful.add(place);
      }
    }
    return doubtful;
  }

  /** The page follows the playing line, unless the reader has scrolled away from it. */
  mark(seconds, isJump) {
    const places = this.#placesAt(seconds);
    const [before, row] = [this.#current, this.rows[Math.max(...places)] ?? null];
    this.#light(places, seconds);
    if (row !== before) {
      this.#current = row;
      if (row && !this.element.contains(document.activeElement)) this.#setStop(row);
    }
    if (document.activeElement?.closest(".editor")) return; // the page must hold still for typing
    if (isJump && row) this.#moveStop(row);
    const isFollowed = row !== before && before && this.#isInView(before, 0);
    const target = row ?? this.rows[0];
    if (!target || !(isJump || isFollowed) || this.#isInView(target, 1)) return;
    const isSmooth = !isJump && !matchMedia("(prefers-reduced-motion)").matches;
    target.scrollIntoView({ block: "center", behavior: isSmooth ? "smooth" : "instant" });
    // The blocks around it get their true heights only once they have been drawn.
    if (isJump)
      afterDrawing(() => row === this.#current && target.scrollIntoView({ block: "center" }));
  }

  focus(place) {
    const row = this.rows[place] ?? this.#current;
    if (row) this.#setStop(row);
    row?.firstChild.focus({ preventScroll: true });
  }

  /** The focus goes along if it is on a line. */
  #moveStop(row) {
    if (this.element.contains(document.activeElement)) this.focus(Number(row.dataset.place));
    else this.#setStop(row);
  }

  #setStop(row) {
    if (this.#stop) this.#stop.firstChild.tabIndex = -1;
    this.#stop = row;
    row.firstChild.tabIndex = 0;
  }

  /** Of the segments that are being spoken or, in a pause, of the one that ended last. */
  #placesAt(seconds) {
    const latest = [...this.#channels.values()]
      .map((spoken) => spoken[lastBegun(spoken, seconds)])
      .filter(Boolean);
    const lastEnd = Math.max(...latest.map(({ end }) => end));
    return latest.filter(({ end }) => end > seconds || end === lastEnd).map(({ place }) => place);
  }

  #text(place) {
    return new TimedText(this.rows[place].querySelector("p"), this.segments[place]);
  }

  #light(places, seconds) {
    for (const place of this.#lit.keys()) {
      if (places.includes(place)) continue;
      this.rows[place].removeAttribute("aria-current");
      this.#lit.delete(place);
    }
    for (const place of places.filter((place) => !this.#lit.has(place))) {
      this.rows[place].setAttribute("aria-current", "true");
      this.#lit.set(place, this.#text(place));
    }
    TimedText.highlight(this.#lit.values(), seconds);
  }

  /** With `share` 1 all of the row must be clear of the player; with 0 any of it may show. */
  #isInView(row, share) {
    const { top, bottom, height } = row.getBoundingClientRect();
    const ceiling = document.querySelector(".player").getBoundingClientRect().bottom;
    return bottom - share * height >= ceiling && top + share * height <= innerHeight;
  }
}

function afterDrawing(callback) {
  requestAnimationFrame(() => requestAnimationFrame(callback));
}
