// The form for a batch. A schedule's form has the same fields.

import { get, send, server } from "../api.js";
import { h } from "../dom.js";
import { languageName } from "../format.js";
import { icon } from "../icons.js";
import { notice, options } from "../parts.js";
import { FORMATS, SWITCHES } from "../words.js";
import { field, input, languageChoices, openForm, pair } from "./fields.js";

const KINDS = [
  ["source", "A folder or S3 prefix"],
  ["manifest", "A manifest"],
];
const TASKS = [
  ["transcribe", "Transcribe"],
  ["translate", "Translate into English"],
];
const NO_FOLDERS = {
  message:
    "this server may not read any folder or bucket yet. Start it with SPEECHMILL_ALLOWED_ROOTS set to those that it may, such as /data,s3://recordings",
};

export function newBatchButton(look = "") {
  const onclick = () =>
    openForm(
      "New batch",
      "Start the batch",
      [placeFields({}), optionFields({})],
      async (controls) => {
        const batch = await send("POST", "batches", withoutNulls(readBatch(controls)));
        location.hash = `#/batches/${batch.id}`;
      },
    );
  return h("button", { class: `button ${look}`, onclick }, icon("plus"), "New batch");
}

export function placeFields(batch) {
  const { language = "" } = batch.options ?? {};
  const { folders } = server;
  // Candidates that were given through the API must outlive a change to another field.
  const candidates = language.includes(",") ? [[language, languageName(language)]] : [];
  const place = (name, value, more) => input(name, value, { list: "folders", ...more });
  const hint = folders.length
    ? `On the server, under ${folders.slice(0, 3).join(" or ")}${folders.length > 3 ? " or others" : ""}`
    : null;
  return [
    !folders.length && notice("warn", NO_FOLDERS),
    h(
      "datalist",
      { id: "folders" },
      folders.map((value) => h("option", { value })),
    ),
    field(
      "Recordings",
      place("source", batch.source ?? batch.manifest, {
        required: true,
        placeholder: "/data/recordings or s3://bucket/prefix",
      }),
      hint,
    ),
    pair(
      field(
        "They are in",
        h("select", { name: "kind" }, options(KINDS, batch.manifest ? "manifest" : "source")),
      ),
      field(
        "Language",
        h(
          "select",
          { name: "language" },
          options([["", "Detect it"], ...candidates, ...languageChoices()], language),
        ),
      ),
    ),
    field(
      "Write transcripts to",
      place("output", batch.output),
      "Optional. They can be read, searched and downloaded here in any case.",
    ),
  ];
}

export function optionFields(batch, ...more) {
  const { model = "", task, prompt, formats = ["json", "txt"] } = batch.options ?? {};
  const lines = (name, placeholder) =>
    h("textarea", { name, rows: 2, placeholder, spellcheck: "false" }, batch[name]?.join("\n"));
  const box = ([value, label]) => {
    const isFixed = value === "json";
    return h(
      "label",
      null,
      h("input", {
        type: "checkbox",
        name: "formats",
        value,
        checked: isFixed || formats.includes(value),
        disabled: isFixed,
      }),
      label,
    );
  };
  const toggle = ([name, label]) =>
    h("label", null, h("input", { type: "checkbox", name, checked: batch.options?.[name] }), label);
  const models = h(
    "select",
    { name: "model" },
    options([["", "The server's default"], ...(model ? [[model, model]] : [])], model),
  );
  get("models").then(
    ({ data }) =>
      models.append(
        ...options(
          data.filter(({ id }) => id !== model && id !== "whisper-1").map(({ id }) => [id, id]),
        ),
      ),
    () => {}, // the default will do
  );
  return h(
    "details",
    null,
    h("summary", null, "More options"),
    h(
      "div",
      { class: "fields" },
      h("fieldset", null, h("legend", null, "Formats to write"), Object.entries(FORMATS).map(box)),
      h("fieldset", null, h("legend", null, "Detail"), Object.entries(SWITCHES).map(toggle)),
      pair(
        field("Only files like", lines("include", "*.mp3"), "One pattern a line"),
        field("Except files like", lines("exclude", "drafts")),
      ),
      pair(
        field("Model", models),
        field("Task", h("select", { name: "task" }, options(TASKS, task))),
      ),
      field(
        "Prompt",
        h("textarea", { name: "prompt", rows: 2, dir: "auto" }, prompt),
        "Names and terms that the model should expect",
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
      more,
    ),
  );
}

/** What is left empty is null, which in a change to a schedule resets the field. */
export function readBatch(controls) {
  const text = (name) => controls[name].value.trim() || null;
  const patterns = (name) =>
    controls[name].value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  return {
    source: null,
    manifest: null,
    [controls.kind.value]: controls.source.value.trim(),
    output: text("output"),
    include: patterns("include"),
    exclude: patterns("exclude"),
    priority: Number(controls.priority.value),
    webhook_url: text("webhook_url"),
    options: {
      language: text("language"),
      model: text("model"),
      task: text("task"),
      prompt: text("prompt"),
      words: controls.words.checked || null,
      split_channels: controls.split_channels.checked || null,
      formats: [...controls.formats]
        .filter((box) => box.checked)
        .map((box) => box.value)
        .sort(),
    },
  };
}

export function withoutNulls(body) {
  return JSON.parse(JSON.stringify(body, (_, value) => value ?? undefined));
}
