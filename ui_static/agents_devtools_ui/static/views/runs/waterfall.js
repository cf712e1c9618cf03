/** The run's tree beside its time. */

import { h, patch } from "../../core/dom.js";
import { asInARow, duration } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { adjust, go, param, selected } from "../../core/route.js";
import { acrossReload } from "../../core/scrolling.js";
import { button } from "../../widgets/controls.js";
import { present, timeOf } from "../../widgets/elapsed.js";
import { givenMark } from "../../widgets/given.js";
import { kindIcon } from "../../widgets/kinds.js";
import { REPLAYED_SIGN, replayedMark, replayedNote } from "../../widgets/replayed.js";
import { splitter } from "../../widgets/splitter.js";
import { mark, tone } from "../../widgets/status.js";
import { VirtualList } from "../../widgets/virtual-list.js";
import { usageCells, usageColumns } from "./usage.js";
import { Zoom } from "./zoom.js";

/** @typedef {import("../../core/api.js").Row} Row */

const DEEPEST_INDENT = 9;

/** An interrupted step may have ended long before that was noticed. @param {Row} span */
const endOf = (span) => span.alive_until ?? span.end ?? span.start;

const isUnfolded = () => param("plumbing") !== null;

/** @param {number} n */
function foldButton(n) {
  const label = t(isUnfolded() ? "run.fold" : "run.unfold", { n });
  const onclick = () => go({ plumbing: !isUnfolded() });
  return button(label, onclick, { class: "link clipped", title: t("run.foldHint") });
}

