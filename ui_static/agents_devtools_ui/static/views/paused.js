/** The pauses of `--break`: which one is on show, and what became of the last. */

import { h, patch } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { adjust, param } from "../core/route.js";
import { hrefOfPause, pauses, placeOf } from "../frame/pauses.js";
import { emptyState } from "../widgets/controls.js";
import { badge } from "../widgets/status.js";
import { runLink, runOf } from "./paused/heading.js";
import { createPause } from "./paused/pause.js";

/** @typedef {import("../frame/pauses.js").Listed} Listed */
/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {{pause: Listed, text: string, isStep: boolean, others: string[]}} Ending */

const EXAMPLES = [
  ["agents-devtools run --break 3 -- python agent.py", "paused.example.call"],
  ["agents-devtools run --break refund -- python agent.py", "paused.example.tool"],
  ["agents-devtools replay --break error", "paused.example.error"],
];

/** @returns {import("../main.js").View} */
export function create() {
  const element = h("div.paused");
  /** @type {Map<string, ReturnType<typeof createPause>>} Each keeps what was typed in it. */
  const opened = new Map();
  /** @type {Listed | undefined} */
  let shown;
  /** @type {Ending | null} */
  let ending = null;
  /** @type {string[]} */
  let waitedBefore = [];

  /** After a step it waits for that step's pause, and passes over those that were there before. */
  function choose() {
    const all = pauses();
    const named = all.find((one) => one.id === param("pause"));
    if (named || !ending?.isStep) return named ?? all.find((one) => one.id === shown?.id) ?? all[0];
    const { others } = ending;
    return all.find((one) => !others.includes(one.id));
  }

  function forgetEnded() {
    const ids = pauses().map((one) => one.id);
    if (shown && !ids.includes(shown.id)) {
      const { text = t("paused.ended", { place: placeOf(shown) }), isStep = false } =
        opened.get(shown.id)?.outcome() ?? {};
      ending = { pause: shown, text, isStep, others: waitedBefore };
      shown = undefined;
    }
    for (const id of opened.keys()) if (!ids.includes(id)) opened.delete(id);
    waitedBefore = ids;
  }

  async function refresh() {
    if (feed.connection === "connected" && param("file") === null) forgetEnded();
    const chosen = choose();
    if (!chosen) {
      const run = ending ? await runOf(ending.pause) : undefined;
      if (ending && isOver(run)) ending.isStep = false;
      return patch(element, chooser(), nothingWaits(ending, run));
    }
    // The last ending is told only above a pause that took its place at once, or that it stepped to.
    const isSuccessor = shown
      ? shown.id === chosen.id
      : ending?.isStep || ending?.others.includes(chosen.id);
    if (!isSuccessor) ending = null;
    shown = chosen;
    if (param("pause") !== chosen.id && param("tab") === "paused") adjust({ pause: chosen.id });
    const pause = opened.get(chosen.id) ?? createPause(chosen);
    opened.set(chosen.id, pause);
    await pause.load(chosen.version);
    patch(element, ending && h("p.before.dim", null, ending.text), chooser(chosen), pause.element);
    pause.showRun(await runOf(chosen));
  }

  return { element, refresh };
}

/** @param {Row | undefined} run */
const isOver = (run) => run && !["running", "waiting"].includes(run.status);

/** @param {Listed} [chosen] */
function chooser(chosen) {
  const link = (/** @type {Listed} */ one) =>
    h(
      "a.button",
      { key: one.id, href: hrefOfPause(one), "aria-current": one.id === chosen?.id || null },
      placeOf(one),
    );
  const all = pauses();
  return (
    all.length > (chosen ? 1 : 0) &&
    h(
      "nav.chooser.toolbar",
      { "aria-label": t("tab.paused") },
      h("span.dim", null, t("paused.count", { n: all.length })),
      all.map(link),
    )
  );
}

/** @param {Ending | null} ending @param {Row | undefined} run */
function nothingWaits(ending, run) {
  if (param("file") !== null) return emptyState(t("paused.onlyLive"));
  const example = (/** @type {string[]} */ [command, key]) => [
    h("code", null, command),
    h("span.dim", null, t(/** @type {import("../core/i18n.js").Key} */ (key))),
  ];
  return h(
    "div.nothing-waits.scrolls",
    null,
    ending &&
      h(
        "div.ending",
        { role: "status" },
        h("h2", null, ending.text),
        run && h("p.its-run", null, badge(run.status), h("span.clipped", null, run.outcome)),
        h("p.dim", null, t(isOver(run) ? "paused.runOver" : "paused.next")),
        runLink(run),
      ),
    pauses().length === 0 &&
      emptyState(t("paused.none"), t("paused.how"), h("div.examples", null, EXAMPLES.map(example))),
  );
}
