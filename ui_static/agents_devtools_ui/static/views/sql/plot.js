/** Draw points between two axes. */

import { h } from "../../core/dom.js";

/** @typedef {import("./axis.js").Axis} Axis */
/** @typedef {{x: number, y: number, texts: string[]}} Point */

const MANY_DOTS = 500;
const LONG_LABEL = 12;

/** @param {Axis} axis @param {number} value */
const across = (axis, value) => `${axis.place(value)}%`;
/** @param {Axis} axis @param {number} value */
const down = (axis, value) => `${100 - axis.place(value)}%`;
/** @param {Axis} axis */
const longestLabel = ({ ticks }) => Math.max(...ticks.map(({ label }) => label.length));

/** @param {string} title @param {Axis} x @param {Axis} y @param {HTMLElement} marks */
export function plot(title, x, y, marks) {
  const rule = (/** @type {number} */ value) => (value === 0 ? "line.zero" : "line");
  const rows = y.ticks.map(({ value, label }) => [
    h(rule(value), { x1: 0, x2: "100%", y1: down(y, value), y2: down(y, value) }),
    h("text.y", { x: -8, y: down(y, value) }, label),
  ]);
  // Long labels would run into one another, so only the ends have theirs.
  const isCrowded = longestLabel(x) > LONG_LABEL;
  const columns = x.ticks.map(({ value, label, anchor }, n) => {
    const end = (n === 0 && "start") || (n === x.ticks.length - 1 && "end");
    const place = { x: across(x, value), y: "100%", dy: 17 };
    return [
      !anchor && h(rule(value), { y1: 0, y2: "100%", x1: place.x, x2: place.x }),
      (end || !isCrowded) &&
        h("text.x", { ...place, "text-anchor": isCrowded ? end : "middle" }, label),
    ];
  });
  const style = `--y-labels:${longestLabel(y)}ch;--x-labels:${isCrowded ? 0 : longestLabel(x)}ch`;
  const svg = h("svg", { role: "img", "aria-label": title }, rows, columns, marks);
  return h("div.plot", { style }, svg);
}

/** @param {Point[]} points @param {Axis} x @param {Axis} y */
export function dotsOf(points, x, y) {
  const r = points.length > MANY_DOTS ? 2 : 3.5;
  const dot = (/** @type {Point} */ point) =>
    h(
      "circle",
      { cx: across(x, point.x), cy: down(y, point.y), r },
      h("title", null, point.texts.join(", ")),
    );
  return h("g.dots", null, points.map(dot));
}

/** @param {Point[]} points @param {Axis} x @param {Axis} y */
export function columnsOf(points, x, y) {
  const width = Math.max((x.slot ?? 0) * 0.85, 0.1);
  const d = points.map(
    (point) =>
      `M${x.place(point.x)} ${100 - y.place(0)}V${100 - y.place(point.y)}h${width}V${100 - y.place(0)}z`,
  );
  const stretched = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  return h("svg.columns", stretched, h("path", { d: d.join("") }));
}
