// The options of a synthesis, for one text or for a batch.

import { server } from "../api.js";
import { outputFormats } from "../words.js";
import { checkbox, formatBoxes, modelField, ticked } from "./controls.js";
import { optionFields, readOptions } from "./declared.js";

export const synthesis = {
  main: (given) => [
    modelField("synthesize", given.model),
    optionFields("synthesize", "main", given),
  ],

  more(options) {
    const chosen = outputFormats({ kind: "synthesize", options });
    return [
      formatBoxes("Audio to write (WAV if none)", server.forms.audio_formats, chosen),
      checkbox("A file for each chapter", { name: "split", checked: options.split_chapters }),
      formatBoxes("Beside it", server.forms.text_formats, chosen),
      optionFields("synthesize", "more", options),
    ];
  },

  read(controls, { format }) {
    const formats = ticked(controls.formats).filter((name) => name !== "json");
    // A `format` that was given through the API is written too, so it must go with its box.
    const kept = formats.includes(format) ? format : null;
    const chosen = { formats, format: kept, split_chapters: controls.split.checked || null };
    return { ...readOptions("synthesize", controls), ...chosen };
  },
};
