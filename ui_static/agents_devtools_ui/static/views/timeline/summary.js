/** Which instance and which operation is slow, among the spans in view. */

import { read } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { count, duration, instanceName } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { Refresher } from "../../core/refresher.js";
import { href } from "../../core/route.js";
import { table, toggle } from "../../widgets/controls.js";

/** @typedef {import("../../core/api.js").Row} Row */

/** @param {() => {from: number, to: number, now: number}} timesInView */
export function createSummary(timesInView) {
  const element = h("section.summary", { "data-own": true, tabindex: 0 });
  let byInstance = false;

  const refresher = new Refresher(async () => {
    const rows = await read("timeline_summary", { ...timesInView(), by_instance: byInstance });
    const longest = rows[0]?.longest || 1;
    const groupBy = (/** @type {boolean} */ choice) => () => {
      byInstance = choice;
      refresher.now();
    };
    const names = byInstance ? [t("instance")] : [t("timeline.operation"), t("instance")];
    const headings = [
      ...names,
      `>${t("timeline.count")}`,
      ">p50",
      ">p95",
      `>${t("timeline.longest")}`,
      `>${t("timeline.errors")}`,
      `>${t("status.interrupted")}`,
    ];
    element.hidden = rows.length === 0;
    patch(
      element,
      h(
        "div.toolbar",
        null,
        h("h2", null, t("timeline.slowest")),
        toggle(t("timeline.byOperation"), !byInstance, groupBy(false)),
        toggle(t("timeline.byInstance"), byInstance, groupBy(true)),
      ),
      table(
        "slowest",
        headings,
        rows.map((row) => line(row, longest)),
      ),
    );
  }, 1000);

  return { element, refresher };
}

/** @param {Row} row @param {number} longest */
function line(row, longest) {
  const [p50, p95] = row.quantiles ?? [];
  const slowest = { href: href({ sel: `span:${row.slowest}` }), title: t("timeline.showSlowest") };
  const instance = instanceName(row.instance);
  return h(
    "tr",
    { key: `${row.instance} ${row.kind} ${row.name}` },
    row.kind !== null &&
      h(
        "td.clipped",
        null,
        h("a", slowest, row.name ?? row.kind),
        h("span.dim", null, ` ${row.kind}`),
      ),
    h("td.clipped", null, row.kind === null ? h("a", slowest, instance) : instance),
    h("td.figure", null, count(row.spans)),
    h("td.figure", null, duration(p50)),
    h("td.figure", null, duration(p95)),
    h(
      "td.figure.meter",
      { style: `--share:${(row.longest / longest) * 100}%`, title: row.is_open && t("elapsed") },
      duration(row.longest),
      row.is_open && "…",
    ),
    h(row.errors ? "td.figure.error" : "td.figure.dim", null, count(row.errors)),
    h(row.interrupted ? "td.figure.warn" : "td.figure.dim", null, count(row.interrupted)),
  );
}
