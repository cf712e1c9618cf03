/** A chart of a result's second column by its first, or the reason why there is none. */

import { asText } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { millis } from "../../core/format.js";
import { language, t } from "../../core/i18n.js";
import { numberAxis, timeAxis } from "./axis.js";
import { columnsOf, dotsOf, plot } from "./plot.js";
import { isNumeric } from "./results.js";

/** @typedef {import("./results.js").Result} Result */

const MOST_BARS = 15;

// Three decimals alone would show a small cost as 0.
const figures = new Intl.NumberFormat(language, {
  maximumFractionDigits: 3,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});

/** NaN for NULL. @param {unknown} value */
const asNumber = (value) => (value === null ? Number.NaN : Number(asText(value)));

/** @param {import("../../core/i18n.js").Key} reason @param {Record<string, string>} [values] */
const noChart = (reason, values) => h("p.no-chart.dim", null, t(reason, values));

/** @param {Result} result */
export function chart(result) {
  const { columns, types, rows } = result;
  const other = types.findIndex((type, n) => n > 0 && !isNumeric(type));
  if (columns.length < 2) return noChart("sql.noChart.oneColumn");
  if (other > 0) return noChart("sql.noChart.notNumbers", { name: columns[other] });
  if (rows.length < 2) return noChart("sql.noChart.fewRows");
  return isNumeric(types[0]) || types[0] === "TIMESTAMP" ? onAxes(result) : bars(result);
}

/** @param {(string | false)[]} caption @param {import("../../core/dom.js").Child} content */
const captioned = (caption, content) =>
  h("figure.chart", null, h("figcaption.dim", null, caption.filter(Boolean).join(" · ")), content);

/** @param {Result} result */
function bars({ columns, rows }) {
  const shown = rows.slice(0, MOST_BARS);
  const values = shown.map(([, value]) => asNumber(value)).filter(Number.isFinite);
  if (values.length === 0) return noChart("sql.noChart.noValues", { name: columns[1] });
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const percent = (/** @type {number} */ size) => (size / 2 / (high / 2 - low / 2 || 1)) * 100;
  const lines = shown.map(([label, given]) => {
    const value = asNumber(given);
    const style = `margin-left:${percent(Math.min(value, 0) - low)}%;width:${percent(Math.abs(value))}%`;
    // The formatter keeps every digit of a number that it gets as text.
    const digits = /** @type {any} */ (asText(given));
    return [
      h("span.clipped", null, label === null ? "NULL" : asText(label)),
      h("span", null, Number.isFinite(value) && h(value < 0 ? "i.negative" : "i", { style })),
      h("span.figure", null, given === null ? "NULL" : figures.format(digits)),
    ];
  });
  const name = columns[1];
  const caption = shown.length < rows.length ? t("sql.firstRows", { name, n: shown.length }) : name;
  return captioned([caption], h("div.bars", null, lines));
}

/** Never a line, which would claim an order, and values between the rows. @param {Result} result */
function onAxes({ columns, types, rows, truncated }) {
  const isTime = types[0] === "TIMESTAMP";
  const points = rows
    .map(([x, y]) => ({
      x: isTime && x !== null ? millis(x) : asNumber(x),
      y: asNumber(y),
      texts: [asText(x), asText(y)],
    }))
    .filter(({ x, y }) => Number.isFinite(x) && Number.isFinite(y));
  if (points.length < 2) return noChart("sql.noChart.fewPoints");
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [xTexts, yTexts] = [0, 1].map((n) => points.map(({ texts }) => texts[n]));
  // Columns of the same time would hide one another.
  const hasColumns = isTime && new Set(xs).size === xs.length;
  const x = isTime ? timeAxis(xs, xTexts, hasColumns) : numberAxis(xs, xTexts);
  const y = hasColumns ? numberAxis([0, ...ys], ["0", ...yTexts]) : numberAxis(ys, yTexts);
  if (!x || !y) return noChart("sql.noChart.noScale", { name: columns[x ? 1 : 0] });
  const title = t("sql.chart.against", { x: columns[0], y: columns[1] });
  const leftOut = rows.length - points.length;
  return captioned(
    [
      title,
      truncated && t("sql.chart.cut", { n: rows.length }),
      leftOut > 0 && t("sql.chart.leftOut", { n: leftOut }),
    ],
    plot(title, x, y, (hasColumns ? columnsOf : dotsOf)(points, x, y)),
  );
}
