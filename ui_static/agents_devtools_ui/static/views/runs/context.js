/** What fills the model calls of a run. */

import { read } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { t, word } from "../../core/i18n.js";
import { adjust, go, selected, selectedPart } from "../../core/route.js";
import { missText, partName, placeOf, roughly } from "../../widgets/context-words.js";
import { emptyState } from "../../widgets/controls.js";
import { createChart, partsOf } from "./context-chart.js";
import { contextTables } from "./context-tables.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {import("./context-chart.js").Spot} Spot */

/** @type {Record<string, [number, number]>} */
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

export function createContext() {
  const element = h("div.context", { "data-own": true });
  const plot = h("div.context-plot", { "data-own": true, tabindex: 0, role: "application" });
  const readout = h("p.readout", { "data-own": true, "aria-live": "polite" });
  /** @type {Row} */
  let context = {};
  /** @type {ReturnType<typeof createChart> | null} */
  let chart = null;
  /** @type {Spot | null} */
  let hovered = null;
  let loaded = "";

  /** @param {Row[]} tree @param {Row} run @param {string} key */
  async function load(tree, run, key) {
    const calls = tree.filter((span) => span.kind === "llm");
    const state = key + calls.map((span) => span.status[0]).join("");
    if (state === loaded) return;
    const [found] = calls.length ? await read("run_context", { run: run.run_id }) : [];
    [loaded, hovered, chart] = [state, null, null];
    if (!found?.context) return;
    context = { ...found.context, skipped: found.total - found.context.calls.length };
    chart = createChart(context);
    chart.canvas.dataset.own = "";
  }

  /** @returns {Spot | null} */
  function chosen() {
    const call = context.calls.findIndex((/** @type {Row} */ one) => one.seq === selected("span"));
    return call < 0 ? null : { call, position: selectedPart() ?? 0 };
  }

  /** @param {Spot} spot */
  const place = ({ call, position }) => placeOf(context.calls[call].seq, position);

  /** @param {Spot} spot */
  function described({ call, position }) {
    const { input_tokens: input, cached_tokens: cached, miss, ...more } = context.calls[call];
    const part = partsOf(context, call)[position - 1];
    const about = [
      t("context.call", { n: call + 1 + context.skipped }),
      more.model,
      more.status !== "ok" && word("status", more.status),
      t(input ? "context.tokens" : "context.about", { n: Math.round(chart?.sizes[call] ?? 0) }),
      cached !== null && t("context.cachedTokens", { n: cached }),
      more.is_compaction && t("context.compaction"),
      miss && missText(miss),
    ];
    const size = part && t("context.about", { n: roughly(part[2] * more.scale) });
    return [
      h("span.clipped", null, about.filter(Boolean).join(" · ")),
      part &&
        h(
          "span.clipped",
          null,
          h("strong", null, partName(part[0], part[1])),
          ` · ${size} `,
          h("span.dim", null, part[3]),
        ),
    ];
  }

  function drawPlot() {
    if (!chart) return;
    chart.paint(plot.clientWidth);
    const [spot, { boxOf }] = [hovered ?? chosen(), chart];
    const boxes = [chosen(), hovered].map((one) => one && h("i.box", { style: boxOf(one) }));
    patch(plot, chart.canvas, boxes);
    patch(readout, spot ? described(spot) : h("span.dim", null, t("context.hint")));
  }

  function show() {
    if (!chart) return patch(element, emptyState(t("context.none")));
    plot.setAttribute("aria-label", t("context.chart"));
    patch(element, plot, readout, ...contextTables(context));
    drawPlot();
  }

  plot.onpointermove = plot.onpointerleave = (event) => {
    hovered = event.type === "pointermove" && chart ? chart.spotAt(event) : null;
    drawPlot();
  };
  plot.onclick = (event) => {
    const spot = chart?.spotAt(event);
    if (spot) go(place(spot));
  };
  plot.onkeydown = (event) => {
    if (!MOVES[event.key]) return;
    const [[across, up], from] = [MOVES[event.key], chosen() ?? { call: -1, position: 0 }];
    const within = (/** @type {number} */ n, /** @type {number} */ most) =>
      Math.max(0, Math.min(n, most));
    const call = within(from.call + across, context.calls.length - 1);
    hovered = null;
    adjust(place({ call, position: within(from.position + up, partsOf(context, call).length) }));
    event.preventDefault();
    event.stopPropagation();
  };
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawPlot);

  return { element, load, show };
}
