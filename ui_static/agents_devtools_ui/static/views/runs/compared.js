/** Two runs side by side, step by step. */

import { h } from "../../core/dom.js";
import { asInARow, count, dollars, duration } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { href, selected } from "../../core/route.js";
import { markedWords } from "../../widgets/context-words.js";
import { button, table } from "../../widgets/controls.js";
import { diffLines } from "../../widgets/diff.js";
import { kindIcon } from "../../widgets/kinds.js";
import { replayedMark } from "../../widgets/replayed.js";
import { mark } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */

const LONGEST_STRETCH = 8;
const MOST_ROWS = 150;

const shareOf = (/** @type {Row} */ { replayed }) =>
  t(replayed === "wholly" ? "compare.wholly" : "compare.partly");

/** @param {Row} result @param {string[]} names of the two sides */
export function comparedTotals({ before, after }, names) {
  const hasReplay = Boolean(before.replayed || after.replayed);
  /** @param {string} label @param {string} name @param {(value: number) => string} format @param {string} [flag] */
  const figure = (label, name, format, flag = "") => {
    const [old, now] = [before[name], after[name]];
    const side = (/** @type {Row} */ one) =>
      `${one[flag] && one[name] !== null ? "≥ " : ""}${format(one[name])}`;
    const isKnown = old !== null && now !== null && !before[flag] && !after[flag];
    const sign = now > old ? "+" : "−";
    const share = old ? `, ${sign}${Math.round(Math.abs(now / old - 1) * 100)}%` : "";
    return (
      (old !== null || now !== null) &&
      h(
        "div",
        null,
        h("dt.dim", null, label),
        h(
          "dd",
          null,
          `${side(before)} → ${side(after)} `,
          isKnown &&
            !hasReplay &&
            format(old) !== format(now) &&
            h(
              now > old ? "span.warn" : "span.ok",
              null,
              `${sign}${format(Math.abs(now - old))}${share}`,
            ),
        ),
      )
    );
  };
  return h(
    "dl.compared-totals",
    null,
    figure(t("duration"), "duration_ms", duration),
    figure(t("tokens.input"), "input_tokens", count, "are_tokens_partial"),
    figure(t("tokens.output"), "output_tokens", count, "are_tokens_partial"),
    figure(t("cost"), "cost_usd", dollars, "is_cost_partial"),
    hasReplay &&
      h(
        "div.of-replay",
        null,
        h(
          "dt",
          null,
          [before, after].map(
            (one) =>
              one.replayed &&
              h("span.replayed", null, `${names[one === before ? 0 : 1]}: ${shareOf(one)}`),
          ),
        ),
        h("dd.dim", null, t("compare.noSaving")),
      ),
  );
}

/**
 * @param {Row} pair of runs @param {boolean} isHere whether the other run is of the data on show
 * @param {Set<number>} opened @param {(place: number) => void} open
 * @param {(place: number) => void} showAll asks for every difference of a step
 */
export function comparedSteps({ steps, first_divergence: first }, isHere, opened, open, showAll) {
  const isSame = (/** @type {number} */ n) => steps[n]?.change === "same";
  /** @type {(HTMLElement | false)[]} */
  const rows = [];
  for (let n = 0, drawn = 0; n < steps.length; n++, drawn++) {
    let end = n;
    if (isSame(n - 1)) while (isSame(end + 1)) end++;
    if (drawn > 0 && drawn % MOST_ROWS === 0 && n > (first ?? 0) && !opened.has(n)) end = Infinity;
    if (end - n > LONGEST_STRETCH && !opened.has(n)) {
      const [from, left] = [n, Math.min(end, steps.length) - n];
      const label = t(end === Infinity ? "compare.rest" : "compare.equal", { n: left });
      const reveal = () => {
        for (let place = from; place < from + Math.min(left, MOST_ROWS); place++) opened.add(place);
        open(from);
      };
      rows.push(
        h(
          "tr",
          { key: `from ${from}` },
          h("td.folded", { colspan: 3 }, button(label, reveal, { class: "link" })),
        ),
      );
      n = end - 1;
    } else rows.push(...stepRows(steps[n], n, n === first, isHere, () => showAll(n)));
  }
  const toFirst = () =>
    document.querySelector(".compared .first")?.scrollIntoView({ block: "center" });
  const verdict =
    first === null
      ? t("compare.same")
      : button(
          t("compare.first", { n: first + 1, name: steps[first].name ?? steps[first].kind }),
          toFirst,
          { class: "link" },
        );
  return h(
    "div",
    null,
    h(`p.callout.${first === null ? "ok" : "warn"}`, null, verdict),
    table("compared", [">#", t("compare.other"), t("compare.this")], rows),
  );
}

