/** Which of a framework's own steps can be left out of the waterfall with nothing lost. */

import { isOpen } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */

// A step's own time is notable from this share of the work around it, or from this length.
const NOTABLE_SHARE = 0.1;
const NOTABLE_MS = 1000;
const NEVER_NOTABLE_MS = 10;
const AGENT_NODES = ["model", "tools"];
const HOOK = /\.(before|after)_(agent|model)$/;

/** Give each span `canFold`. @param {Row[]} tree @param {Row} run */
export function markFoldable(tree, run) {
  const latest = tree.reduce((most, span) => Math.max(most, span.end ?? span.start), -Infinity);
  for (const span of tree) {
    const { parent, children } = span;
    // Only `create_agent` builds a graph with hooks, so its nodes need no mark, which old recordings lack.
    if (children.some((/** @type {Row} */ one) => one.is_plumbing && HOOK.test(one.name)))
      for (const one of children) one.is_plumbing ||= one.is_node && AGENT_NODES.includes(one.name);
    const around = parent?.canFold ? parent.around : parent;
    span.around = around;
    span.canFold =
      Boolean(span.is_plumbing && around) &&
      !(span.is_in_chat && span.status !== "waiting") &&
      !span.isCounted &&
      span.span_id !== run.cause_span_id &&
      !hasOwnOutcome(span) &&
      !isSlow(span, around.duration_ms ?? latest - around.start) &&
      // Only its name tells a summary's model call from a step of the conversation.
      !(children.length > 0 && HOOK.test(span.name));
  }
}

/** It has not ended well, and nothing beneath it says why. @param {Row} span */
function hasOwnOutcome(span) {
  if (span.status === "ok") return false;
  return !span.children.some((/** @type {Row} */ child) =>
    isOpen(span)
      ? isOpen(child)
      : child.status === span.status && child.error_digest === span.error_digest,
  );
}

/** @param {Row} span @param {number} whole the time of the work around it */
function isSlow(span, whole) {
  const own = span.children.length > 0 ? span.self_ms : span.duration_ms;
  return own >= Math.min(Math.max(whole * NOTABLE_SHARE, NEVER_NOTABLE_MS), NOTABLE_MS);
}
