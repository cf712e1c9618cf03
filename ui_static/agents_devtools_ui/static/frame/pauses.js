/** The pauses of `--break`, and the signs of them outside their own view. */

import { h } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { href } from "../core/route.js";

/**
 * @typedef {object} Listed A pause, as the status lists it.
 * @property {string} id
 * @property {number} version Rises with each change of its state.
 * @property {"call" | "tool"} kind
 * @property {string} name
 * @property {number | null} number
 * @property {string | null} spanId
 * @property {string | null} runId
 */

const TITLE = document.title;
let seen = "[]";

export const pauses = () => (feed.connection === "connected" && feed.status?.pauses) || [];

/** Whether any has begun, changed or ended since this was last asked. */
export function havePausesChanged() {
  const earlier = seen;
  seen = JSON.stringify(pauses());
  return seen !== earlier;
}

/** A hidden tab gets no animation frames, so call this as soon as the status comes. */
export function markTitle() {
  document.title = pauses().length ? `⏸ ${t("tab.paused")} · ${TITLE}` : TITLE;
}

/** @param {Listed} pause */
export const placeOf = ({ kind, name, number }) =>
  kind === "tool" ? t("paused.tool", { name }) : t("paused.call", { n: number ?? "?", name });

/** @param {Listed} pause */
export const hrefOfPause = ({ id }) => href({ tab: "paused", pause: id });

export const pauseCount = () =>
  pauses().length > 0 && h("span.problem-count.waiting", null, pauses().length);

/** The text and the link of the banner. */
export function pauseNotice() {
  const all = pauses();
  return [
    t("paused.banner", { n: all.length, place: placeOf(all[0]) }),
    h("a", { href: hrefOfPause(all[0]) }, t("paused.open")),
  ];
}

/** A link to the pause at one of these spans, if any. @param {string[]} spanIds */
export function pauseLink(spanIds) {
  const pause = pauses().find((one) => spanIds.includes(one.spanId ?? ""));
  return pause && h("a", { href: hrefOfPause(pause) }, t("paused.open"));
}
