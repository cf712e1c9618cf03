/** The run's tree beside its time. */

import { h, patch } from "../../core/dom.js";
import { duration } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { adjust, go, selected } from "../../core/route.js";
import { present, timeOf } from "../../widgets/elapsed.js";
import { mark, tone } from "../../widgets/status.js";
import { VirtualList } from "../../widgets/virtual-list.js";

/** @typedef {import("../../core/api.js").Row} Row */

const DEEPEST_INDENT = 9;

export function createWaterfall() {
  const element = h("div.waterfall", { "data-own": true });
  const list = new VirtualList(t("run.waterfall"), row, () => list.draw());
  /** @type {Row[]} */
  let rows = [];
  let axis = { first: 0, length: 1, isTimed: true };
  /** @type {Map<number, number>} For a run without times: the place of each moment in order. */
  let ranks = new Map();
  /** @type {number | null} */
  let revealed = null;

  /** @param {number} ms */
  const place = (ms) =>
    (axis.isTimed ? (ms - axis.first) / axis.length : (ranks.get(ms) ?? ranks.size) / ranks.size) *
    100;

  /** @param {number} index */
  function row(index) {
    const span = rows[index];
    const indent = { style: `padding-left:${Math.min(span.depth, DEEPEST_INDENT) * 10}px` };
    if (span.isMissing) {
      const label = h(
        "span.label.dim",
        indent,
        mark("warn"),
        h("em.clipped", null, t("run.missingParent", { id: span.span_id })),
      );
      return h("div.bar-row", { key: span.seq, role: "option", "aria-disabled": true }, label);
    }
    const [left, right] = [place(span.start), span.end === null ? 100 : place(span.end)];
    const waited =
      span.first_token_ms !== null &&
      span.duration_ms &&
      (span.first_token_ms / span.duration_ms) * 100;
    const isGap = span.inferred && span.kind === "tool";
    const isCritical = axis.isTimed && span.isCritical;
    return h(
      "div.bar-row",
      {
        key: span.seq,
        role: "option",
        "aria-selected": span.seq === selected("span"),
        title: [
          span.name,
          word("kind", span.kind),
          isGap && t("run.gap"),
          isCritical && t("run.critical"),
          span.first_token_ms !== null &&
            `${t("span.firstToken")} ${duration(span.first_token_ms)}`,
        ]
          .filter(Boolean)
          .join(" · "),
        onclick: () => go({ sel: `span:${span.seq}` }),
      },
      h(
        "span.label",
        indent,
        mark(span.status),
        span.depth > DEEPEST_INDENT && h("span.dim", null, `${span.depth}›`),
        h("span.clipped", null, span.name ?? span.kind),
        span.inferred && h("span.inferred", null, t("inferred")),
        span.retry && h("span.retry", null, t("run.retry", { n: span.retry })),
      ),
      h(
        "span.track",
        null,
        h(`i.${tone(span.status)}`, {
          "data-critical": isCritical,
          "data-gap": isGap,
          style: `left:${left}%;width:${Math.max(right - left, 0)}%;--waited:${waited || 0}%`,
        }),
      ),
      axis.isTimed &&
        h("span.figure", null, isGap && span.duration_ms !== null && "≤ ", timeOf(span)),
      axis.isTimed &&
        h("span.figure.dim", null, span.children.length > 0 && duration(span.self_ms)),
    );
  }

  /** @param {Row[]} tree */
  function show(tree) {
    rows = tree;
    const spans = tree.filter((span) => !span.isMissing);
    const first = spans.reduce((least, span) => Math.min(least, span.start), Infinity);
    const isGrowing = spans.some((span) => span.end === null && span.is_timed);
    const last = spans.reduce(
      (most, span) => Math.max(most, span.end ?? span.start),
      (isGrowing && present()) || first,
    );
    axis = { first, length: last - first || 1, isTimed: spans.some((span) => span.is_timed) };
    const moments = axis.isTimed
      ? []
      : spans.flatMap((span) => [span.start, span.end ?? span.start]);
    ranks = new Map([...new Set(moments)].sort((a, b) => a - b).map((ms, rank) => [ms, rank]));
    element.classList.toggle("untimed", !axis.isTimed);
    const scale = axis.isTimed
      ? [h("span", null, "0"), h("span", null, duration(last - first))]
      : t("run.inOrder");
    const legend = (/** @type {string} */ name, /** @type {string} */ label) =>
      h("span", null, h(`i.${name}`), label);
    list.catchUp();
    patch(
      element,
      h(
        "div.bar-row.heading",
        { "aria-hidden": true },
        h("span", null, t("run.spans", { n: spans.length })),
        h("span.scale", null, scale),
        axis.isTimed && [
          h("span.figure", null, t("run.total")),
          h("span.figure", null, t("run.self")),
        ],
      ),
      list.element,
      axis.isTimed &&
        h(
          "div.legend.dim",
          null,
          legend("critical", t("run.critical")),
          legend("aside", t("run.parallel")),
          legend("waited", t("run.beforeFirstToken")),
          spans.some((span) => span.inferred && span.kind === "tool") &&
            legend("gap", t("run.gap")),
        ),
    );
    list.resize(rows.length);
    const index = rows.findIndex((span) => span.seq === selected("span"));
    if (index >= 0 && selected("span") !== revealed && element.checkVisibility()) {
      list.reveal(index);
      revealed = selected("span");
    }
    list.draw();
  }

  /** @param {KeyboardEvent} event */
  function onKey({ key }) {
    /** @type {Record<string, number>} */
    const moves = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };
    const spans = rows.filter((span) => !span.isMissing);
    if (!Object.hasOwn(moves, key) || spans.length === 0) return false;
    const index = spans.findIndex((span) => span.seq === selected("span")) + moves[key];
    adjust({ sel: `span:${spans[Math.min(Math.max(index, 0), spans.length - 1)].seq}` });
    return true;
  }

  return { element, show, onKey };
}
