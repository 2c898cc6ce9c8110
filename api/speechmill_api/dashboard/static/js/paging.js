// One page of a long list at a time. The place is kept in the history, so Back returns to it.

import { h } from "./dom.js";

export class Paging {
  /** `reload` is called whenever the page changes. */
  constructor(view, size, reload) {
    Object.assign(this, { view, size, reload, cursors: history.state?.cursors ?? [] });
  }

  get query() {
    return { limit: this.size, cursor: this.cursors.at(-1) };
  }

  turn(cursors, filters = {}) {
    this.cursors = cursors;
    this.view.remember(filters, { cursors });
    return this.reload();
  }

  buttons({ next_cursor }) {
    const { cursors } = this;
    if (!cursors.length && !next_cursor) return null;
    const button = (label, target) => {
      const onclick = async ({ currentTarget }) => {
        if (!target) return;
        const list = currentTarget.closest("section");
        await this.turn(target);
        if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
      };
      return h(
        "button",
        { class: "button small", "aria-disabled": String(!target), onclick },
        label,
      );
    };
    return h(
      "nav",
      { class: "paging", "aria-label": "Pages" },
      button("Previous", cursors.length > 0 && cursors.slice(0, -1)),
      h("span", { class: "muted" }, `Page ${cursors.length + 1}`),
      button("Next", next_cursor && [...cursors, next_cursor]),
    );
  }
}
