// A transcript's versions: who made each, how it differs from the newest, and restoring it.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { openDialog, toast } from "../feedback.js";
import { clock, moment, plural } from "../format.js";
import { dotted, named, notice } from "../parts.js";
import { conflict, loadTranscript } from "./document.js";
import { speakerName } from "./speakers.js";

const MAX_SHOWN_LINES = 100;

export function openVersions(document) {
  const [list, detail] = [h("ul", { class: "rows tight" }), h("div", { role: "status" })];
  const close = h("button", { class: "button", onclick: () => dialog.close() }, "Close");
  const dialog = openDialog("Versions", list, detail, h("footer", { class: "actions" }, close));
  const attempt = (run) => () => run().catch((error) => show(detail, notice("bad", error)));

  async function compare(version) {
    const [earlier, newest] = await Promise.all(
      [version, null].map((v) => loadTranscript(document.jobId, v)),
    );
    const lines = (transcript) =>
      transcript.segments.map(({ start, speaker, text }) =>
        [clock(start), speaker && `${speakerName(transcript, speaker)}:`, text]
          .filter(Boolean)
          .join(" "),
      );
    const now = new Set(lines(newest));
    const differing = lines(earlier).filter((line) => !now.has(line));
    show(
      detail,
      h(
        "h3",
        null,
        `Version ${version} differs from the newest in ${plural(differing.length, "line")}`,
      ),
      differing.slice(0, MAX_SHOWN_LINES).map((line) => h("p", { dir: "auto" }, line)),
    );
  }

  async function restore(version, seen) {
    await document.save((newest) => {
      if (newest.version <= seen) return { restore: version };
      attempt(draw)();
      throw conflict("someone else has saved a version meanwhile. Look at it first");
    });
    dialog.close();
    toast(`Version ${version} is restored.`);
  }

  async function draw() {
    const { items } = await get(`jobs/${document.jobId}/versions`);
    const newest = items.at(-1).version;
    const button = (label, version, run) =>
      h(
        "button",
        {
          class: "button small",
          "aria-label": `${label} version ${version}`,
          onclick: attempt(run),
        },
        label,
      );
    const row = ({ version, author, created_at, segments, restored }) => {
      const what = restored
        ? `restores version ${restored}`
        : segments > 0 && plural(segments, "line");
      return h(
        "li",
        { class: "spread", "data-key": version },
        h(
          "span",
          null,
          dotted(h("strong", null, `Version ${version}`), named(author), moment(created_at), what),
        ),
        version < newest &&
          h(
            "span",
            { class: "actions" },
            button("See", version, () => compare(version)),
            button("Restore", version, () => restore(version, newest)),
          ),
      );
    };
    show(list, items.toReversed().map(row));
  }

  attempt(draw)();
}
