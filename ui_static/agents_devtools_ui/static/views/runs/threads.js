/** The order of the chat: each sub-agent's exchange in one piece, after what started it. */

import { asInARow } from "../../core/format.js";
import { isOpen } from "../../widgets/status.js";
import { isFailedStep, isSpeech } from "./chat-items.js";
import { conversationsIn, overlapping } from "./parallel.js";

/** @typedef {import("../../core/api.js").Row} Row */
/**
 * The main conversation, a sub-agent's, or the steps within a tool.
 * @typedef {object} Thread
 * @property {Row | null} span What holds it: a tool, an agent, or a branch that ran in parallel.
 * @property {Row | null} speaker The span whose name it goes by.
 * @property {Thread | null} outer
 * @property {(Item | Thread)[]} entries
 */
/** @typedef {{span: Row, thread: Thread, agent: Row | null}} Item `agent` has taken the thread over. */
/** @typedef {{speeches: number, handoffs: number}} Counts */
/** @typedef {Counts & {end: number}} Summary */
/** @typedef {(span: Row) => Summary} About */
/** @typedef {{thread: Thread, agent: Row | null, whole: Counts}} Place `whole` is of the thread. */

const isItem = (/** @type {Row} */ span) =>
  span.kind !== "try" && (span.is_in_chat || isFailedStep(span));

/** A pause is told last, after what led to it. @param {Item | Thread} entry */
function when(entry) {
  const span = /** @type {Row} */ (entry.span);
  const isPause = "thread" in entry && span.status === "waiting" && span.kind === "agent";
  return isPause ? (span.end ?? Number.MAX_VALUE) : span.start;
}

/** What is said in each span, but for its tools, and until when. @param {Row[]} tree */
function summarize(tree) {
  /** @type {Map<Row, Summary>} */
  const summaries = new Map();
  for (const span of tree.toReversed()) {
    const own = {
      speeches: Number(isSpeech(span)),
      handoffs: Number(span.kind === "handoff"),
      end: span.isMissing ? span.start : (span.end ?? Infinity),
    };
    for (const child of span.children) {
      const { speeches, handoffs, end } = /** @type {Summary} */ (summaries.get(child));
      if (span.isMissing) own.end = Math.max(own.end, end);
      if (child.kind === "tool") continue;
      own.speeches += speeches;
      own.handoffs += handoffs;
    }
    summaries.set(span, own);
  }
  return (/** @type {Row} */ span) => /** @type {Summary} */ (summaries.get(span));
}

/** The spans that hold speech while a sibling does too. @param {Row[]} tree @param {Row[]} roots @param {About} about */
function branchesIn(tree, roots, about) {
  const speaks = (/** @type {Row} */ span) => span.kind !== "tool" && about(span).speeches > 0;
  const parallel = [roots, ...tree.map((span) => span.children)]
    .filter((siblings) => siblings.length > 1)
    .flatMap((siblings) => [...overlapping(siblings.filter(speaks), (span) => about(span).end)]);
  const arrived = roots.filter((span) => !span.isMissing);
  // The run's root, and a framework's wrapper around one call, belong to the conversation around.
  const isBranch = (/** @type {Row} */ span) =>
    !isSpeech(span) &&
    !(arrived.length === 1 && span === arrived[0]) &&
    !(span.is_plumbing && about(span).speeches === 1);
  return new Set(parallel.filter(isBranch));
}

/** @param {Row} span @param {Row | null} speaker @param {Thread} outer @returns {Thread} */
function begin(span, speaker, outer) {
  const thread = { span, speaker, outer, entries: [] };
  outer.entries.push(thread);
  return thread;
}

/** @param {Row[]} tree @param {Map<number, Row>} links see `conversationsIn` @returns {Item[]} */
export function chatOrder(tree, links) {
  const about = summarize(tree);
  const roots = tree.filter((span) => span.depth === 0).sort((a, b) => a.start - b.start);
  const branches = branchesIn(tree, roots, about);
  const conversations = conversationsIn(tree, links);
  /** @type {Thread} */
  const main = { span: null, speaker: null, outer: null, entries: [] };
  const total = (/** @type {"speeches" | "handoffs"} */ name) =>
    roots.reduce((sum, root) => sum + (root.kind === "tool" ? 0 : about(root)[name]), 0);
  const ofRun = { speeches: total("speeches"), handoffs: total("handoffs") };
  /** @type {Map<Row, Place>} Where the children of each span stand. */
  const inside = new Map();
  for (const span of tree) {
    let place = inside.get(span.parent) ?? { thread: main, agent: null, whole: ofRun };
    const conversation = conversations.get(span);
    if (conversation) {
      place = inside.get(conversation) ?? {
        ...place,
        thread: begin(conversation, conversation, place.thread),
        agent: null,
      };
      inside.set(conversation, place);
    }
    const { speeches } = about(span);
    const isWrapper = speeches > 0 && speeches === place.whole.speeches;
    const isAgent = span.kind === "agent" && span.depth > 0 && speeches > 0;
    // After a handoff, another agent goes on with the same conversation.
    const isApart = (isAgent && !isWrapper && place.whole.handoffs === 0) || branches.has(span);
    const enter = () => ({
      thread: begin(span, speeches > 0 ? span : null, place.thread),
      agent: null,
      whole: about(span),
    });
    if (isApart) place = enter();
    const { thread, agent } = place;
    if (isItem(span)) thread.entries.push({ span, thread, agent });
    if (span.kind === "tool" && span.children.length > 0) place = enter();
    else if (isWrapper && thread.span && isBetterName(span, thread.speaker)) thread.speaker = span;
    else if (isAgent && !isApart && !(isWrapper && thread.span)) place = { ...place, agent: span };
    inside.set(span, place);
  }
  return flatten(main);
}

/** @param {Row} span @param {Row | null} speaker */
function isBetterName(span, speaker) {
  if (span.is_plumbing || isSpeech(span) || speaker?.kind === "agent") return false;
  return (
    span.kind === "agent" ||
    (span.kind === "step" && (speaker?.kind === "tool" || speaker?.is_plumbing))
  );
}

/** @param {Thread} main */
function flatten(main) {
  /** @type {Item[]} */
  const items = [];
  /** @type {(Item | Thread)[]} */
  const waiting = [main];
  for (let entry = waiting.pop(); entry; entry = waiting.pop()) {
    if ("thread" in entry) items.push(entry);
    else {
      // A tool and its thread are level, and the sort is stable.
      entry.entries.sort((a, b) => when(a) - when(b) || a.span?.seq - b.span?.seq);
      for (const inner of entry.entries.toReversed()) waiting.push(inner);
    }
  }
  return items;
}

/** A sub-agent's name, and what tells it from another of that name. @param {Thread} thread */
export function titleOf({ span, speaker }) {
  const task = speaker?.task ?? (span?.arguments && asInARow(span.arguments));
  return { name: span?.agent_type ?? speaker?.name ?? speaker?.kind, task };
}

/** The place of the item to follow: the end of the last sub-agent at work, or else the last of all.
 * @param {Item[]} items */
export function liveEdge(items) {
  const last = items.length - 1;
  const place = items.findLastIndex(
    ({ span, thread }) => isOpen(span) || (thread.speaker && isOpen(thread.speaker)),
  );
  if (place < 0 || !items[place].thread.outer) return last;
  const hasMainGoneOn =
    !items[last].thread.outer && items[last].span.start > items[place].span.start;
  return hasMainGoneOn ? last : place;
}
