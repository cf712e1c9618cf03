/** A chart for a result of labels or times, and a figure. */

import { asText } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { count, millis } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { isNumeric } from "./results.js";

const MOST_BARS = 15;

/** `count` keeps three decimals, which would show a small cost as 0. @param {number} value */
const figure = (value) => (value < 1 ? String(Number(value.toPrecision(3))) : count(value));

/** @param {import("./results.js").Result} result */
export function chart({ columns, types, rows }) {
  const suits = columns.length >= 2 && columns.length <= 4 && types.slice(1).every(isNumeric);
  const isTime = types[0] === "TIMESTAMP" && rows.every(([time]) => time !== null);
  const points = rows.map(([label, value]) => [
    label,
    value === null ? null : Number(asText(value)),
  ]);
  if (
    !suits ||
    isNumeric(types[0]) ||
    points.length < 2 ||
    !points.every(([, value]) => value >= 0)
  )
    return null;
  const peak = points.reduce((most, [, value]) => Math.max(most, value), 0) || 1;
  const shown = isTime ? points : points.slice(0, MOST_BARS);
  const caption =
    shown.length < points.length
      ? t("sql.firstRows", { name: columns[1], n: shown.length })
      : columns[1];
  return h(
    "figure.chart",
    null,
    h("figcaption.dim", null, caption),
    isTime ? columnsInTime(shown, peak) : bars(shown, peak),
  );
}

/** @param {any[][]} points @param {number} peak */
function bars(points, peak) {
  const rows = points.map(([label, value]) => [
    h("span.clipped", null, label === null ? "NULL" : asText(label)),
    h("span", null, h("i", { style: `width:${(value / peak) * 100}%` })),
    h("span.figure", null, value === null ? "NULL" : figure(value)),
  ]);
  return h("div.bars", null, rows);
}

/** Columns, since a line would claim values for the times that have no row.
 * @param {any[][]} points @param {number} peak */
function columnsInTime(points, peak) {
  const sorted = points
    .map(([time, value]) => ({ time, ms: millis(time), value }))
    .sort((a, b) => a.ms - b.ms);
  const [first, last] = [sorted[0], sorted[sorted.length - 1]];
  const gaps = sorted.slice(1).map((point, n) => point.ms - sorted[n].ms || Infinity);
  const step =
    Math.min(
      gaps.reduce((a, b) => Math.min(a, b)),
      last.ms - first.ms,
    ) || 1;
  const scale = 1000 / (last.ms - first.ms + step);
  const width = Math.max(step * scale * 0.85, 1);
  const d = sorted.map(
    ({ ms, value }) => `M${(ms - first.ms) * scale} 100v${(-value / peak) * 100}h${width}V100z`,
  );
  const plot = { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true };
  return [
    h("div.peak.dim", null, figure(peak)),
    h("svg", plot, h("path", { d: d.join("") })),
    h("div.ends.dim", null, h("span", null, `${first.time} UTC`), h("span", null, last.time)),
  ];
}
