// The options of a batch that transcribes.

import { server } from "../api.js";
import { formatBoxes, modelField, ticked } from "./controls.js";
import { optionFields, readOptions } from "./declared.js";

export const transcription = {
  main: (given) => optionFields("transcribe", "main", given),

  more: ({ model, formats = ["json", "txt"], ...given }) => [
    formatBoxes("Formats to write", server.forms.text_formats, formats),
    modelField("transcribe", model),
    optionFields("transcribe", "more", given),
  ],

  read: (controls) => ({
    ...readOptions("transcribe", controls),
    formats: ticked(controls.formats).sort(),
  }),
};
