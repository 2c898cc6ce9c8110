// The options of a batch that transcribes.

import { h } from "../dom.js";
import { options } from "../parts.js";
import { FORMATS, SWITCHES } from "../words.js";
import {
  checkbox,
  formatBoxes,
  languageField,
  modelField,
  proseField,
  textOf,
  ticked,
} from "./controls.js";
import { field } from "./fields.js";

const TASKS = [
  ["transcribe", "Transcribe"],
  ["translate", "Translate into English"],
];

export const transcription = {
  main: ({ language }) => languageField(language, "Detect it"),

  more: ({ model, task, prompt, instruction, formats = ["json", "txt"], ...given }) => [
    formatBoxes("Formats to write", FORMATS, formats),
    h(
      "fieldset",
      null,
      h("legend", null, "Detail"),
      Object.entries(SWITCHES).map(([name, label]) =>
        checkbox(label, { name, checked: given[name] }),
      ),
    ),
    modelField("transcribe", model),
    field("Task", h("select", { name: "task" }, options(TASKS, task))),
    proseField("Prompt", "prompt", prompt, "Names and terms that the model should expect"),
    proseField(
      "Instruction",
      "instruction",
      instruction,
      "What a chat model is to do, in place of transcribing",
    ),
  ],

  read: (controls) => ({
    language: textOf(controls.language),
    model: textOf(controls.model),
    task: textOf(controls.task),
    prompt: textOf(controls.prompt),
    instruction: textOf(controls.instruction),
    words: controls.words.checked || null,
    split_channels: controls.split_channels.checked || null,
    formats: ticked(controls.formats).sort(),
  }),
};
