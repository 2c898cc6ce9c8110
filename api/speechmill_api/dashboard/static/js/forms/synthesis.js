// The options of a synthesis, for one text or for a batch.

import { h } from "../dom.js";
import { AUDIO_FORMATS, FORMATS, outputFormats } from "../words.js";
import {
  checkbox,
  formatBoxes,
  languageField,
  modelField,
  proseField,
  textOf,
  ticked,
} from "./controls.js";
import { field, input, pair } from "./fields.js";

export function voiceFields({ model, voice, speed = 1, verify }) {
  return [
    modelField("synthesize", model),
    pair(
      field(
        "Voice",
        input("voice", voice, { placeholder: "The model's own" }),
        "For Piper, a name like en_US-john-medium",
      ),
      field(
        "Speed",
        input("speed", speed, { type: "number", min: 0.25, max: 4, step: "any" }),
        "From 0.25 to 4",
      ),
    ),
    h(
      "fieldset",
      null,
      checkbox("Verify: transcribe the speech, and compare it with the text", {
        name: "verify",
        checked: verify,
      }),
    ),
  ];
}

export function mannerFields({ language, instruction }) {
  return [
    languageField(language, "The voice's own"),
    proseField("Instruction", "instruction", instruction, "How to speak, if the model can be told"),
  ];
}

export function readSpeech(controls) {
  return {
    model: textOf(controls.model),
    voice: textOf(controls.voice),
    speed: controls.speed.value ? Number(controls.speed.value) : null,
    verify: controls.verify.checked || null,
    language: textOf(controls.language),
    instruction: textOf(controls.instruction),
  };
}

export const synthesis = {
  main: voiceFields,

  more(options) {
    const chosen = outputFormats({ kind: "synthesize", options });
    return [
      formatBoxes("Audio to write (WAV if none)", AUDIO_FORMATS, chosen),
      formatBoxes("Beside it", FORMATS, chosen),
      mannerFields(options),
    ];
  },

  read(controls, { format }) {
    const formats = ticked(controls.formats).filter((name) => name !== "json");
    // A `format` that was given through the API is written too, so it must go with its box.
    return { ...readSpeech(controls), formats, format: formats.includes(format) ? format : null };
  },
};
