/** A query's result as a table, with links, and as CSV. */

import { asText } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { href, revealing } from "../../core/route.js";
import { table } from "../../widgets/controls.js";

/** @typedef {{columns: string[], types: string[], rows: any[][], truncated: boolean}} Result */

const LONGEST_CELL = 300;
const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\))$/;

/** @param {string} type */
export const isNumeric = (type) => NUMERIC.test(type);

/**
 * @param {Result} result @param {number} skip @param {number} size
 * @param {(kind: string, id: string) => void} openById
 */
export function resultTable({ columns, types, rows }, skip, size, openById) {
  const cell = (/** @type {unknown} */ value, /** @type {number} */ n) => {
    const kind = isNumeric(types[n]) ? "td.figure" : "td.value";
    if (value === null) return h(`${kind}.dim`, null, "NULL");
    const whole = asText(value);
    const text =
      whole.length > LONGEST_CELL ? `${whole.slice(0, LONGEST_CELL).toWellFormed()}…` : whole;
    return h(kind, { title: whole.length > 40 && text }, link(columns[n], whole, openById) ?? text);
  };
  const headings = columns.map((name, n) => (isNumeric(types[n]) ? `>${name}` : ` ${name}`));
  const lines = rows.slice(skip, skip + size).map((row) => h("tr", null, row.map(cell)));
  return table("result", headings, lines);
}

/** @param {string} column @param {string} value @param {(kind: string, id: string) => void} openById */
function link(column, value, openById) {
  const to = (/** @type {import("../../core/route.js").Changes} */ changes) =>
    h("a", { href: href(revealing(changes)) }, value);
  if (/^(first_|last_)?seq$/.test(column))
    return to({ tab: "stream", instance: null, sel: `event:${value}` });
  if (column === "instance") return to({ tab: "stream", instance: value });
  const kind = /^(span|parent|run|incident|schedule|connection)_id$/.exec(column)?.[1];
  return kind && h("button.link", { type: "button", onclick: () => openById(kind, value) }, value);
}

/** @param {Result} result */
export function toCsv({ columns, rows }) {
  const field = (/** @type {unknown} */ value) => {
    const text = value === null ? "" : asText(value);
    // A spreadsheet would run it as a formula.
    const isFormula = /^[=+\-@\t\r]/.test(text) && !/^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text);
    const inert = isFormula ? `'${text}` : text;
    return /[",\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  };
  // The byte order mark tells Excel that this is UTF-8.
  return `\ufeff${[columns, ...rows].map((row) => `${row.map(field).join(",")}\r\n`).join("")}`;
}
