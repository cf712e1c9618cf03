/** A column for each model call, with a band for each of its parts in the order sent. */

import { cssValue, h, prepareCanvas } from "../../core/dom.js";
import { count } from "../../core/format.js";
import { t } from "../../core/i18n.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {[kind: string, name: string | null, tokens: number, preview: string]} Part */
/** @typedef {{call: number, position: number}} Spot A position of 0 is the whole call. */

const HEIGHT = 280;
const [LEFT, TOP, BOTTOM] = [66, 22, 20];
const WIDEST_COLUMN = 56;

/** The parts of one call. The calls share most of their nodes. @param {Row} context @param {number} call */
export function partsOf(context, call) {
  /** @type {Part[]} */
  const parts = [];
  const visit = (/** @type {number} */ node) => {
    for (const child of context.nodes[node])
      if (child < 0) parts.push(context.parts[~child]);
      else visit(child);
  };
  visit(context.roots[call]);
  return parts;
}

/** @param {Row} context */
export function createChart(context) {
  const canvas = /** @type {HTMLCanvasElement} */ (h("canvas"));
  /** @type {Row[]} */
  const calls = context.calls;
  const sizes = calls.map(
    (call, n) => call.input_tokens || partsOf(context, n).reduce((sum, part) => sum + part[2], 0),
  );
  const largest = Math.max(...sizes, 1);
  // A window far above the calls would flatten them.
  const top = Math.max(
    largest,
    ...calls.map((one) => (one.window <= largest * 3 ? one.window : 0)),
  );
  const perToken = (HEIGHT - TOP - BOTTOM) / top;
  const y = (/** @type {number} */ tokens) => HEIGHT - BOTTOM - tokens * perToken;
  let step = 1;
  let painted = "";

  /** Where a call's column starts, and its width. @param {number} call */
  function column(call) {
    const snapped = (/** @type {number} */ n) => Math.round(LEFT + n * step);
    return [snapped(call), Math.max(snapped(call + 1) - snapped(call) - (step >= 8 ? 1 : 0), 1)];
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} call @param {Record<string, string>} colours */
  function paintColumn(pen, call, colours) {
    const [x, width] = column(call);
    const { scale, cached_tokens: cached } = calls[call];
    let [reached, drawn, heaviest, kind] = [0, y(0), 0, "stored"];
    let gap = 1;
    // A tall band stands apart from both its neighbours.
    const fill = (/** @type {number} */ until) => {
      const own = Number(drawn - until >= 6);
      pen.fillStyle = colours[kind];
      pen.fillRect(x, until + own, width, drawn - until - own - Number(own > gap));
      [drawn, heaviest, gap] = [until, 0, own];
    };
    // Parts that share a pixel take the colour of the largest.
    for (const [own, , tokens] of partsOf(context, call)) {
      reached += tokens * scale;
      if (tokens > heaviest) [heaviest, kind] = [tokens, own];
      const until = Math.round(y(reached));
      if (until < drawn) fill(until);
    }
    if (reached === 0) fill(Math.round(y(sizes[call])));
    pen.fillStyle = colours.page;
    pen.globalAlpha = 0.55;
    if (cached) pen.fillRect(x, Math.round(y(cached)), width, y(0) - Math.round(y(cached)));
    pen.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width */
  function paintAxes(pen, width) {
    const round = (/** @type {number} */ least) => {
      const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
      return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    };
    pen.textAlign = "right";
    for (let tokens = 0; tokens <= top; tokens += round(top / 5)) {
      pen.fillStyle = cssValue("line");
      pen.fillRect(LEFT, Math.round(y(tokens)), width - LEFT, 1);
      pen.fillStyle = cssValue("dim");
      pen.fillText(count(tokens), LEFT - 6, y(tokens) + 4);
    }
    pen.textAlign = "center";
    const every = round(40 / step);
    for (let n = every; n <= calls.length; n += every)
      pen.fillText(count(n + context.skipped), LEFT + (n - 0.5) * step, HEIGHT - 5);
  }

  /** @param {CanvasRenderingContext2D} pen */
  function paintMarks(pen) {
    const [text, warn, error] = ["text", "warn", "error"].map(cssValue);
    calls.forEach((call, n) => {
      const [x, width] = column(n);
      pen.fillStyle = error;
      if (call.window && call.window <= top)
        pen.fillRect(x, Math.round(y(call.window)), width + 1, 1);
      const [middle, above] = [x + width / 2, y(sizes[n]) - 4];
      const hasFailed = call.status === "error";
      if (hasFailed) pen.fillText("✕", middle, above);
      const isCompaction = call.miss?.is_compaction ?? call.is_compaction;
      if (!isCompaction && !call.miss) return;
      // A compaction's mark stands at the height that the history had before it.
      const before = y(call.is_compaction ? (sizes[n - 1] ?? 0) : 0) - 4;
      pen.fillStyle = isCompaction ? text : warn;
      pen.fillText(
        isCompaction ? "◆" : "▼",
        middle,
        Math.min(before, above - (hasFailed ? 12 : 0)),
      );
    });
    const limit = calls.find((call) => call.window && call.window <= top)?.window;
    [pen.textAlign, pen.fillStyle] = ["left", error];
    if (limit) pen.fillText(t("context.window", { n: limit }), LEFT + 2, y(limit) - 5);
  }

  /** @param {number} width */
  function paint(width) {
    const names = ["system", "tools", "user", "assistant", "tool", "media", "stored", "unlogged"];
    const colours = Object.fromEntries(names.map((name) => [name, cssValue(`part-${name}`)]));
    colours.page = cssValue("page");
    if (painted === `${width} ${colours.page}`) return;
    painted = `${width} ${colours.page}`;
    step = Math.min((width - LEFT - 12) / calls.length, WIDEST_COLUMN);
    const pen = prepareCanvas(canvas, width, HEIGHT);
    pen.font = `11px ${cssValue("sans")}`;
    paintAxes(pen, width);
    // Of calls that share a pixel, the largest shows.
    const byPixel = Map.groupBy(calls.keys(), (n) => column(n)[0]);
    for (const group of byPixel.values())
      paintColumn(
        pen,
        group.reduce((a, b) => (sizes[b] > sizes[a] ? b : a)),
        colours,
      );
    paintMarks(pen);
  }

  /** @param {MouseEvent} event @returns {Spot | null} */
  function spotAt({ offsetX, offsetY }) {
    const call = Math.floor((offsetX - LEFT) / step);
    if (!calls[call]) return null;
    let rest = (y(0) - offsetY) / perToken / calls[call].scale;
    const place = partsOf(context, call).findIndex((part) => {
      rest -= part[2];
      return rest < 0 && offsetY <= y(0);
    });
    return { call, position: place + 1 };
  }

  /** The style of a box around a band, or around its column. @param {Spot} spot */
  function boxOf({ call, position }) {
    const [x, width] = column(call);
    const upTo = partsOf(context, call)
      .slice(0, position)
      .map((part) => part[2] * calls[call].scale);
    const reached = position ? upTo.reduce((sum, tokens) => sum + tokens, 0) : sizes[call];
    const height = Math.max((upTo.at(-1) ?? reached) * perToken, 1);
    return `left:${x}px;width:${width}px;top:${y(reached)}px;height:${height}px`;
  }

  return { canvas, sizes, paint, spotAt, boxOf };
}
