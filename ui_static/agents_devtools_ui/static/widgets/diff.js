/** An edit that was made at a breakpoint. */

import { h } from "../core/dom.js";

const MOST_LINES = 400;
/** @type {Record<string, string>} */
const TAGS = { "+": "ins", "-": "del", "@": "span.dim" };

/** @param {string} diff */
export function diffLines(diff) {
  const lines = diff.split("\n");
  const line = (/** @type {string} */ text) =>
    h(TAGS[text[0]] ?? "span", null, text.length > 4000 ? `${text.slice(0, 4000)}…` : text);
  return h(
    "pre.diff",
    { tabindex: 0 },
    lines.slice(0, MOST_LINES).map(line),
    lines.length > MOST_LINES && "…",
  );
}