export function createWaterfall() {
  const element = h("div.waterfall", { "data-own": true });
  const list = new VirtualList(t("run.waterfall"), row, () => list.draw());
  /** @type {Row[]} */
  let spansOfRun = [];
  /** @type {Row[]} Those that are not folded away. */
  let rows = [];
  let hasUsage = false;
  let axis = { first: 0, length: 1, isTimed: true };
  /** @type {Map<number, number>} For a run without times: the place of each moment in order. */
  let ranks = new Map();
  /** @type {number | null} */
  let revealed = null;
  let keptTop = acrossReload("waterfall-top", () => (element.isConnected ? list.top : null));
  let wasUnfolded = isUnfolded();
  let zoomedRun = param("run");
  const zoom = new Zoom(() => show(spansOfRun));
  const edge = splitter("label-width", () => element.querySelector(".heading > span"));
  element.addEventListener(
    "wheel",
    (event) =>
      zoom.onWheel(event, (element.querySelector(".scale") ?? element).getBoundingClientRect()),
    { passive: false },
  );

  /** @param {number} ms */
  const place = (ms) =>
    (axis.isTimed ? (ms - axis.first) / axis.length : (ranks.get(ms) ?? ranks.size) / ranks.size) *
    100;

  /** @param {number} index */
  function row(index) {
    const span = rows[index];
    const depth = span.indent;
    const indent = { style: `padding-left:${Math.min(depth, DEEPEST_INDENT) * 10}px` };
    if (span.isMissing) {
      const label = h(
        "span.label.dim",
        indent,
        mark("warn"),
        h("em.clipped", null, t("run.missingParent", { id: span.span_id })),
      );
      const attributes = { key: span.seq, role: "option", "aria-disabled": true };
      return h("div.bar-row", attributes, label, hasUsage && usageCells(span));
    }
    const [from, to] = [place(span.start), span.end === null ? 100 : place(endOf(span))];
    const [left, right] = [zoom.shown(from), zoom.shown(to)];
    const waited =
      span.first_token_ms !== null &&
      span.duration_ms &&
      (span.first_token_ms / span.duration_ms) * 100;
    const isGap = span.inferred && span.kind === "tool";
    const isCritical = axis.isTimed && !span.is_aside;
    return h(
      "div.bar-row",
      {
        key: span.seq,
        role: "option",
        "aria-selected": span.seq === selected("span"),
        title: [
          span.name,
          word("kind", span.kind),
          span.is_plumbing && t("run.plumbing"),
          span.arguments,
          span.alive_until && t("run.lastAlive"),
          span.replayed && replayedNote(span),
          isGap && t("run.gap"),
          isCritical && t("run.critical"),
          span.first_token_ms !== null &&
            `${t("span.firstToken")} ${duration(span.first_token_ms)}`,
        ]
          .filter(Boolean)
          .join(" · "),
        "data-plumbing": span.canFold,
        onclick: () => go({ sel: `span:${span.seq}` }),
        ondblclick: () => zoom.show(from - (to - from) / 10, (to - from) * 1.2 || 1),
      },
      h(
        "span.label",
        indent,
        mark(span.status),
        kindIcon(span.kind),
        depth > DEEPEST_INDENT && h("span.dim", null, `${depth}›`),
        h("span.clipped", null, span.name ?? span.kind),
        span.replayed && replayedMark(span),
        givenMark(span),
        span.arguments && h("code.clipped.dim", null, argumentsOf(span)),
        span.inferred &&
          h("span.inferred", { title: t("inferred") }, span.arguments ? "≈" : t("inferred")),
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
      axis.isTimed && h("span.figure", null, timeOf(span)),
      axis.isTimed &&
        h("span.figure.self.dim", null, span.children.length > 0 && duration(span.self_ms)),
      hasUsage && usageCells(span),
    );
  }

  /** @param {Row[]} tree */
  function show(tree) {
    spansOfRun = tree;
    const isFolded = (/** @type {Row} */ span) => span.canFold && span.seq !== selected("span");
    const folded = tree.filter(isFolded).length;
    const isHidden = isUnfolded() ? () => false : isFolded;
    for (const span of tree)
      span.indent = span.parent ? span.parent.indent + Number(!isHidden(span.parent)) : 0;
    rows = tree.filter((span) => !isHidden(span));
    // Folding moves every row, so the selection has to be found again.
    if (wasUnfolded !== isUnfolded()) revealed = null;
    wasUnfolded = isUnfolded();
    const columns = usageColumns(tree);
    hasUsage = columns !== null;
    element.style.setProperty("--usage", columns);
    element.classList.toggle("with-usage", hasUsage);
    if (zoomedRun !== param("run")) [zoomedRun, zoom.from, zoom.size] = [param("run"), 0, 100];
    const spans = tree.filter((span) => !span.isMissing);
    const first = spans.reduce((least, span) => Math.min(least, span.start), Infinity);
    const isGrowing = spans.some((span) => span.end === null && span.is_timed);
    const last = spans.reduce(
      (most, span) => Math.max(most, endOf(span)),
      (isGrowing && present()) || first,
    );
    axis = { first, length: last - first || 1, isTimed: spans.some((span) => span.is_timed) };
    const moments = axis.isTimed ? [] : spans.flatMap((span) => [span.start, endOf(span)]);
    ranks = new Map([...new Set(moments)].sort((a, b) => a - b).map((ms, rank) => [ms, rank]));
    element.classList.toggle("untimed", !axis.isTimed);
    const scale = axis.isTimed
      ? [zoom.from, zoom.from + zoom.size].map((at) =>
          h("span", null, at ? duration(((last - first) * at) / 100) : "0"),
        )
      : t("run.inOrder");
    const legend = (/** @type {string} */ name, /** @type {string} */ label) =>
      h("span", null, h(`i.${name}`), label);
    list.catchUp();
    patch(
      element,
      h(
        "div.bar-row.heading",
        null,
        h(
          "span.label",
          null,
          h("span", null, t("run.spans", { n: spans.length })),
          folded > 0 && foldButton(folded),
        ),
        h("span.scale", null, scale),
        axis.isTimed && [
          h("span.figure", null, t("run.total")),
          h("span.figure.self", null, t("run.self")),
        ],
        hasUsage && [
          h("span.tokens.figure", null, t("tokens")),
          h("span.cost.figure", null, t("cost")),
        ],
      ),
      edge,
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
          spans.some((span) => span.replayed) &&
            h("span", null, `${REPLAYED_SIGN} ${t("run.replayed")}`),
          h(
            "span.zoom",
            { title: t("run.zoomHint") },
            button(t("timeline.fit"), () => zoom.show(0, 100), {
              "aria-disabled": zoom.size === 100,
            }),
            button("−", () => zoom.by(2), { "aria-label": t("timeline.out") }),
            button("+", () => zoom.by(0.5), { "aria-label": t("timeline.in") }),
          ),
        ),
    );
    list.resize(rows.length);
    const index = rows.findIndex((span) => span.seq === selected("span"));
    if (index >= 0 && selected("span") !== revealed && element.checkVisibility()) {
      list.reveal(index);
      revealed = selected("span");
    }
    if (keptTop !== null) [list.top, keptTop] = [keptTop, null];
    list.draw();
  }

  /** @param {KeyboardEvent} event */
  function onKey({ key }) {
    /** @type {Record<string, number>} */
    const moves = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };
    const spans = rows.filter((span) => !span.isMissing);
    if (!Object.hasOwn(moves, key) || spans.length === 0) return zoom.onKey(key);
    const index = spans.findIndex((span) => span.seq === selected("span")) + moves[key];
    adjust({ sel: `span:${spans[Math.min(Math.max(index, 0), spans.length - 1)].seq}` });
    return true;
  }

  return { element, show, onKey };
}

/** A tool's argument that has the tool's own name, as `command` does, needs no label.
 * @param {import("../../core/api.js").Row} span */
function argumentsOf(span) {
  const text = asInARow(span.arguments);
  return text.startsWith(`${span.name}: `) ? text.slice(span.name.length + 2) : text;
}
