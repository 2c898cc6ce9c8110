// All schedules, all batches and all single files, a page at a time.

import { get } from "../api.js";
import { batchRow, isActive } from "../batches.js";
import { h, show } from "../dom.js";
import { FileList } from "../files.js";
import { newBatchButton } from "../forms/batch.js";
import { newScheduleButton } from "../forms/schedule.js";
import { speakButton } from "../forms/speak.js";
import { Paging } from "../paging.js";
import { empty, heading } from "../parts.js";
import { scheduleRow } from "../schedules.js";
import { uploadButton } from "../upload.js";
import { BUSY_SECONDS, IDLE_SECONDS } from "../view.js";

const PAGE_SIZE = 20;

export const noSchedules = () =>
  empty(
    "clock",
    "No schedules yet",
    "A schedule looks through a folder or bucket every night, and transcribes or speaks what is new.",
  );
export const noBatches = () =>
  empty(
    "folder",
    "No batches yet",
    "A batch transcribes or speaks a whole folder, S3 prefix or manifest, once.",
  );
export const noJobs = () =>
  empty(
    "upload",
    "Drop a recording or a text here",
    "Audio or video is transcribed, and a .txt or .md file is spoken. Anywhere on the page will do.",
  );

/** Fills `region` with a list that stays fresh. Returns a function that loads it at once. */
export function pagedList(view, region, { path, row, nothing, isBusy }) {
  const paging = new Paging(view, PAGE_SIZE, () => reload());
  const reload = view.keep(
    region,
    () => get(path, paging.query),
    (page) => {
      const rows = page.items.map((item) => row(item));
      show(
        region,
        rows.length ? h("ul", { class: "rows" }, rows) : nothing(),
        paging.buttons(page),
      );
      return page.items.some(isBusy) ? BUSY_SECONDS : IDLE_SECONDS;
    },
  );
  return reload;
}

function listPage(view, title, button, list) {
  view.title = title;
  const region = h("section", { class: "card", "aria-label": title });
  view.root.append(heading({ title, actions: [button] }), region);
  pagedList(view, region, list);
}

export function schedulesPage(view) {
  const isBusy = ({ last_run }) => last_run && isActive(last_run);
  const list = { path: "schedules", row: scheduleRow, nothing: noSchedules, isBusy };
  listPage(view, "Schedules", newScheduleButton("primary"), list);
}

export function batchesPage(view) {
  const list = { path: "batches", row: batchRow, nothing: noBatches, isBusy: isActive };
  listPage(view, "Batches", newBatchButton("primary"), list);
}

export function jobsPage(view) {
  view.title = "Single files";
  const files = new FileList(view, "none", noJobs);
  view.root.append(
    heading({ title: "Single files", actions: [speakButton(), uploadButton("primary")] }),
    files.element,
  );
  files.start();
}
