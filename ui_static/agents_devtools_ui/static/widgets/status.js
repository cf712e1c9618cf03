/** One palette for every status, each with a shape of its own. */

import { h } from "../core/dom.js";
import { word } from "../core/i18n.js";

/** @type {Record<string, string>} */
const TONES = {
  ok: "ok",
  completed: "ok",
  executed: "ok",
  error: "error",
  failed: "error",
  exhausted: "error",
  warn: "warn",
  warning: "warn",
  interrupted: "warn",
  retrying: "warn",
  lost: "warn",
  abnormal: "warn",
  running: "active",
  active: "active",
  open: "active",
  waiting: "waiting",
  pending: "waiting",
};

/** @type {Record<string, string>} */
export const SHAPES = { ok: "✓", error: "✕", warn: "▲", active: "●", waiting: "◷", quiet: "○" };

/** @param {string} status */
export function tone(status) {
  return Object.hasOwn(TONES, status) ? TONES[status] : "quiet";
}

/** @param {string} status @param {string} [label] */
export function badge(status, label = word("status", status)) {
  const kind = tone(status);
  return h(`span.badge.${kind}`, null, h("span", { "aria-hidden": true }, SHAPES[kind]), label);
}

/** The shape alone, where there is no room for the word. @param {string} status */
export function mark(status) {
  const label = word("status", status);
  const kind = tone(status);
  return h(`span.mark.${kind}`, { role: "img", "aria-label": label, title: label }, SHAPES[kind]);
}

/** A cause, translated if it is one of the collector's own. @param {string | null} text */
export function cause(text) {
  return text ? word("cause", text) : "";
}
