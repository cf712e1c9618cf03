/** One run: a chat beside a waterfall or a graph, or else its context, all of the same selection. */

import { read, scope } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { feed, isLive } from "../../core/feed.js";
import { t } from "../../core/i18n.js";
import { adjust, go, href, param } from "../../core/route.js";
import { emptyState, toggle } from "../../widgets/controls.js";
import { findTheTime } from "../../widgets/elapsed.js";
import { createChat } from "./chat.js";
import { runHeader } from "./header.js";
import { arrange } from "./tree.js";
import { createWaterfall } from "./waterfall.js";

/** @typedef {import("../../core/api.js").Row} Row */

const PANES = /** @type {const} */ (["chat", "waterfall", "graph", "context"]);

/** @param {() => void} redraw @returns {import("../../main.js").View} */
export function createRun(redraw) {
  const element = h("div.run-view", { "data-own": true });
  const chat = createChat(redraw);
  const waterfall = createWaterfall();
  /** @type {ReturnType<typeof import("./graph.js").createGraph> | undefined} */
  let graph;
  /** @type {ReturnType<typeof import("./context.js").createContext> | undefined} */
  let context;
  /** @type {Map<number, Row>} */
  let spans = new Map();
  /** @type {Row[]} */
  let tree = [];
  let known = { key: "", seq: 0, status: "" };
  /** @type {{run: string, sel: string | null}} What we selected, as long as the user has not. */
  let followed = { run: "", sel: null };

  setInterval(() => {
    const isGrowing =
      known.status === "running" && isLive() && !document.hidden && tree.length < 2000;
    if (isGrowing && waterfall.element.isConnected) waterfall.show(tree);
  }, 250);

  /** @param {Row} run @param {string} key */
  async function loadSpans(run, key) {
    // The death of a process changes spans without a new event of theirs.
    const isAfresh = key !== known.key || run.status !== known.status;
    if (!isAfresh && run.last_seq === known.seq) return;
    const changed = await read("run_spans", { run: run.run_id, since: isAfresh ? 0 : known.seq });
    if (isAfresh) spans = new Map();
    for (const span of changed) spans.set(span.seq, span);
    tree = arrange([...spans.values()]);
    known = { key, seq: run.last_seq, status: run.status };
  }

  /** A failed run opens at its cause, and one in progress follows its step. @param {Row} run */
  function follow(run) {
    if (followed.run !== run.run_id) followed = { run: run.run_id, sel: null };
    const cause = tree.find((span) => span.span_id === run.cause_span_id);
    if (!cause || param("sel") !== followed.sel || followed.sel === `span:${cause.seq}`) return;
    followed.sel = `span:${cause.seq}`;
    adjust({ sel: followed.sel });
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
      run.status === "running" && findTheTime(),
    ]);
    if (param("run") !== run.run_id) return;
    follow(run);
    const pane = PANES.find((name) => name === param("pane")) ?? "chat";
    if (pane === "graph") graph ??= (await import("./graph.js")).createGraph();
    const beside = pane === "graph" && graph ? graph : waterfall;
    const isWide = element.clientWidth >= 760;
    const choice = (/** @type {typeof pane} */ name) =>
      toggle(
        t(`run.${name}`),
        name === pane || (isWide && pane === "chat" && name === "waterfall"),
        () => go({ pane: name }),
      );
    const panes = h("div.panes", null, PANES.slice(isWide ? 1 : 0).map(choice));
    if (pane === "context") {
      context ??= (await import("./context.js")).createContext();
      await context.load(tree, run, key);
      element.classList.remove("side-by-side");
      patch(element, runHeader(run, tree, conversation, panes), context.element);
      return context.show();
    }
    await chat.show(tree, run, key);
    element.classList.toggle("side-by-side", isWide);
    patch(
      element,
      runHeader(run, tree, conversation, panes),
      (isWide || pane === "chat") && chat.element,
      (isWide || pane !== "chat") && beside.element,
    );
    if (beside.element.isConnected)
      /** @type {NonNullable<typeof graph>} */ (beside).show(tree, run);
  }

  new ResizeObserver(() => {
    if (element.isConnected) redraw();
    else followed.run = "";
  }).observe(element);

  return { element, refresh, onKey: waterfall.onKey };
}
