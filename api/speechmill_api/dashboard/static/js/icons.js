// Line drawings on a grid of 24.

import { h } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18";
const PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  clock: `${RING}M12 7v5l3.5 2`,
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14",
  folder: "M3.5 6v12.5h17V8.5h-9L9.5 6z",
  pause: "M7 5h3v14H7zM14 5h3v14h-3z",
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13M15.5 15.5l5 5",
  sound: "M4 10.5v3M8 7v10M12 4v16M16 8v8M20 10.5v3",
  upload: "M12 15.5v-11M7.5 8.5L12 4l4.5 4.5M5 19.5h14",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return h("svg", attributes, h("path", { d: PATHS[name] }));
}
