// Numbers, times and names as people read them.

const LOCALE = navigator.languages.find((tag) => /^en(-[A-Z]{2})?$/.test(tag)) ?? "en-GB";
const NUMBERS = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 1 });
const RELATIVE = new Intl.RelativeTimeFormat(LOCALE);
const LANGUAGES = new Intl.DisplayNames(LOCALE, { type: "language" });
const TITLE_CHARACTERS = 60; // at which the API cuts the first words of a text
const RIGHT_TO_LEFT = /[\p{Script=Arabic}\p{Script=Hebrew}]/gu;

export const number = (value) => NUMBERS.format(value);
export const plural = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;
/** Of a code, or of candidates such as "de,en". */
export const languageName = (codes) =>
  codes
    .split(",")
    .map((code) => LANGUAGES.of(code))
    .join(" or ");
export const percent = (share) => `${Math.round(share * 100)}%`;
export const speed = (ratio) => `${number(ratio < 10 ? ratio : Math.round(ratio))}×`;

/** The API's messages are clauses. One that begins with a path or a file's name keeps its case. */
export function sentence(text) {
  const begun = /^[a-z]+[ ,]/.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
  return /[.!?]$/.test(begun) ? begun : `${begun}.`;
}

export function length(seconds) {
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 6000 || minutes % 60 === 0) return `${number(Math.round(minutes / 60))} h`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A place in a recording. */
export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const two = (value) => String(value).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export function date(time, options) {
  return new Date(time).toLocaleString(LOCALE, { hourCycle: "h23", ...options });
}

export const HOUR = { hour: "2-digit", minute: "2-digit" };
export const DAY = { day: "numeric", month: "short" };

export function moment(time, timeZone) {
  const year = new Date(time).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  try {
    return date(time, { weekday: "short", ...DAY, year, ...HOUR, timeZone });
  } catch {
    return date(time, { weekday: "short", ...DAY, ...HOUR, timeZoneName: "short" }); // a newer zone
  }
}

export function relative(time) {
  const minutes = (new Date(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  if (Math.abs(minutes) < 59.5) return RELATIVE.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return RELATIVE.format(Math.round(minutes / 60), "hour");
  return RELATIVE.format(Math.round(minutes / 1440), "day");
}

/** Whether the source is where the file is, and not only what an upload or a text is called. */
export const isPlace = (source) => !/^(upload|text):/.test(source);

export function fileName(source) {
  if (source.startsWith("text:")) {
    const title = source.slice("text:".length);
    return [...title].length === TITLE_CHARACTERS ? `${title}…` : title || "Text";
  }
  const path = /^https?:/.test(source) ? source.split("?")[0] : source.replace(/^upload:/, "");
  return path.replace(/\/+$/, "").split("/").pop() || source;
}

/** By most of the letters: dir="auto" goes by the first, which may be a foreign name. */
export function direction(text) {
  const count = text.match(RIGHT_TO_LEFT)?.length;
  return count && count * 2 > (text.match(/\p{L}/gu)?.length ?? 0) ? "rtl" : "ltr";
}
