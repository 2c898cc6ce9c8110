// The form that has one text spoken.

import { ApiError, send, server } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { options } from "../parts.js";
import { moreOptions, withoutNulls } from "./controls.js";
import { optionFields, readOptions } from "./declared.js";
import { field, openForm } from "./fields.js";
import { synthesis } from "./synthesis.js";

const MAX_BODY_BYTES = 2 ** 20;
const TOO_LONG = { param: "text", message: "it is over 1 MiB; drop it on the page as a .txt file" };

export function speakButton() {
  return h("button", { class: "button", onclick: openSpeakForm }, icon("sound"), "Speak a text");
}

function openSpeakForm() {
  const onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  };
  const formats = Object.entries(server.forms.audio_formats);
  const fields = [
    field(
      "Text",
      h("textarea", { name: "text", rows: 7, required: true, dir: "auto", onkeydown }),
      "A blank line ends a paragraph. Ctrl+Enter sends it.",
    ),
    synthesis.main({}),
    field("Format", h("select", { name: "format" }, options(formats))),
    moreOptions(optionFields("synthesize", "more", {})),
  ];
  const form = openForm("Speak a text", "Speak it", fields, async (controls) => {
    const body = withoutNulls({
      kind: "synthesize",
      text: controls.text.value,
      options: { ...readOptions("synthesize", controls), format: controls.format.value },
    });
    // The server would hang up early, which a browser reports as a fault of the network.
    if (new Blob([JSON.stringify(body)]).size > MAX_BODY_BYTES) throw new ApiError(413, TOO_LONG);
    location.hash = `#/jobs/${(await send("POST", "jobs", body)).id}`;
  });
}
