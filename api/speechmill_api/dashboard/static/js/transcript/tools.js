// The buttons above a transcript, and the keys that do the same.

import { get, may, send } from "../api.js";
import { h, show } from "../dom.js";
import { toast } from "../feedback.js";
import { sentence } from "../format.js";
import { doubtfulStarts } from "./doubts.js";
import { openReplace } from "./replace.js";
import { openNames } from "./speakers.js";
import { openVersions } from "./versions.js";

const SLACK_SECONDS = 0.05;
const NUM_LOOKED_AHEAD = 500;

export class Tools {
  element = h("div", { class: "actions tools", role: "toolbar", "aria-label": "Review" });
  #isChecked;
  #lastDoubt = null; // where the listener was last sent

  constructor(job, document, player, edit) {
    Object.assign(this, { job, document, player, edit });
    this.#isChecked = Boolean(job.checked_at);
    this.draw();
  }

  /** Returns whether a tool has this key. */
  press(key) {
    const tool = this.#tools().find(([own]) => own === key.toUpperCase());
    if (tool) this.#use(tool[2]);
    return Boolean(tool);
  }

  draw() {
    const button = ([key, label, run]) =>
      h(
        "button",
        {
          class: "button small",
          "data-key": key,
          "aria-keyshortcuts": key,
          onclick: () => this.#use(run),
        },
        label,
        h("kbd", { "aria-hidden": "true" }, key),
      );
    show(this.element, this.#tools().map(button));
  }

  #tools() {
    const { document } = this;
    const { segments, speakers } = document.transcript;
    return [
      may("edit") && segments.length > 0 && ["E", "Edit the line", this.edit],
      ["D", "Next doubt", () => this.#nextDoubt()],
      may("edit") && segments.length > 0 && ["R", "Replace", () => openReplace(document)],
      may("edit") && speakers.length > 0 && ["S", "Name the speakers", () => openNames(document)],
      ["V", "Versions", () => openVersions(document)],
      may("edit") && [
        "C",
        this.#isChecked ? "Checked: undo" : "Mark as checked",
        () => this.#toggleChecked(),
      ],
      ["N", "Next file", () => this.#nextFile()],
    ].filter(Boolean);
  }

  async #use(run) {
    try {
      await run();
    } catch (error) {
      if (error.status === undefined) throw error;
      if (error.status !== 401) toast(sentence(error.message), "bad");
    }
  }

  #nextDoubt() {
    const starts = doubtfulStarts(this.job, this.document.transcript);
    const { seconds } = this.player;
    const from = seconds || this.#lastDoubt !== null ? seconds + SLACK_SECONDS : -1;
    this.#lastDoubt = starts.find((start) => start > from) ?? null;
    if (this.#lastDoubt === null) toast("No doubtful passage follows.");
    else this.player.playFrom(this.#lastDoubt);
  }

  async #toggleChecked() {
    const job = await send(this.#isChecked ? "DELETE" : "PUT", `jobs/${this.job.id}/checked`);
    this.#isChecked = Boolean(job.checked_at);
    this.draw();
  }

  /** In a batch, the unchecked file with the most doubt after this one. */
  async #nextFile() {
    const { id, batch_id } = this.job;
    const { items } = await get("jobs", {
      batch: batch_id ?? "none",
      order: batch_id && "doubt",
      state: "succeeded",
      checked: false,
      limit: NUM_LOOKED_AHEAD,
    });
    const place = items.findIndex((job) => job.id === id);
    const others = [...items.slice(place + 1), ...items.slice(0, Math.max(place, 0))];
    const next = others.find(({ kind }) => kind === "transcribe");
    if (next) location.hash = `#/jobs/${next.id}`;
    else toast("No other file is left to check.");
  }
}
