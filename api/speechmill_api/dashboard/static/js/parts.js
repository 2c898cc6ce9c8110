// The small pieces that several pages are made of.

import { h } from "./dom.js";
import { moment, relative, sentence } from "./format.js";
import { icon } from "./icons.js";
import { STATES } from "./words.js";

/** A user's text, whose direction must not spill into what stands beside it. */
export const named = (text) => h("bdi", null, text);

export function badge(state) {
  const [label, tone] = STATES[state] ?? [state, "plain"];
  return h("span", { class: `badge ${tone}` }, label);
}

export function when(time) {
  return h("time", { datetime: time, title: moment(time) }, relative(time));
}

export function dotted(...items) {
  return items.filter(Boolean).flatMap((item, place) => (place ? [" · ", item] : [item]));
}

export function heading({ trail = [], title, state, detail, actions = [] }) {
  const links = trail.filter(Boolean).map(([text, href]) => h("a", { href }, named(text)));
  return h(
    "header",
    { class: "heading", "data-key": "heading" },
    h(
      "div",
      null,
      links.length > 0 && h("nav", { class: "trail", "aria-label": "Above this page" }, links),
      h("div", { class: "title" }, h("h1", null, named(title)), state),
      detail && h("p", { class: "muted", "data-key": "detail" }, detail),
    ),
    h("div", { class: "actions" }, actions),
  );
}

export function card(title, extra, ...body) {
  return h(
    "section",
    { class: "card", "aria-label": title, "data-key": title },
    h("header", null, h("h2", null, title), extra),
    body,
  );
}

export function empty(picture, title, text, ...actions) {
  return h(
    "div",
    { class: "empty", "data-key": "empty" },
    icon(picture),
    h("h3", null, title),
    text && h("p", null, text),
    actions.length > 0 && h("div", { class: "actions" }, actions),
  );
}

export function notice(tone, problem, ...more) {
  if (!problem) return null;
  return h(
    "div",
    { class: `notice ${tone}`, "data-key": `notice ${tone}` },
    icon("alert"),
    h("p", null, sentence(problem.message)),
    more,
  );
}

/** `shares` are [tone, fraction], from the left. */
export function bar(label, shares) {
  const percent = Math.floor(100 * shares.reduce((sum, [, share]) => sum + share, 0) + 1e-6);
  const parts = shares.map(([tone, share]) =>
    h("i", { class: tone, style: `width:${100 * share}%` }),
  );
  return h(
    "div",
    { class: "bar", role: "progressbar", "aria-label": label, "aria-valuenow": percent },
    parts,
  );
}

export function facts(rows) {
  const given = rows.filter((row) => row?.[1]);
  return h(
    "dl",
    { class: "facts" },
    given.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))),
  );
}

export function download(label, href, name) {
  return h("a", { class: "button small", href, download: name }, icon("download"), label);
}

/** `choices` are [value, label]. */
export function options(choices, chosen) {
  return choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
}

/** `choices` are [value, label]. */
export function toggles(label, choices, chosen, choose) {
  const button = ([value, text]) =>
    h(
      "button",
      { "data-key": value, "aria-pressed": String(value === chosen), onclick: () => choose(value) },
      text,
    );
  return h("div", { class: "toggles", role: "group", "aria-label": label }, choices.map(button));
}
