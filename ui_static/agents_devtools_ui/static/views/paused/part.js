/** One thing that is edited, marked and reset as a whole, such as a message or the settings. */

import { t } from "../../core/i18n.js";
import { isObject, parse, withItem, write } from "./exact-json.js";

// The data of an image or a file, which would fill a text area.
const ENCODED = /"(?:data:[\w/+.-]+;base64,)?[\w+/=-]{2000}[\w+/=-]*"/g;
let made = 0;

export class Part {
  /** Rises when its fields must be made anew, since a refresh never changes what they hold. */
  revision = 0;
  key = ++made;
  isEdited = false;
  /** @type {string | null} The text, while it is edited as JSON. */
  json = null;
  /** Why that text cannot be used. */
  problem = "";
  /** @type {Map<string, string>} */
  #leftOut = new Map();
  /** @type {string | undefined} */
  #written;

  /** `undefined` is a part that the request lacks. @param {any} original @param {any} value */
  constructor(original, value) {
    this.original = original;
    this.set(value);
  }

  /** @param {any} value */
  set(value) {
    this.isEdited = value !== this.original && write(value) !== this.#originalText();
    /** @type {any} */
    this.value = value;
  }

  #originalText() {
    this.#written ??= write(this.original);
    return this.#written;
  }

  /** @param {(string | number)[]} path @param {string} old @param {string} typed */
  setText(path, old, typed) {
    this.set(withItem(this.value, path, withLineEnds(old, typed)));
  }

  showJson() {
    this.#leftOut.clear();
    this.json = write(this.value, 2).replace(ENCODED, (data) => {
      const size = Math.ceil((data.length * 0.75) / 1024);
      const mark = `"…(#${this.#leftOut.size + 1}, ${size} KB)"`;
      this.#leftOut.set(mark, data);
      return mark;
    });
  }

  /** @param {string} text */
  setJson(text) {
    this.json = text;
    try {
      JSON.parse(text);
      const value = parse(
        text.replace(/"…\(#\d+, \d+ KB\)"/g, (one) => this.#leftOut.get(one) ?? one),
      );
      this.problem = isObject(this.original) && !isObject(value) ? t("paused.needsObject") : "";
      if (!this.problem) this.set(value);
    } catch (error) {
      this.problem = t("paused.badJson", { cause: /** @type {Error} */ (error).message });
    }
  }

  remove() {
    [this.json, this.problem] = [null, ""];
    this.set(undefined);
  }

  reset() {
    this.set(this.original);
    this.problem = "";
    this.revision += 1;
    if (this.json !== null && this.value !== undefined) this.showJson();
  }
}

/** A text area turns each "\r\n" into "\n". This puts back those outside the change.
 * @param {string} old @param {string} typed */
function withLineEnds(old, typed) {
  if (!old.includes("\r")) return typed;
  const units = old.match(/\r\n|./gs) ?? [];
  const isSame = (/** @type {string} */ unit, /** @type {string} */ character) =>
    (unit[0] === "\r" ? "\n" : unit) === character;
  const most = Math.min(units.length, typed.length);
  let [start, end] = [0, 0];
  while (start < most && isSame(units[start], typed[start])) start++;
  while (start + end < most && isSame(units[units.length - 1 - end], typed[typed.length - 1 - end]))
    end++;
  return (
    units.slice(0, start).join("") +
    typed.slice(start, typed.length - end) +
    units.slice(units.length - end).join("")
  );
}
