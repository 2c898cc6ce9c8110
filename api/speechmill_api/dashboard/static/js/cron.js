// The common cron expressions, as a choice and a time of day.

const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/** By the expression's weekday field. */
export const REPEATS = new Map([
  ["*", "Every day"],
  ["1-5", "Monday to Friday"],
  ...[1, 2, 3, 4, 5, 6, 0].map((day) => [String(day), `Every ${DAYS[day]}`]),
]);

/** Null for an expression that is not one of the choices. */
export function parse(cron) {
  const [, minute, hour, days] = /^(\d\d?) (\d\d?) \* \* (\S+)$/.exec(cron) ?? [];
  if (!REPEATS.has(days)) return null;
  return { days, time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` };
}

export function compose(days, time) {
  const [hour, minute] = time.split(":").map(Number);
  return `${minute} ${hour} * * ${days}`;
}

export function describe({ cron, timezone, stop_at }) {
  const plain = parse(cron);
  const other = cron === "0 * * * *" ? "Every hour" : `Cron ${cron}`;
  const when = plain ? `${REPEATS.get(plain.days)} at ${plain.time}` : other;
  return `${when}${stop_at ? `, until ${stop_at}` : ""} (${timezone.replaceAll("_", " ")})`;
}
