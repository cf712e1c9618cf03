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
const isTime = (time) => time != null && Math.floor(millis(time) / 86_400_000) !== 10_957;

/** The local time of day. @param {string | number | null} time */
export function clock(time, withMillis = true) {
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
  return isTime(time) ? `${day(time)} ${clock(time)}` : UNKNOWN;
}

/** @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms == null) return UNKNOWN;
  if (ms < 9.95) return `${Number(ms.toFixed(ms < 1 ? 2 : 1))} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return hours < 48
    ? `${hours} h ${minutes % 60} min`
    : `${Math.floor(hours / 24)} d ${hours % 24} h`;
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
