/** Figures and times as people read them. What is unknown shows as a dash, never as zero. */

import { language } from "./i18n.js";

export const UNKNOWN = "–";

const numbers = new Intl.NumberFormat(language);
const pad = (/** @type {number} */ value, width = 2) => String(value).padStart(width, "0");

/** @param {number | null | undefined} value */
export function count(value) {
  return value == null ? UNKNOWN : numbers.format(value);
}

/** Epoch milliseconds of a timestamp from SQL, which is in UTC. @param {string | number} time */
export function millis(time) {
  if (typeof time === "number") return time;
  const [whole, fraction = "0"] = time.split(".");
  return Date.parse(`${whole.replace(" ", "T")}Z`) + Number(`0.${fraction}`) * 1000;
}

/** Events of a file without times are kept in order on 2000-01-01. @param {string | number | null} time @returns {time is string | number} */
export const isTime = (time) => time != null && Math.floor(millis(time) / 86_400_000) !== 10_957;

const dayInYear = new Intl.DateTimeFormat(language, { month: "short", day: "numeric" });

/** @param {string | number | null} time */
const isOfAnotherDay = (time) => isTime(time) && day(time) !== day(Date.now());

/** The local time, with its date unless that is today's. @param {string | number | null} time */
export function clock(time, withMillis = true) {
  if (!isTime(time) || !isOfAnotherDay(time)) return timeOfDay(time, withMillis);
  const isThisYear = day(time).startsWith(String(new Date().getFullYear()));
  return `${isThisYear ? dayInYear.format(millis(time)) : day(time)} ${timeOfDay(time, withMillis)}`;
}

/** @param {string | number | null} time */
export function timeOfDay(time, withMillis = true) {
  if (!isTime(time)) return UNKNOWN;
  const date = new Date(millis(time) + 0.0005);
  const seconds = `${pad(date.getHours())}:${pad(date.getMinutes())}:${pad(date.getSeconds())}`;
  return withMillis ? `${seconds}.${pad(date.getMilliseconds(), 3)}` : seconds;
}

/** @param {string | number} time */
export function day(time) {
  const date = new Date(millis(time));
  return `${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())}`;
}

/** @param {string | number | null} time */
export function dateTime(time) {
  return isTime(time) ? `${day(time)} ${timeOfDay(time)}` : UNKNOWN;
}

/** @param {number} value @param {number} digits */
const rounded = (value, digits) => Math.round(value * 10 ** digits) / 10 ** digits;

/** @param {number} amount @param {number} per @param {string} large @param {string} small */
const twoUnits = (amount, per, large, small) =>
  `${Math.floor(amount / per)} ${large}${amount % per ? ` ${amount % per} ${small}` : ""}`;

/** As the commands and the rules write it. @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms == null) return UNKNOWN;
  if (ms < 999.5) return `${rounded(ms, Number(ms < 1) + Number(ms < 10))} ms`;
  if (ms < 59_950) return `${rounded(ms / 1000, ms < 10_000 ? 2 : 1)} s`;
  if (ms < 3_599_500) return twoUnits(Math.round(ms / 1000), 60, "min", "s");
  if (ms < 172_800_000) return twoUnits(Math.floor((ms + 500) / 60_000), 60, "h", "min");
  return twoUnits(Math.floor(ms / 3_600_000), 24, "d", "h");
}

/** @param {number | null | undefined} usd */
export function dollars(usd) {
  if (usd == null) return UNKNOWN;
  return `$${usd === 0 || usd >= 1 ? usd.toFixed(2) : usd.toFixed(Math.min(2 - Math.floor(Math.log10(usd)), 9))}`;
}

/** Cloudflare percent-encodes names. @param {string} instance */
export function instanceName(instance) {
  try {
    return decodeURIComponent(instance);
  } catch {
    return instance;
  }
}

/** The start of some JSON, without the ids and punctuation that would fill the line. */
export function asInARow(/** @type {string} */ json) {
  return json
    .replace(/^\{|\}$/g, "")
    .replace(/"(spanId|runId|parentId|follows)":("[^"]*"|null),(?=")/g, "")
    .replace(/(^|[{,])"(\w+)":/g, (_, before, key) => `${before === "," ? ", " : before}${key}: `);
}