/** The changed words of two texts, or two other values as JSON. @param {Row} found */
export function difference({ words, values }) {
  if (words) return markedWords(words);
  const side = (/** @type {string} */ tag, /** @type {string | null} */ text) =>
    text === null ? h("span.dim", null, t("compare.absent")) : h(tag, null, text);
  return h("span.exchanged", null, side("del", values[0]), " → ", side("ins", values[1]));
}

/**
 * @param {Row} step @param {number} place @param {boolean} isFirst @param {boolean} isHere
 * @param {() => void} showAll @returns {(HTMLElement | false)[]}
 */
function stepRows(step, place, isFirst, isHere, showAll) {
  const side = (/** @type {Row | null} */ one, /** @type {boolean} */ canOpen) => {
    if (!one) return h("td.absent");
    const name = one.name ?? step.name ?? step.kind;
    const tokens =
      (one.input_tokens ?? one.output_tokens) !== null &&
      t("context.tokens", { n: one.input_tokens + one.output_tokens });
    return h(
      "td",
      { "aria-current": (canOpen && one.first_seq === selected("span")) || null },
      h(
        "div.compared-step",
        { style: `padding-left:${Math.min(step.depth, 9) * 10}px` },
        mark(one.status),
        kindIcon(step.kind),
        canOpen
          ? h("a.clipped", { href: href({ sel: `span:${one.first_seq}` }) }, name)
          : h("span.clipped", null, name),
        one.replayed && replayedMark(step),
        one.retry && h("span.retry", null, t("run.retry", { n: one.retry })),
        h("code.clipped.dim", null, one.arguments && asInARow(one.arguments)),
        h(
          "span.figure.dim",
          null,
          [tokens, one.duration_ms !== null && duration(one.duration_ms)]
            .filter(Boolean)
            .join(" · "),
        ),
      ),
    );
  };
  const line = (/** @type {Row} */ one) =>
    h("p", null, h("code.dim", null, `${one.path} `), difference(one));
  const rest = [
    step.more > 0 && t("compare.more", { n: step.more }),
    step.repeated > 0 && t("compare.repeated", { n: step.repeated }),
  ].filter(Boolean);
  const sign =
    { changed: "~", added: "+", removed: "−" }[/** @type {string} */ (step.change)] ?? "";
  const classes = `${step.change}${isFirst ? ".first" : ""}`;
  return [
    h(
      `tr.pair.${classes}`,
      { key: place },
      h("td.figure.dim", null, `${sign} ${place + 1}`),
      side(step.before, isHere),
      side(step.after, true),
    ),
    (step.change === "changed" || Boolean(step.edit)) &&
      h(
        "tr.differences",
        { key: place },
        h("td"),
        h(
          "td",
          { colspan: 2 },
          step.differences.map(line),
          Boolean(step.edit) && diffLines(step.edit),
          rest.length > 0 &&
            h(
              "p.dim",
              null,
              `${rest.join(" · ")} · `,
              button(t("compare.all"), showAll, { class: "link" }),
            ),
        ),
      ),
  ];
}
