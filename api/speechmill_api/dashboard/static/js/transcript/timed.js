// The words of a line, as ranges of its text. An element for each would be 100,000 in a long
// transcript, and would break the selection each time that one is marked.

const SLACK_SECONDS = 0.02; // a browser may land just short of where it was sent
const LINGER_SECONDS = 0.3; // so that the mark does not blink between words
const SLACK_PIXELS = 4; // a click between two words means one of them

/** The place of the last of these spans that has begun, or -1. */
export function lastBegun(spans, seconds) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].start <= seconds + SLACK_SECONDS) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export class TimedText {
  #words = [];

  /** A word that is not in the text is passed over. */
  constructor(paragraph, { text, words = [] }) {
    let offset = 0;
    for (const { word, start, end, probability } of words) {
      const first = word ? text.indexOf(word, offset) : -1;
      if (first < 0) continue;
      offset = first + word.length;
      const range = new Range();
      range.setStart(paragraph.firstChild, first);
      range.setEnd(paragraph.firstChild, offset);
      this.#words.push({ start, end, probability, range });
    }
  }

  /** Mark the word that each is at. */
  static highlight(texts, seconds) {
    const ranges = [...texts]
      .map((text) => text.#words[lastBegun(text.#words, seconds)])
      .filter((word) => word && seconds < word.end + LINGER_SECONDS)
      .map(({ range }) => range);
    const marked = CSS.highlights?.get("spoken") ?? new Set();
    if (marked.size === ranges.length && ranges.every((range) => marked.has(range))) return;
    TimedText.mark("spoken", ranges);
  }

  /** A browser without highlights marks only the line. */
  static mark(name, ranges) {
    if (!CSS.highlights) return;
    const highlight = new Highlight();
    for (const range of ranges) highlight.add(range);
    CSS.highlights.set(name, highlight);
  }

  /** Static ones, since a browser updates every other kind at each change to the page. */
  ranges(isWanted) {
    return this.#words.filter(isWanted).map(({ range }) => new StaticRange(range));
  }

  wordAt({ clientX: x, clientY: y }) {
    const isWithin = (slack) => (box) =>
      Math.max(box.left - x, x - box.right, box.top - y, y - box.bottom) <= slack;
    const find = (slack) =>
      this.#words.find(({ range }) => [...range.getClientRects()].some(isWithin(slack)));
    return find(0) ?? find(SLACK_PIXELS);
  }
}
