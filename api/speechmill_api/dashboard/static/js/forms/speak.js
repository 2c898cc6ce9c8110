// The form that has one text spoken.

import { ApiError, get, send, server } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { options } from "../parts.js";
import { moreOptions, withoutNulls } from "./controls.js";
import { optionFields, readOptions } from "./declared.js";
import { field, openForm } from "./fields.js";
import { synthesis } from "./synthesis.js";

const TYPED = "spoken text";
const VOICE_SECONDS = 2;
const OF_THE_VOICE = ["invalid_options", "model_unavailable", "not_found"];
const MAX_BODY_BYTES = 2 ** 20;
const TOO_LONG = { param: "text", message: "it is over 1 MiB; drop it on the page as a .txt file" };

export function speakButton() {
  return h(
    "button",
    { class: "button", "data-needs": "submit", onclick: () => openSpeakForm() },
    icon("sound"),
    "Speak a text",
  );
}

/** Of a failed job whose text was typed in this tab. */
export function speakAgainButton(job) {
  const typed = JSON.parse(sessionStorage.getItem(TYPED));
  const onclick = () => openSpeakForm(typed);
  return (
    typed?.id === job.id && h("button", { class: "button", onclick }, "Change and speak again")
  );
}

function openSpeakForm({ text, options: given = {} } = {}) {
  const onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  };
  const formats = Object.entries(server.forms.audio_formats);
  const fields = [
    field(
      "Text",
      h("textarea", { name: "text", rows: 7, required: true, dir: "auto", onkeydown }, text),
      "A blank line ends a paragraph. Ctrl+Enter sends it.",
    ),
    synthesis.main(given),
    field("Format", h("select", { name: "format" }, options(formats, given.format))),
    moreOptions(optionFields("synthesize", "more", given)),
  ];
  const form = openForm("Speak a text", "Speak it", fields, async (controls, post) => {
    const body = withoutNulls({
      kind: "synthesize",
      text: controls.text.value,
      options: { ...readOptions("synthesize", controls), format: controls.format.value },
    });
    // The server would hang up early, which a browser reports as a fault of the network.
    if (new Blob([JSON.stringify(body)]).size > MAX_BODY_BYTES) throw new ApiError(413, TOO_LONG);
    const { id } = await post("jobs", body);
    // Only a worker can tell whether a voice exists, and it usually does so at once.
    const wait = body.options.voice ? VOICE_SECONDS : 0;
    const job = await get(`jobs/${id}`, { wait }).catch(() => null);
    if (wait && job?.state === "failed" && OF_THE_VOICE.includes(job.error.code)) {
      await send("DELETE", `jobs/${id}`);
      throw new ApiError(400, { param: "voice", message: job.error.message });
    }
    sessionStorage.setItem(TYPED, JSON.stringify({ id, ...body }));
    location.hash = `#/jobs/${id}`;
  });
}
