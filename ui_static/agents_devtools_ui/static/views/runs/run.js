/** One run: a chat beside a waterfall or a graph, or its context or a comparison, all of the same selection. */

import { read, scope } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { feed, isLive } from "../../core/feed.js";
import { t } from "../../core/i18n.js";
import { adjust, go, href, param } from "../../core/route.js";
import { emptyState, toggle } from "../../widgets/controls.js";
import { findLastSigns, findTheTime } from "../../widgets/elapsed.js";
import { splitter } from "../../widgets/splitter.js";
import { isOpen } from "../../widgets/status.js";
import { createChat } from "./chat.js";
import { runHeader } from "./header.js";
import { markFoldable } from "./plumbing.js";
import { arrange } from "./tree.js";
import { addUsage } from "./usage.js";
import { createWaterfall } from "./waterfall.js";

/** @typedef {import("../../core/api.js").Row} Row */

const PANES = /** @type {const} */ (["chat", "waterfall", "graph", "context", "compare"]);
// The spans' shares of the usage are read again when one of these changes.
const SPENT = [
  "input_tokens",
  "output_tokens",
  "cost_usd",
  "unpriced",
  "unreported",
  "estimated_input_tokens",
  "counted_spans",
  "incomplete",
];
// Longer than an inferred tool takes to show.
const BETWEEN_STEPS_MS = 5000;
const ALONE = {
  context: async () => (await import("./context.js")).createContext(),
  compare: async () => (await import("./compare.js")).createCompare(),
};
/** @typedef {Awaited<ReturnType<typeof ALONE.context>>} Pane */

