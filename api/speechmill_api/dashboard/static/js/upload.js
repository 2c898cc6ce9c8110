// Files that are dropped on the page or chosen, sent as single jobs. A text file is spoken.

import { address, ApiError, newKey, refusal, send, server } from "./api.js";
import { h, show } from "./dom.js";
import { toast } from "./feedback.js";
import { sentence } from "./format.js";
import { modelField, moreOptions, withoutNulls } from "./forms/controls.js";
import { optionFields, readOptions } from "./forms/declared.js";
import { field, openForm } from "./forms/fields.js";
import { icon } from "./icons.js";
import { bar, named } from "./parts.js";

const TEXT_FILE = /\.(txt|text|md|markdown|epub|docx|x?html?)$/i;
const LIST_FILE = /\.(csv|tsv|jsonl|xlsx|ods)$/i;
const IS_LIST =
  "it is a table, not a recording or a text. To use it as a manifest, put it on the server and choose New batch";

export function uploadButton(look = "") {
  return h(
    "button",
    { class: `button ${look}`, "data-needs": "submit", onclick: openUploadForm },
    icon("upload"),
    "Transcribe a file",
  );
}

function openUploadForm() {
  const fields = [
    field("Recordings", h("input", { name: "file", type: "file", multiple: true, required: true })),
    optionFields("transcribe", "main", {}),
    moreOptions(modelField("transcribe"), optionFields("transcribe", "more", {})),
  ];
  openForm("Transcribe a file", "Transcribe", fields, async (controls) => {
    const options = withoutNulls(readOptions("transcribe", controls));
    await send("POST", "session/options", options); // before what may be gigabytes
    uploadAll([...controls.file.files], options);
  });
}

export function acceptDrops(isAllowed) {
  const veil = document.getElementById("drop");
  const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault(); // or the browser would leave the page to show the file
    veil.hidden = !isAllowed();
  });
  veil.ondragleave = () => (veil.hidden = true);
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    veil.hidden = true;
    if (!isAllowed()) return;
    const { items, files } = event.dataTransfer;
    if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      toast("Drop files, not a folder. For a folder on the server, make a batch.", "bad");
    } else uploadAll([...files]);
  });
}

async function uploadAll(files, options = {}) {
  const [jobs, began, stop] = [[], location.hash, new AbortController()];
  const note = h("div", { class: "toast upload" });
  document.getElementById("toasts").append(note);
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: stop.signal });
  for (const [place, file] of files.entries()) {
    const draw = (share) =>
      show(
        note,
        h(
          "p",
          null,
          "Uploading ",
          named(file.name),
          files.length > 1 && ` (${place + 1} of ${files.length})`,
        ),
        h("button", { class: "button small quiet", onclick: () => stop.abort() }, "Cancel"),
        bar("Upload", [["good", share]]),
      );
    draw(0);
    try {
      jobs.push(await upload(file, options, draw, stop.signal));
    } catch (error) {
      if (stop.signal.aborted || error.status === 401) break;
      toast([named(file.name), " was not uploaded. ", sentence(error.message)], "bad");
    }
  }
  stop.abort();
  note.remove();
  if (!jobs.length) return;
  const href = files.length === 1 ? `#/jobs/${jobs[0].id}` : "#/jobs";
  if (location.hash === href) dispatchEvent(new Event("hashchange"));
  else if (location.hash === began) location.hash = href;
  else toast(["The upload is done. ", h("a", { href }, "Open it")]);
}

/** Not with fetch, which tells nothing of an upload's progress. */
function upload(file, options, onProgress, signal) {
  return new Promise((resolve, reject) => {
    // The server would hang up early, which a browser reports as a fault of the network.
    if (file.size > server.max_upload_bytes) {
      const limit = `${server.max_upload_bytes / 1e9} GB (SPEECHMILL_MAX_UPLOAD_GB)`;
      throw new ApiError(413, { message: `it is larger than ${limit}` });
    }
    if (LIST_FILE.test(file.name)) throw new ApiError(400, { message: IS_LIST });
    const [call, form] = [new XMLHttpRequest(), new FormData()];
    if (TEXT_FILE.test(file.name)) form.append("kind", "synthesize");
    else form.append("options", JSON.stringify(options));
    form.append("file", file);
    call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    call.onloadend = () => {
      if (call.status === 202) resolve(JSON.parse(call.responseText));
      else reject(refusal(call.status, call.responseText));
    };
    signal.addEventListener("abort", () => call.abort());
    call.open("POST", address("jobs"));
    call.setRequestHeader("Idempotency-Key", newKey());
    call.send(form);
  });
}
