/** JSON that is written back as it was read: `1.0` stays `1.0`, and keys keep their order. */

// JavaScript sorts keys that are whole numbers, so each gets a noncharacter in front meanwhile.
const NUMBER_KEY = /([{,]\s*")(?=\d+"\s*:)/g;
const MARKED_KEY = /([{,]\s*")\ufdd1(?=\d+":)/g;
const RAW = /** @type {any} */ (JSON);

/** Throws a SyntaxError. @param {string} text @returns {any} */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_key, value, { source } = {}) =>
    typeof value === "number" && source !== String(value) ? RAW.rawJSON(source) : value;
  const marked = text.replace(NUMBER_KEY, "$1\ufdd1");
  if (marked !== text) JSON.parse(text); // so that an error names the right position
  return JSON.parse(marked, exact);
}

/** @param {unknown} value @param {number} [indent] */
export function write(value, indent) {
  const text = JSON.stringify(value, null, indent) ?? "";
  return text.includes("\ufdd1") ? text.replace(MARKED_KEY, "$1") : text;
}

/** @param {string} key */
export const keyName = (key) => key.replace("\ufdd1", "");

/** @param {unknown} value @returns {value is Record<string, any>} */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !RAW.isRawJSON(value);

/** A copy with `item` at `path`. @param {any} value @param {(string | number)[]} path @param {unknown} item @returns {any} */
export function withItem(value, [step, ...rest], item) {
  if (step === undefined) return item;
  const inner = withItem(value[step], rest, item);
  return Array.isArray(value) ? value.with(Number(step), inner) : { ...value, [step]: inner };
}
