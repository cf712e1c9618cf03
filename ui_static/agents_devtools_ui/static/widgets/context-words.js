/** How the Context view and the inspector name a part of a call, and a miss of the cache. */

import { h } from "../core/dom.js";
import { dollars } from "../core/format.js";
import { t, word } from "../core/i18n.js";

/** @typedef {import("../core/api.js").Row} Row */

/** @param {string} kind @param {string | null} name */
export const partName = (kind, name) => [word("part", kind), name].filter(Boolean).join(": ");

/** What selects a call, and one of its parts unless `position` is 0. @param {number} seq @param {number} position */
export const placeOf = (seq, position) => ({
  sel: `span:${seq}`,
  part: position ? `${seq}.${position}` : null,
});

/** An estimate, without digits that it cannot have. @param {number} tokens */
export const roughly = (tokens) => Number(Math.round(tokens).toPrecision(3));

/** @param {string} before @param {string} after */
export const exchanged = (before, after) =>
  h("span.exchanged", null, h("del", null, before || "∅"), " → ", h("ins", null, after || "∅"));

/** @type {Record<string, string>} */
const TAGS = { same: "span", gone: "del", new: "ins" };

/** @param {string[][]} words stretches that are the same, gone or new */
export const markedWords = (words) => words.map(([side, text]) => h(TAGS[side], null, text));

/** @param {Row} miss */
export const missReason = (miss) =>
  word("miss", `${miss.reason}.${miss.cause}`, word("miss", miss.reason));

/** @param {Row} miss */
export function missText(miss) {
  const cost = miss.wasted_usd === null ? "" : ` (${dollars(miss.wasted_usd)})`;
  return t("miss.text", { n: miss.missed_tokens, cost, reason: missReason(miss) });
}
