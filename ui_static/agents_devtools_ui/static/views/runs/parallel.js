/** Conversations that ran side by side beneath one span, with no span of their own. */

import { t } from "../../core/i18n.js";
import { isOpen } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */

// As for the critical path, clocks may differ by this much.
const OVERLAP_MS = 1;

/**
 * Those that overlap another.
 * @template {Row} T @param {T[]} siblings in the order of their starts
 * @param {(one: T) => number} [endOf]
 */
export function overlapping(siblings, endOf = (one) => one.end ?? Infinity) {
  /** @type {Set<T>} */
  const found = new Set();
  /** @type {T | undefined} */
  let longest;
  for (const one of siblings) {
    if (longest && one.start + OVERLAP_MS < endOf(longest)) found.add(longest).add(one);
    if (!longest || endOf(one) > endOf(longest)) longest = one;
  }
  return found;
}

/** The spans beneath which conversations may be mixed up. @param {Row[]} tree */
export const mixedParents = (tree) =>
  tree.filter(
    ({ children }) =>
      children.length > 2 &&
      overlapping(children.filter((/** @type {Row} */ one) => one.kind === "llm")).size > 0,
  );

/**
 * For each call and tool of such a conversation, a row that stands for the conversation.
 * @param {Row[]} tree @param {Map<number, Row>} links the rows of `run_links`, by seq
 */
export function conversationsIn(tree, links) {
  /** @type {Map<Row, Row>} */
  const found = new Map();
  for (const parent of links.size > 0 ? mixedParents(tree) : []) {
    const parallel = [...overlapping(linked(parent.children, links))];
    const long = parallel.filter((one) => one.members.length > 1).length;
    // Outside a tool, a single long one is the agent's own, with side calls.
    if (long < (parent.kind === "tool" ? 1 : 2)) continue;
    for (const [n, one] of parallel.entries()) {
      one.name = t("chat.conversation", { n: n + 1 });
      for (const member of one.members) found.set(member, one);
    }
  }
  return found;
}

/** @param {Row[]} siblings @param {Map<number, Row>} links */
function linked(siblings, links) {
  /** @type {Map<number, Row>} */
  const bySeq = new Map();
  for (const span of siblings) {
    const link = links.get(span.seq);
    const earlier = bySeq.get(link?.previous_seq);
    if (!link || (!earlier && span.kind !== "llm")) continue;
    const { seq, start } = span;
    const one = earlier ?? {
      seq,
      start,
      end: start,
      task: link.task,
      isInferred: true,
      members: [],
    };
    one.members.push(span);
    one.end = Math.max(one.end, span.end ?? Infinity);
    bySeq.set(seq, one);
  }
  const all = [...new Set(bySeq.values())];
  for (const one of all) one.status = (one.members.find(isOpen) ?? one.members.at(-1)).status;
  return all;
}
