// The life of one page: its address, its title, and the data that it keeps fresh until it is left.

import { ApiError, withQuery } from "./api.js";
import { h, show } from "./dom.js";
import { sentence } from "./format.js";
import { empty } from "./parts.js";

export const BUSY_SECONDS = 1.5;
export const IDLE_SECONDS = 5;

export class View {
  #leaving = new AbortController();
  #wakers = new Set();
  #troubles = new Map();

  constructor(root, path, query) {
    Object.assign(this, { root, path, query, signal: this.#leaving.signal });
    this.on(document, "visibilitychange", () => document.hidden || this.refresh());
    this.on(window, "online", () => this.refresh());
  }

  set title(text) {
    if (!this.signal.aborted) document.title = `${text} · speechmill`;
  }

  /** The entry of the menu that this page belongs under. */
  set section(name) {
    for (const link of document.querySelectorAll("#top nav a")) {
      link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    }
  }

  on(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.signal });
  }

  /** Note a filter in the address, without loading the page anew. */
  remember(changes, state = null) {
    Object.assign(this.query, changes);
    history.replaceState(state, "", withQuery(`#${this.path}`, this.query));
  }

  refresh() {
    for (const wake of this.#wakers) wake();
  }

  leave() {
    this.#leaving.abort();
    show(document.getElementById("outage"));
  }

  /**
   * Draw what `load` gives, again and again. `draw` returns the seconds until the next time, or
   * nothing to stop. If the first load fails, `region` says why; later, the old data stays.
   * Returns a function that loads at once.
   */
  keep(region, load, draw) {
    let timer;
    let latest = 0;
    let hasDrawn = false;
    const step = async () => {
      clearTimeout(timer);
      if (this.signal.aborted) return;
      const [turn, began] = [++latest, performance.now()];
      const [data, error] = await load().then(
        (data) => [data],
        (error) => [null, error],
      );
      if (this.signal.aborted || turn !== latest) return;
      if (error && !(error instanceof ApiError)) throw error;
      const isPassing = error && (error.status === 0 || error.status >= 500);
      this.#note(step, isPassing && hasDrawn ? error : null);
      if (error && !(isPassing && hasDrawn)) show(region, failure(error, isPassing, step));
      hasDrawn ||= !error;
      const seconds = error ? isPassing && BUSY_SECONDS * 2 : draw(data);
      if (!seconds) return void this.#wakers.delete(step);
      this.#wakers.add(step);
      // A server that is slow to answer is asked less often.
      const pause = Math.max(seconds * 1000, Math.min(3 * (performance.now() - began), 15_000));
      timer = setTimeout(() => document.hidden || step(), pause);
    };
    show(region, h("p", { class: "loading", "data-key": "loading" }, "Loading…"));
    this.#wakers.add(step);
    step();
    return step;
  }

  #note(source, error) {
    if (error) this.#troubles.set(source, error);
    else this.#troubles.delete(source);
    const [first] = this.#troubles.values();
    const text = first && `${sentence(first.message)} This page may be out of date. Trying again…`;
    show(document.getElementById("outage"), text && h("p", null, text));
  }
}

function failure(error, isPassing, retry) {
  const action = isPassing
    ? h("button", { class: "button", onclick: retry }, "Try again")
    : h("a", { class: "button", href: "#/" }, "Go to the overview");
  const title = error.status === 404 ? "Not found" : "This could not be loaded";
  return empty("alert", title, sentence(error.message), action);
}
