// Correcting one line while it plays. What is typed stays in the tab's storage until it is saved.

import { h, show } from "../dom.js";
import { direction, sentence } from "../format.js";
import { options } from "../parts.js";
import { conflict } from "./document.js";
import { speakerChoices, speakerName } from "./speakers.js";

const RETRY_MILLISECONDS = 2000;
const HINT =
  "Enter saves, Esc cancels. Ctrl+Enter plays, Ctrl+, goes back, Ctrl+[ and ] set the speed.";

export class Editor {
  #drafts; // by the line's place: what it said when it was opened, and what is typed
  #forms = new Map();

  constructor(view, document, lines) {
    Object.assign(this, { view, document, lines, key: `drafts ${document.jobId}` });
    this.#drafts = JSON.parse(sessionStorage.getItem(this.key)) ?? {};
    view.on(window, "beforeunload", (event) => this.#unsaved().length && event.preventDefault());
  }

  /** Open the lines that were left unsaved. */
  resume() {
    const { segments } = this.document.transcript;
    const left = Object.entries(this.#drafts);
    this.#drafts = {};
    this.#forms.clear();
    for (const [place, draft] of left) {
      const now = placeOf(segments, Number(place), draft);
      this.#drafts[now] = draft;
      this.open(now);
    }
  }

  open(place) {
    const segment = this.document.transcript.segments[place];
    if (!segment) return;
    if (!this.#forms.has(place)) {
      const seen = { text: segment.text, speaker: segment.speaker };
      this.#drafts[place] ??= { start: segment.start, seen, ...seen };
      this.#forms.set(place, this.#form(place, this.#drafts[place]));
      this.lines.attach(place, this.#forms.get(place));
    }
    const { text } = this.#forms.get(place).elements;
    text.focus();
    text.setSelectionRange(text.value.length, text.value.length);
  }

  #form(place, draft) {
    const { transcript } = this.document;
    const none = draft.seen.speaker ? [] : [["", "No speaker"]];
    const status = h("p", { class: "cause bad", role: "alert" });
    const oninput = () => {
      const { text, speaker } = form.elements;
      Object.assign(draft, { text: text.value, speaker: speaker.value || null });
      this.#store();
    };
    const onkeydown = (event) => {
      if (event.isComposing || event.ctrlKey) return;
      if (event.key === "Escape") this.#close(place);
      else if (event.key === "Enter" && !event.target.closest("button")) form.requestSubmit();
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
    const onsubmit = (event) => {
      event.preventDefault();
      this.#save(draft);
    };
    const form = h(
      "form",
      { class: "editor", oninput, onkeydown, onsubmit },
      h(
        "textarea",
        { name: "text", "aria-label": "Text of the line", rows: 2, dir: direction(draft.text) },
        draft.text,
      ),
      h(
        "div",
        { class: "actions" },
        h(
          "select",
          { name: "speaker", "aria-label": "Speaker" },
          options([...none, ...speakerChoices(transcript)], draft.speaker ?? ""),
        ),
        h("button", { class: "button small primary" }, "Save"),
        h(
          "button",
          { class: "button small", type: "button", onclick: () => this.#close(place) },
          "Cancel",
        ),
      ),
      h("small", { class: "muted" }, HINT),
      status,
    );
    return form;
  }

  async #save(draft) {
    const find = () => Number(Object.keys(this.#drafts).find((n) => this.#drafts[n] === draft));
    const say = (text) => show(this.#forms.get(find()).querySelector("[role=alert]"), text);
    if (this.view.signal.aborted || Number.isNaN(find())) return;
    const [typed, opened] = [{ text: draft.text, speaker: draft.speaker }, find()];
    try {
      await this.document.save((newest) =>
        changeOf(newest, placeOf(newest.segments, opened, draft), draft, typed),
      );
      if (Number.isNaN(find())) return;
      const now = this.document.transcript.segments[find()];
      say();
      if (draft.text === typed.text && draft.speaker === typed.speaker) this.#close(find());
      else draft.seen = { text: now.text, speaker: now.speaker }; // more was typed meanwhile
    } catch (error) {
      if (Number.isNaN(find())) return;
      const isPassing = error.status === 0 || error.status >= 500;
      const next = isPassing ? " Your text is kept, and is sent again by itself." : "";
      say(`Not saved. ${sentence(error.message)}${next}`);
      if (isPassing) setTimeout(() => this.#save(draft), RETRY_MILLISECONDS);
    }
    this.#store();
  }

  #close(place) {
    const hadFocus = this.#forms.get(place)?.contains(window.document.activeElement);
    this.#forms.get(place)?.remove();
    this.#forms.delete(place);
    delete this.#drafts[place];
    this.#store();
    if (hadFocus) this.lines.focus(place);
  }

  #unsaved() {
    const isChanged = ({ seen, text, speaker }) => text !== seen.text || speaker !== seen.speaker;
    return Object.entries(this.#drafts).filter(([, draft]) => isChanged(draft));
  }

  #store() {
    sessionStorage.setItem(this.key, JSON.stringify(Object.fromEntries(this.#unsaved())));
  }
}

/** Adding speakers may have cut the lines anew. */
function placeOf(segments, place, { start }) {
  if (segments[place]?.start === start) return place;
  return Math.max(
    segments.findLastIndex((segment) => segment.start <= start),
    0,
  );
}

/** Only what was typed here is sent, and not over what someone else has made of it since. */
function changeOf(newest, index, draft, typed) {
  const [theirs, change] = [newest.segments[index], { index }];
  for (const name of ["text", "speaker"]) {
    if (typed[name] === draft.seen[name]) continue;
    const meant = name === "text" ? typed.text.trim().replace(/\s+/g, " ") : typed.speaker;
    if (theirs[name] !== draft.seen[name] && theirs[name] !== meant) {
      draft.seen[name] = theirs[name];
      const shown = name === "text" ? theirs.text : speakerName(newest, theirs.speaker);
      throw conflict(`someone else has changed this to “${shown}”. Save again to replace that`);
    }
    change[name] = meant;
  }
  return { segments: [change] };
}
