// The text, a line for each segment. All of it is in the page, so the browser's own Find works,
// but it is in blocks that the browser lays out only when they are near the screen.

import { h } from "../dom.js";
import { clock, direction } from "../format.js";
import { doubtfulSpans } from "./strip.js";

const BLOCK_LINES = 50;
const SLACK_SECONDS = 0.02; // a browser may land just short of where it was sent

export class Lines {
  #current = null;
  #stop = null; // the one line that Tab reaches; the arrow keys reach the rest

  constructor(transcript, playFrom) {
    const { segments, provenance } = transcript;
    const isEnglish = provenance.options.task === "translate";
    // That there are other tracks casts no doubt on any line of this one.
    const warnings = transcript.warnings.filter(({ code }) => code !== "other_tracks");
    const doubts = doubtfulSpans({ ...transcript, warnings });
    let next = 0;
    this.segments = segments;
    this.rows = segments.map(({ start, end, text, language }, place) => {
      while (doubts[next]?.end <= start) next += 1;
      const isDoubtful = doubts[next]?.start < end;
      return h(
        "div",
        { class: isDoubtful ? "line doubtful" : "line", "data-place": place },
        h(
          "button",
          { class: "figure", tabindex: -1, title: isDoubtful && "Doubtful" },
          clock(start),
        ),
        h("p", { lang: isEnglish ? "en" : language, dir: direction(text) }, text),
      );
    });
    const blocks = [];
    for (let first = 0; first < this.rows.length; first += BLOCK_LINES) {
      const rows = this.rows.slice(first, first + BLOCK_LINES);
      blocks.push(h("div", { class: "block", style: `--lines:${rows.length}` }, rows));
    }
    const placeOf = (event) => Number(event.target.closest(".line")?.dataset.place);
    const onclick = (event) => {
      const isSelecting = !event.target.closest("button") && !getSelection().isCollapsed;
      if (placeOf(event) >= 0 && !isSelecting) playFrom(segments[placeOf(event)].start);
    };
    const onkeydown = (event) => {
      const row = this.rows[placeOf(event) + { ArrowUp: -1, ArrowDown: 1 }[event.key]];
      if (!row) return;
      event.preventDefault();
      this.#setStop(row);
      row.firstChild.focus();
    };
    this.element = h(
      "section",
      { class: "card lines", "aria-label": "Transcript", onclick, onkeydown },
      blocks,
    );
    if (this.rows.length) this.#setStop(this.rows[0]);
  }

  /** The page follows the playing line, unless the reader has scrolled away from it. */
  mark(seconds, isJump) {
    const [before, row] = [this.#current, this.rows[this.#placeAt(seconds)] ?? null];
    if (row !== before) {
      this.#current = row;
      before?.removeAttribute("aria-current");
      row?.setAttribute("aria-current", "true");
      if (row && !this.element.contains(document.activeElement)) this.#setStop(row);
    }
    const isFollowed = row !== before && before && this.#isInView(before, 0);
    const target = row ?? this.rows[0];
    if (!target || !(isJump || isFollowed) || this.#isInView(target, 1)) return;
    const isSmooth = !isJump && !matchMedia("(prefers-reduced-motion)").matches;
    target.scrollIntoView({ block: "center", behavior: isSmooth ? "smooth" : "instant" });
    // The blocks around it get their true heights only once they have been drawn.
    if (isJump)
      afterDrawing(() => row === this.#current && target.scrollIntoView({ block: "center" }));
  }

  focus() {
    this.#current?.firstChild.focus({ preventScroll: true });
  }

  #setStop(row) {
    if (this.#stop) this.#stop.firstChild.tabIndex = -1;
    this.#stop = row;
    row.firstChild.tabIndex = 0;
  }

  /** Of the last segment that has begun, or -1. */
  #placeAt(seconds) {
    let [low, high] = [0, this.segments.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.segments[middle].start <= seconds + SLACK_SECONDS) low = middle + 1;
      else high = middle;
    }
    return low - 1;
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
