/** One palette for every status, each with a shape of its own. */

import { h } from "../core/dom.js";
import { t, word } from "../core/i18n.js";
import english from "../locales/en.js";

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

/** One that waits for a person has ended, unlike one at a breakpoint. @param {import("../core/api.js").Row} row a span or a run */
export const isOpen = ({ status, end, ended_at: endedAt }) =>
  status === "running" || (status === "waiting" && (end ?? endedAt ?? null) === null);

/** @param {string} status @param {string} [label] */
export function badge(status, label = word("status", status)) {
  const kind = tone(status);
  const title = status === "unanswered" ? t("run.unanswered") : null;
  return h(
    `span.badge.${kind}`,
    { title },
    h("span", { "aria-hidden": true }, SHAPES[kind]),
    label,
  );
}

/**
 * Where the source reports no success, we say only what we know.
 * @param {import("../core/api.js").Row} row
 */
export function scheduleBadge({ status: state, confirmed, stop_reason }) {
  // A job that will never run again must not look healthy.
  if (state === "executed" && stop_reason !== null) return badge("stopped");
  if (confirmed || state === "pending") return badge(state);
  return state === "retrying"
    ? badge(state, t("schedules.retriedQuietly"))
    : badge("unknown", t("schedules.noErrorSince"));
}

/** The shape alone, where there is no room for the word. @param {string} status */
export function mark(status) {
  const label = word("status", status);
  const kind = tone(status);
  return h(`span.mark.${kind}`, { role: "img", "aria-label": label, title: label }, SHAPES[kind]);
}

const CAUSES = new Map(
  /** @type {[import("../core/i18n.js").Key, string][]} */ (Object.entries(english))
    .filter(([key]) => key.startsWith("cause."))
    .map(([key, text]) => [text, key]),
);

/** A cause, translated if it is one of the collector's own. @param {string | null} text */
export function cause(text) {
  const key = CAUSES.get(text ?? "");
  return key ? t(key) : (text ?? "");
}
