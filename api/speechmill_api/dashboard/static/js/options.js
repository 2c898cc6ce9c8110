// The options of a job, a batch or a schedule, as rows for `facts`.

import { languageName } from "./format.js";
import { dotted, named } from "./parts.js";
import { isSpeech, outputFormats, switchNames } from "./words.js";

export function outputFact(batch) {
  const formats = ` (${outputFormats(batch).join(", ")})`;
  return ["Output", batch.output ? [named(batch.output), formats] : "Kept on the server only"];
}

export function optionFacts(work) {
  const options = work.options ?? {};
  const { language, task, prompt, instruction, voice, speed = 1, seed, verify } = options;
  const own = isSpeech(work)
    ? [
        ["Voice", voice ? named(voice) : "The model's own"],
        ["Language", language && languageName(language)],
        ["Speaking speed", speed !== 1 && `${speed}×`],
        ["Seed", seed],
        ["Verify", verify ? "Transcribed back and compared" : "Off"],
      ]
    : [
        [
          "Language",
          dotted(
            language ? languageName(language) : "Detected",
            task === "translate" && "translated into English",
          ),
        ],
        ["Detail", switchNames(options)],
        ["Prompt", prompt && named(prompt)],
      ];
  const finished = [
    options.redo && "Done again",
    options.doubt_over != null && `Redone above a doubt of ${options.doubt_over}`,
    options.overwrite && "Outputs overwritten",
  ]
    .filter(Boolean)
    .join(", ");
  return [...own, ["Instruction", instruction && named(instruction)], ["Finished files", finished]];
}
