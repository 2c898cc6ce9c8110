// Speakers: what they are called, their colours, and the form that names them.

import { h } from "../dom.js";
import { field, input, openForm } from "../forms/fields.js";
import { length } from "../format.js";
import { named } from "../parts.js";
import { conflict } from "./document.js";

const NUM_COLOURS = 8;
const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const IDS = [...LETTERS, ...LETTERS.flatMap((first) => LETTERS.map((last) => first + last))];

export const speakerName = ({ speakers = [] }, id) =>
  speakers.find((speaker) => speaker.id === id)?.name ?? `Speaker ${id}`;

export const voiceClass = (id) => `voice-${IDS.indexOf(id) % NUM_COLOURS}`;

export const speakerLabel = (transcript, id) =>
  h("span", { class: `chip plain speaker ${voiceClass(id)}` }, named(speakerName(transcript, id)));

/** As [value, label], with one that is not in use yet. */
export function speakerChoices(transcript) {
  const used = transcript.speakers.map(({ id }) => id);
  const free = IDS.find((id) => !used.includes(id));
  return [...used.map((id) => [id, speakerName(transcript, id)]), [free, "A new speaker"]];
}

export function openNames(document) {
  const { speakers } = document.transcript;
  const fields = speakers.map(({ id, name, seconds }) =>
    field(
      `Speaker ${id}`,
      input(`name-${id}`, name, { maxlength: 60, dir: "auto" }),
      `Speaks for ${length(seconds)}`,
    ),
  );
  const seen = new Map(speakers.map(({ id, name }) => [id, name]));
  openForm("Name the speakers", "Save", fields, (controls) => {
    const changed = speakers
      .map(({ id, name }) => [id, controls[`name-${id}`].value.trim() || null, name])
      .filter(([, typed, before]) => typed !== before);
    return document.save((newest) => {
      for (const [id, typed] of changed) {
        const theirs = newest.speakers.find((speaker) => speaker.id === id)?.name ?? null;
        if (theirs === seen.get(id) || theirs === typed) continue;
        seen.set(id, theirs);
        throw conflict(
          `someone else has named speaker ${id} ${theirs}. Save again to replace that`,
        );
      }
      return { speakers: Object.fromEntries(changed.map(([id, typed]) => [id, typed])) };
    });
  });
}
