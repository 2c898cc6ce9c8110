// The form that makes or changes a schedule, with a preview of when it would run.

import { address, get, request } from "../api.js";
import { compose, parse, REPEATS } from "../cron.js";
import { h, show } from "../dom.js";
import { moment } from "../format.js";
import { icon } from "../icons.js";
import { options } from "../parts.js";
import { batchFields } from "./batch.js";
import { withoutNulls } from "./controls.js";
import { field, input, openForm, pair, reason } from "./fields.js";

const TYPING_MILLISECONDS = 200;
const NUM_PREVIEWED = 3;

export function newScheduleButton(look = "") {
  const onclick = () => openScheduleForm(null, ({ id }) => (location.hash = `#/schedules/${id}`));
  return h(
    "button",
    { class: `button ${look}`, "data-needs": "admin", onclick },
    icon("clock"),
    "New schedule",
  );
}

export function openScheduleForm(schedule, onSaved) {
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const {
    name,
    batch = {},
    cron = "0 2 * * *",
    timezone = ownZone,
    stop_at,
    quiet_seconds = 60,
  } = schedule ?? {};
  const quiet = input("quiet_seconds", quiet_seconds, {
    type: "number",
    min: 0,
    max: 86_400,
    step: "any",
    required: true,
  });
  const { main, more, read } = batchFields(
    batch,
    field(
      "Quiet time, in seconds",
      quiet,
      "A file that changed more recently is left for the next run",
    ),
  );
  const fields = [
    field(
      "Name",
      input("name", name, {
        required: true,
        maxlength: 200,
        dir: "auto",
        placeholder: "Nightly calls",
      }),
    ),
    main,
    timeFields(cron, timezone, stop_at),
    more,
  ];
  const [title, verb] = schedule
    ? ["Change the schedule", "Save"]
    : ["New schedule", "Create the schedule"];
  const readAll = (controls) => ({
    name: controls.name.value,
    cron: controls.cron.value,
    timezone: controls.timezone.value,
    stop_at: controls.stop_at.value || null,
    quiet_seconds: Number(quiet.value),
    batch: read(controls),
  });
  const form = openForm(title, verb, fields, async (controls, post) => {
    const body = readAll(controls);
    const url = address(`schedules/${schedule?.id}`, { check: true });
    onSaved(
      await (schedule
        ? request("PATCH", url, { body: changes(opened, body) })
        : post("schedules", withoutNulls(body), { check: true })),
    );
  });
  const opened = readAll(form.elements);
}

/** Only these are sent, so that what someone else has saved meanwhile stands. */
function changes(before, after) {
  const isNested = (value) => value?.constructor === Object;
  return Object.fromEntries(
    Object.entries(after)
      .filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]))
      .map(([name, value]) => [name, isNested(value) ? changes(before[name], value) : value]),
  );
}

function timeFields(expression, timezone, stopAt) {
  const plain = parse(expression);
  const repeat = h(
    "select",
    { name: "repeat" },
    options([...REPEATS, ["cron", "By a cron expression"]], plain?.days ?? "cron"),
  );
  const time = input("time", plain?.time ?? "02:00", { type: "time" });
  const cron = input("cron", expression, { required: true });
  const zone = input("timezone", timezone, { required: true, list: "zones" });
  const [timeField, cronField] = [
    field("At", time),
    field("Cron expression", cron, "Minute, hour, day, month, weekday"),
  ];
  const preview = h("p", { class: "preview", role: "status", "aria-label": "Next runs" });
  let timer;

  async function foresee() {
    const [asked, own] = [{ cron: cron.value.trim() || " ", timezone: zone.value || " " }, timer];
    const text = await get("timetable", asked).then(
      ({ next_runs }) => [
        "Next: ",
        next_runs
          .slice(0, NUM_PREVIEWED)
          .map((run) => moment(run, zone.value.trim().replaceAll(" ", "_")))
          .join("; "),
      ],
      (error) => h("span", { class: "cause bad" }, reason(error)),
    );
    if (own === timer) show(preview, text);
  }

  function oninput() {
    const isCron = repeat.value === "cron";
    [timeField.hidden, cronField.hidden, time.required] = [isCron, !isCron, !isCron];
    if (!isCron && time.value) cron.value = compose(repeat.value, time.value);
    clearTimeout(timer);
    timer = setTimeout(foresee, TYPING_MILLISECONDS);
  }

  oninput();
  return h(
    "div",
    { class: "fields times", oninput },
    pair(field("Runs", repeat), timeField, cronField),
    pair(
      field("Time zone", zone),
      field(
        "Stop at",
        input("stop_at", stopAt, { type: "time" }),
        "Optional. The next run carries on.",
      ),
    ),
    h(
      "datalist",
      { id: "zones" },
      Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })),
    ),
    preview,
  );
}
