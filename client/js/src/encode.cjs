// Turn any value into JSON in bounded time. What JSON cannot hold costs only that value.

const CUT = "…(truncated)";

const ITEMS = 10_000;
const DEPTH = 32;
const CHARACTERS = 1_000_000;
// Kept even after one large value has spent the budget: short texts, and a payload's own fields.
const SHORT_TEXT = 100;
const FIRST_FIELDS = 100;
// Two levels of these stay within the budget.
const SIMPLE_FIELDS = 20;
const SIMPLE_TEXT = 2_000;

/** @typedef {{items: number, characters: number, parents: object[]}} Walk */

/** @param {object} event */
function encode(event) {
  try {
    const json = isSimple(event, 1) && JSON.stringify(event);
    if (json && !json.includes("\\ud")) return json; // which half a surrogate pair would show as
  } catch {}
  return field({ event }, "event", { items: ITEMS, characters: CHARACTERS, parents: [] });
}

/**
 * Whether this is small and plain, as nearly all of the SDK's events are.
 * @param {any} value
 * @param {number} levels How many more objects may be nested in it.
 */
function isSimple(value, levels) {
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  let fields = 0;
  for (const key in value) {
    const item = value[key];
    const fits =
      typeof item === "string"
        ? item.length < SIMPLE_TEXT
        : item == null ||
          typeof item === "boolean" ||
          Number.isFinite(item) ||
          (levels > 0 && isSimple(item, levels - 1));
    if (!fits || ++fields > SIMPLE_FIELDS) return false;
  }
  return true;
}

/**
 * @param {any} holder
 * @param {string | number} key
 * @param {Walk} walk
 * @returns {string | undefined} Undefined for what `JSON.stringify` leaves out.
 */
function field(holder, key, walk) {
  const depth = walk.parents.length;
  try {
    let value = holder[key];
    // A class may rely on toJSON to keep its secrets out of logs.
    if (typeof value?.toJSON === "function") value = value.toJSON();
    switch (typeof value) {
      case "string":
        return text(value, walk);
      case "number":
        return Number.isFinite(value) ? `${value}` : `"${value}"`;
      case "bigint":
      case "boolean":
        return `${value}`;
      case "object":
        return value ? container(value, walk) : "null";
    }
  } catch {
    walk.parents.length = depth;
    return '"<unreadable>"';
  }
}

/** @param {string} value @param {Walk} walk */
function text(value, walk) {
  const room = Math.max(walk.characters, SHORT_TEXT);
  const kept = value.length > room ? value.slice(0, room) + CUT : value;
  walk.characters -= kept.length;
  return JSON.stringify(kept.toWellFormed());
}

/** @param {object} value @param {Walk} walk */
function container(value, walk) {
  const depth = walk.parents.length;
  if (walk.parents.includes(value)) return '"<cycle>"';
  if (depth > DEPTH) return `"${CUT}"`;
  if (ArrayBuffer.isView(value)) return `"<${value.byteLength} bytes>"`;
  const plain = asPlain(value);
  const keys = Array.isArray(plain) ? undefined : Object.keys(plain);
  const { length } = keys ?? /** @type {unknown[]} */ (plain);
  const parts = [];
  walk.parents.push(value);
  for (let place = 0; place < length; place++) {
    if (walk.items-- <= 0 && (depth > 1 || place >= FIRST_FIELDS)) {
      parts.push(keys ? `"…":"${length - place} more keys"` : `"${CUT}"`);
      break;
    }
    const json = field(plain, keys ? keys[place] : place, walk);
    if (!keys) parts.push(json ?? "null");
    else if (json) parts.push(`${text(keys[place], walk)}:${json}`);
  }
  walk.parents.pop();
  return keys ? `{${parts.join()}}` : `[${parts.join()}]`;
}

/**
 * `JSON.stringify` would make `{}` of these.
 * @param {object} value
 * @returns {object}
 */
function asPlain(value) {
  if (value instanceof Error) {
    return { ...value, name: value.name, message: value.message, stack: value.stack };
  }
  if (!(value instanceof Map || value instanceof Set)) return value;
  const items = [];
  for (const item of value) if (items.push(item) > ITEMS) break;
  return items;
}

module.exports = { CUT, encode };
