// The shallow, capped copy of an agent's state, in the form that the Python client sends too.

import { CUT, encode } from "./encode.cjs";

const KEYS = 50;
const CHARACTERS = 200;
const WHOLE_CHARACTERS = 8_000;

/** @param {any} state */
export function snapshot(state) {
  const brief = summary(state);
  if (brief !== "[object]" || typeof state === "string") return brief;
  const keys = Object.keys(state);
  const shallow = Object.fromEntries(keys.slice(0, KEYS).map((key) => [key, summary(state[key])]));
  if (keys.length > KEYS) shallow["…"] = `${keys.length - KEYS} more keys`;
  if ((encode(shallow)?.length ?? 0) <= WHOLE_CHARACTERS) return shallow;
  return { "[truncated]": true, keys: Object.keys(shallow).map(summary) };
}

/** @param {unknown} value */
function summary(value) {
  if (typeof value === "string" && value.length > CHARACTERS) {
    return value.slice(0, CHARACTERS) + CUT;
  }
  if (Array.isArray(value)) return `[array(${value.length})]`;
  if (value instanceof Map) return `[map(${value.size})]`;
  if (value instanceof Set) return `[set(${value.size})]`;
  return value && typeof value === "object" ? "[object]" : value;
}
