/** A foldable JSON value. Children, long text and images are only made when they are asked for. */

import { stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { button, copyButton } from "./controls.js";

const SHORT_TEXT = 400;
const CHILDREN_AT_ONCE = 50;
const OPEN_AT_FIRST = { depth: 3, rows: 80 };
const IMAGE = /^data:image\/(png|jpeg|gif|webp|avif);base64,/;

/** What the user has opened or closed in the trees of one selection. */
export class Folds {
  /** @type {Map<string, number>} How many children show at each path; for text, 1 means all. */
  chosen = new Map();

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.redraw = redraw;
  }

  /** @param {string} path @param {number} shown */
  set(path, shown) {
    return () => {
      this.chosen.set(path, shown);
      this.redraw();
    };
  }
}

/** @param {unknown} value @param {Folds} folds @param {string} name unique among these folds */
export function jsonTree(value, folds, name) {
  const budget = { rows: OPEN_AT_FIRST.rows };
  const isFilled = isContainer(value) && Object.keys(value).length > 0;
  const content = isFilled
    ? children(value, name, 0, folds.chosen.get(name) ?? CHILDREN_AT_ONCE, folds, budget)
    : h("div.json-row", null, leaf(value, name, folds));
  return h("div.json", null, content);
}

/** Text that is cut until asked for, or an image that is decoded only then.
 * @param {string} text @param {string} path @param {Folds} folds */
export function longText(text, path, folds, longest = SHORT_TEXT) {
  const isShown = folds.chosen.get(path) === 1;
  if (IMAGE.test(text)) {
    const size = Math.ceil((text.length * 0.75) / 1024);
    return isShown
      ? h("img", { src: text, alt: t("json.image") })
      : button(t("json.showImage", { size }), folds.set(path, 1));
  }
  if (isShown || text.length <= longest) return text;
  const start = text.slice(0, longest).toWellFormed();
  return [`${start}… `, button(t("json.showAll", { n: text.length }), folds.set(path, 1))];
}

/** @param {unknown} value @returns {value is object} */
function isContainer(value) {
  return typeof value === "object" && value !== null;
}

/**
 * @param {object} value @param {string} path @param {number} depth @param {number} shown
 * @param {Folds} folds @param {{rows: number}} budget
 * @returns {HTMLElement[]}
 */
function children(value, path, depth, shown, folds, budget) {
  const entries = Object.entries(value);
  budget.rows -= Math.min(entries.length, shown);
  const rows = entries
    .slice(0, shown)
    .map(([key, item], place) => node(key, item, `${path}/${place}`, depth + 1, folds, budget));
  if (entries.length > shown) {
    const label = t("json.more", { n: entries.length - shown });
    rows.push(h("div.json-row", null, button(label, folds.set(path, shown * 3))));
  }
  return rows;
}

/**
 * @param {string} key @param {unknown} value @param {string} path @param {number} depth
 * @param {Folds} folds @param {{rows: number}} budget
 */
function node(key, value, path, depth, folds, budget) {
  const copy = copyButton(() => (typeof value === "string" ? value : stringify(value, 2)));
  const label = h("span.json-key", null, key);
  const size = isContainer(value) ? Object.keys(value).length : 0;
  if (!isContainer(value) || size === 0) {
    return h("div.json-row", { key: path }, label, leaf(value, path, folds), copy);
  }
  const opensItself = depth < OPEN_AT_FIRST.depth && size <= budget.rows;
  const shown = folds.chosen.get(path) ?? (opensItself ? CHILDREN_AT_ONCE : 0);
  const onclick = folds.set(path, shown ? 0 : CHILDREN_AT_ONCE);
  const summary = h("span.dim", null, Array.isArray(value) ? `[${size}]` : `{${size}}`);
  const fold = h("button.json-fold", { "aria-expanded": shown > 0, onclick }, label, summary);
  return h(
    "div.json-branch",
    { key: path },
    h("div.json-row", null, fold, copy),
    shown > 0 && h("div.json-children", null, children(value, path, depth, shown, folds, budget)),
  );
}

/** @param {unknown} value @param {string} path @param {Folds} folds */
function leaf(value, path, folds) {
  if (typeof value !== "string") return h("span.json-literal", null, stringify(value));
  return h("span.json-string", null, longText(value, path, folds));
}