/** @param {() => void} redraw @returns {import("../../main.js").View} */
export function createRun(redraw) {
  const element = h("div.run-view", { "data-own": true });
  const chat = createChat(redraw);
  const waterfall = createWaterfall();
  /** @type {ReturnType<typeof import("./graph.js").createGraph> | undefined} */
  let graph;
  /** @type {Map<number, Row>} */
  let spans = new Map();
  /** @type {Map<number, Row>} */
  let timing = new Map();
  /** @type {Row[]} */
  let tree = [];
  /** @type {Row[]} */
  let shares = [];
  let known = { key: "", seq: 0, status: "", spent: "", isOpen: false };
  /** @type {{context?: Pane, compare?: Pane}} Those that take the whole width. */
  const alone = {};
  const edge = splitter("chat-width", () => chat.element);
  let openedAt = "";
  let restsUntil = Infinity; // on a step that has ended
  /** @type {"chat" | "beside" | null} The pane that stays if the inspector leaves room for one. */
  let inUse = null;

  /** @param {Event} event */
  const noteUse = ({ target }) => {
    const pane = /** @type {Element} */ (target).closest(".chat, .waterfall, .graph");
    if (pane) inUse = pane === chat.element ? "chat" : "beside";
  };
  element.addEventListener("pointerdown", noteUse);
  element.addEventListener("focusin", noteUse);

  setInterval(() => {
    const isGrowing = known.isOpen && isLive() && !document.hidden && tree.length < 2000;
    if (!isGrowing || !waterfall.element.isConnected) return;
    waterfall.show(tree);
    if (Date.now() < restsUntil) return;
    restsUntil = Infinity;
    redraw();
  }, 250);

  /** @param {Row} run @param {string} key @returns {Promise<void>} */
  async function loadSpans(run, key) {
    // The death of a process changes spans without a new event of theirs.
    const isAfresh = key !== known.key || run.status !== known.status;
    const spent = SPENT.map((name) => run[name]).join();
    if (!isAfresh && run.last_seq === known.seq && spent === known.spent) return;
    const readTiming = () => read("run_timing", { run: run.run_id });
    const [changed, first, newShares] = await Promise.all([
      read("run_spans", { run: run.run_id, since: isAfresh ? 0 : known.seq }),
      isAfresh && readTiming(),
      (isAfresh || spent !== known.spent) && read("run_usage", { run: run.run_id }),
    ]);
    if (newShares) shares = newShares;
    // A streamed piece changes no time.
    const hasMoved = changed.some((span) => span.status !== spans.get(span.seq)?.status);
    const timings = first || (hasMoved && (await readTiming()));
    if (timings) timing = new Map(timings.map((one) => [one.seq, one]));
    if (isAfresh) spans = new Map();
    for (const span of changed) spans.set(span.seq, span);
    // A span that was withdrawn has no row that could say so.
    if (!isAfresh && [...spans.keys()].filter((seq) => seq <= run.last_seq).length > run.spans) {
      known.key = "";
      return loadSpans(run, key);
    }
    await findLastSigns([...spans.values()], run.run_id);
    tree = arrange([...spans.values()].map((span) => ({ ...span, ...timing.get(span.seq) })));
    addUsage(tree, shares, run);
    markFoldable(tree, run);
    known = { key, seq: run.last_seq, status: run.status, spent, isOpen: isOpen(run) };
  }

  /** A failed run opens at its cause, and one in progress follows its step. @param {Row} run */
  function follow(run) {
    let cause = tree.find((span) => span.span_id === run.cause_span_id);
    // Between two steps only their parent is open. It is the one to look at only if that lasts.
    let latest = cause;
    while (run.status === "running" && latest?.children.length) latest = latest.children.at(-1);
    const until = latest === cause ? 0 : latest?.end + BETWEEN_STEPS_MS;
    const isBetween = isLive() && Date.now() < until;
    restsUntil = isBetween ? until : Infinity;
    if (isBetween) cause = latest;
    // `followed` is what we selected. It is in the address, so that a reload goes on following.
    const isOurs =
      param("sel") === null ? openedAt !== run.run_id : param("sel") === param("followed");
    if (!cause || !isOurs) return;
    const sel = `span:${cause.seq}`;
    openedAt = run.run_id;
    if (sel !== param("sel")) adjust({ sel, followed: sel });
  }

  async function refresh() {
    const [run] = await read("run", { run: param("run") });
    if (!run) {
      const back = h(
        "p.toolbar",
        null,
        h("a", { href: href({ run: null }) }, `← ${t("tab.runs")}`),
      );
      return patch(element, back, emptyState(t("inspector.missing")));
    }
    const key = JSON.stringify([run.run_id, feed.generation, scope().at]);
    const [conversation] = await Promise.all([
      run.conversation_id === null
        ? []
        : read("conversation", { conversation: run.conversation_id, seq: run.first_seq }),
      loadSpans(run, key),
      isOpen(run) && findTheTime(),
    ]);
    if (param("run") !== run.run_id) return;
    if (param("pane") !== "compare") follow(run);
    const pane = PANES.find((name) => name === param("pane")) ?? "chat";
    if (pane === "graph") graph ??= (await import("./graph.js")).createGraph();
    const beside = pane === "graph" && graph ? graph : waterfall;
    const isWide = element.clientWidth >= 760;
    const isChatAlone = !isWide && (inUse ? inUse === "chat" : pane === "chat");
    const isAlone = pane === "context" || pane === "compare";
    const second = pane === "chat" ? "waterfall" : pane;
    const shown = isChatAlone && !isAlone ? "chat" : second;
    const choice = (/** @type {typeof pane} */ name) =>
      toggle(t(`run.${name}`), name === shown, () => {
        inUse = null;
        go({ pane: name });
      });
    const panes = h("div.panes", null, PANES.slice(isWide ? 1 : 0).map(choice));
    if (isAlone) {
      alone[pane] ??= await ALONE[pane]();
      await alone[pane].load(tree, run, key);
      element.classList.remove("side-by-side");
      patch(element, runHeader(run, tree, conversation, panes), alone[pane].element);
      return alone[pane].show();
    }
    await chat.show(tree, run, key);
    element.classList.toggle("side-by-side", isWide);
    patch(
      element,
      runHeader(run, tree, conversation, panes),
      (isWide || isChatAlone) && chat.element,
      isWide && edge,
      !isChatAlone && beside.element,
    );
    chat.keepUp();
    if (beside.element.isConnected)
      /** @type {NonNullable<typeof graph>} */ (beside).show(tree, run);
  }

  new ResizeObserver(() => {
    if (element.isConnected) redraw();
    else [openedAt, inUse] = ["", null];
  }).observe(element);

  /** Out of sight, it may still hold the rows of another run. @param {KeyboardEvent} event */
  function onKey(event) {
    const isUsed = waterfall.element.isConnected && waterfall.onKey(event);
    if (isUsed) inUse = "beside";
    return isUsed;
  }

  return { element, refresh, onKey };
}
