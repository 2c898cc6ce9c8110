// The form for a batch. A schedule's form has the same fields.

import { server } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { notice, options } from "../parts.js";
import { KINDS } from "../words.js";
import { checkbox, moreOptions, textOf, withoutNulls } from "./controls.js";
import { field, input, openForm, pair } from "./fields.js";
import { synthesis } from "./synthesis.js";
import { transcription } from "./transcription.js";

const OPTIONS = { transcribe: transcription, synthesize: synthesis };
const ORIGINS = [
  ["source", "A folder or S3 prefix"],
  ["manifest", "A manifest"],
];
const NO_FOLDERS = {
  message:
    "this server may not read any folder or bucket yet. Start it with SPEECHMILL_ALLOWED_ROOTS set to those that it may, such as /data,s3://recordings",
};

export function newBatchButton(look = "") {
  function onclick() {
    const { main, more, read } = batchFields({});
    openForm("New batch", "Start the batch", [main, more], async (controls, post) => {
      const batch = await post("batches", withoutNulls(read(controls)), { check: true });
      location.hash = `#/batches/${batch.id}`;
    });
  }
  return h(
    "button",
    { class: `button ${look}`, "data-needs": "submit", onclick },
    icon("plus"),
    "New batch",
  );
}

/** The `main` fields, `more` that are folded away, and how to `read` a request from them. */
export function batchFields(batch, ...extra) {
  const given = batch.options ?? {};
  const kinds = Object.entries(KINDS).map(([name, { choice }]) => [name, choice]);
  // A saved schedule keeps its kind: the options that the form doesn't show would not fit the other.
  const disabled = Boolean(batch.source ?? batch.manifest);
  const kind = h("select", { name: "kind", disabled, onchange: draw }, options(kinds, batch.kind));
  const origins = options(ORIGINS, batch.manifest ? "manifest" : "source");
  const source = input("source", batch.source ?? batch.manifest, {
    list: "folders",
    required: true,
  });
  const [sourceField, outputField] = [
    field("", source, foldersHint()),
    field("", input("output", batch.output, { list: "folders" })),
  ];
  const include = patterns(batch, "include");
  const [ownMain, ownMore] = [h("div", { class: "fields" }), h("div", { class: "fields" })];
  const made = {}; // so that what was typed for one kind outlives a look at the other

  function draw() {
    const [words, own] = [KINDS[kind.value], OPTIONS[kind.value]];
    const [main, more] = (made[kind.value] ??= [own.main(given), own.more(given)]);
    ownMain.replaceChildren(...[main].flat(Infinity));
    ownMore.replaceChildren(...more.flat(Infinity));
    sourceField.querySelector("label").textContent = words.sources;
    outputField.querySelector("label").textContent = words.output;
    outputField.querySelector("small").textContent = words.outputHint;
    source.placeholder = `/data/${words.sources.toLowerCase()} or s3://bucket/prefix`;
    include.placeholder = words.pattern;
  }

  draw();
  return {
    main: [
      !server.folders.length && notice("warn", NO_FOLDERS),
      h(
        "datalist",
        { id: "folders" },
        server.folders.map((value) => h("option", { value })),
      ),
      pair(field("Work", kind), field("They are in", h("select", { name: "origin" }, origins))),
      sourceField,
      outputField,
      ownMain,
    ],
    more: moreOptions(
      ownMore,
      finishedFiles(given, extra.length > 0),
      pair(
        field("Only files like", include, "One pattern a line"),
        field("Except files like", patterns(batch, "exclude", "drafts")),
      ),
      pair(
        field(
          "Priority",
          input("priority", batch.priority ?? 0, { type: "number", min: -100, max: 100 }),
          "Higher goes first",
        ),
        field(
          "Webhook",
          input("webhook_url", batch.webhook_url, { type: "url" }),
          "Is told of the end",
        ),
      ),
      extra,
    ),
    read: (controls) => readBatch(controls, given),
  };
}

/** A schedule cannot redo: it would do every file again in each run. */
function finishedFiles({ overwrite, doubt_over }, isSchedule) {
  const limit = { type: "number", min: 0, max: 1, step: "any" };
  return pair(
    h(
      "fieldset",
      null,
      h("legend", null, "Finished files"),
      !isSchedule && checkbox("Do them again", { name: "redo" }),
      checkbox("Overwrite outputs", { name: "overwrite", checked: overwrite }),
    ),
    field("Redo above a doubt of", input("doubt_over", doubt_over, limit), "From 0 to 1"),
  );
}

function foldersHint() {
  const { folders } = server;
  const others = folders.length > 3 ? " or others" : "";
  return folders.length
    ? `On the server, under ${folders.slice(0, 3).join(" or ")}${others}`
    : null;
}

function patterns(batch, name, placeholder) {
  const attributes = { name, rows: 2, placeholder, spellcheck: "false" };
  return h("textarea", attributes, batch[name]?.join("\n"));
}

function readBatch(controls, given) {
  const lines = ({ value }) =>
    value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  return {
    kind: controls.kind.value,
    source: null,
    manifest: null,
    [controls.origin.value]: controls.source.value.trim(),
    output: textOf(controls.output),
    include: lines(controls.include),
    exclude: lines(controls.exclude),
    priority: Number(controls.priority.value),
    webhook_url: textOf(controls.webhook_url),
    options: {
      ...OPTIONS[controls.kind.value].read(controls, given),
      redo: controls.redo?.checked || null,
      overwrite: controls.overwrite.checked || null,
      doubt_over: controls.doubt_over.value ? Number(controls.doubt_over.value) : null,
    },
  };
}
