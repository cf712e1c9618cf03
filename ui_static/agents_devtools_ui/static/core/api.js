/** Ask the collector. */

import { numberParam, param } from "./route.js";

/** @typedef {Record<string, any>} Row */

/** An answer of the collector's that says what was wrong. */
export class HttpError extends Error {
  status = 0;
}

/**
 * Integers beyond 2**53 become BigInt, from their own digits.
 * @param {string} text
 */
function parse(text) {
  if (!/[:,[-]\s*\d{16}|^\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_key, value, context) =>
    typeof value === "number" &&
    !Number.isSafeInteger(value) &&
    /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(/** @type {string} */ (context?.source))
      : value;
  return JSON.parse(text, exact);
}

/** A number with more digits than a double has keeps them, for `asText`. @param {string} text */
export function parseExactly(text) {
  const digits = (/** @type {string} */ number) =>
    number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_key, value, { source = "" } = {}) =>
    typeof value === "number" &&
    source.length > 15 &&
    (digits(source) !== digits(String(value)) || value >= 1e21)
      ? /** @type {any} */ (JSON).rawJSON(source)
      : value;
  return JSON.parse(text, exact);
}

/** @param {unknown} value @param {number} [indent] @returns {string} */
export function stringify(value, indent) {
  /** @type {(key: string, item: unknown) => unknown} */
  const exact = (_key, item) =>
    typeof item === "bigint" ? /** @type {any} */ (JSON).rawJSON(String(item)) : item;
  try {
    return JSON.stringify(value, null, indent) ?? "null"; // several times as fast
  } catch {
    return JSON.stringify(value, exact, indent);
  }
}

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : stringify(value));

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options, parsed = parse) {
  const reply = await fetch(path, options);
  const text = await reply.text();
  if (reply.ok) return text ? parsed(text) : null;
  const error = new HttpError(text.startsWith("{") ? JSON.parse(text).error : reply.statusText);
  throw Object.assign(error, { status: reply.status });
}

/** Which data the page shows: the dataset, the moment, what is cleared, and the instance. */
export function scope() {
  const whole = (/** @type {string} */ name) => {
    const value = numberParam(name);
    return value === null ? null : Math.min(Math.floor(value), 2 ** 52);
  };
  return {
    dataset: param("file"),
    at: whole("at"),
    after: whole("after"),
    instance: param("instance"),
  };
}

/**
 * The rows of one of the collector's named queries, in the page's scope.
 * @param {string} name @param {Row} [parameters]
 * @returns {Promise<Row[]>}
 */
export function read(name, parameters) {
  const body = JSON.stringify({ ...scope(), ...parameters });
  return request(`api/read/${name}`, { method: "POST", body });
}
