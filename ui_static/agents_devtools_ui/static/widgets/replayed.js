/** How a span says that a recording answered it. */

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";

/** @typedef {import("../core/api.js").Row} Row */

export const REPLAYED_SIGN = "↺";

/** @param {Row} span */
export const replayedNote = ({ kind }) => t(kind === "tool" ? "rerun.served" : "rerun.answered");

/** @param {Row} span */
export function replayedMark(span) {
  const title = replayedNote(span);
  return h("span.replayed-sign", { title, role: "img", "aria-label": title }, REPLAYED_SIGN);
}
