/** Where values lie along one side of a chart, and the labels of that side. */

import { language } from "../../core/i18n.js";

/**
 * @typedef {object} Axis
 * @property {(value: number) => number} place From 0 to 100.
 * @property {{value: number, label: string, anchor?: string}[]} ticks
 * @property {number} [slot] The room of one column, in the units of `place`.
 */

const STEPS = 5;
// A double has about 16 digits, and a few of them are needed to place a point.
const FINEST = 1e-13;

/** @param {number} low @param {number} high */
const linear = (low, high) => (/** @type {number} */ value) => ((value - low) / (high - low)) * 100;

/**
 * Null if doubles cannot tell the values apart, or hold their range.
 * @param {number[]} values @param {string[]} texts their exact digits @returns {Axis | null}
 */
export function numberAxis(values, texts) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (low === high && new Set(texts).size === 1)
    [low, high] = [Math.min(low, 0), low === 0 ? 1 : Math.max(high, 0)];
  const size = Math.max(-low, high);
  if (high - low <= size * FINEST || size > 1e300 || size < 1e-290) return null;
  const least = Math.max((high - low) / STEPS, values.every(Number.isInteger) ? 1 : 0);
  const power = Math.floor(Math.log10(least));
  const unit = [1, 2, 5].find((one) => one * 10 ** power >= least) ?? 10;
  const step = unit * 10 ** power;
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  const format = new Intl.NumberFormat(language, {
    maximumSignificantDigits: 16,
    notation: size >= 1e15 || size < 1e-6 ? "scientific" : "standard",
  });
  const ticks = Array.from({ length: last - first + 1 }, (_, n) => {
    // From its digits, since 3 * 0.1 is not 0.3.
    const value = Number(`${(first + n) * unit}e${power}`);
    return { value, label: value === 0 ? "0" : format.format(value) };
  });
  return { place: linear(first * step, last * step), ticks };
}

/**
 * @param {number[]} times in milliseconds @param {string[]} texts
 * @param {boolean} hasColumns each of which begins at its time @returns {Axis}
 */
export function timeAxis(times, texts, hasColumns) {
  const sorted = times.toSorted((a, b) => a - b);
  const [first, last] = [sorted[0], sorted[sorted.length - 1]];
  const gap = hasColumns ? Math.min(...sorted.slice(1).map((ms, n) => ms - sorted[n])) : 0;
  const place = linear(first, last + (gap || Number(first === last)));
  const label = (/** @type {number} */ ms) => `${texts[times.indexOf(ms)]} UTC`;
  const ticks = [{ value: first, label: label(first), anchor: "start" }];
  if (last > first) ticks.push({ value: last + gap, label: label(last), anchor: "end" });
  return { place, ticks, slot: place(first + gap) };
}
