/** The tokens and cost of each span with all beneath it, from the shares that the run's totals add. */

import { h } from "../../core/dom.js";
import { count, dollars, UNKNOWN } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { estimate } from "../../widgets/estimate.js";
import { isOpen } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */

const COSTS = ["cost_usd", "estimated_cost_usd"];
const FIGURES = [
  "input_tokens",
  "output_tokens",
  "estimated_input_tokens",
  "estimated_output_tokens",
  ...COSTS,
];
// A total that a span reports makes up for what is `unknown` beneath it, but not for what is `lost`.
const FLAGS = ["areTokensLost", "isCostLost", "areTokensUnknown", "isCostUnknown", "hasNoPrice"];

const hasTokens = (/** @type {Row} */ row) => (row.input_tokens ?? row.output_tokens) != null;

/** @param {Row} sum @param {Row} part */
function add(sum, part) {
  for (const name of FIGURES) if (part[name] != null) sum[name] = (sum[name] ?? 0) + part[name];
  for (const name of FLAGS) sum[name] ||= part[name];
  return sum;
}

/** @param {Row} share */
const flagged = (share) => ({
  ...share,
  areTokensLost: share.is_unreported,
  isCostLost: share.is_unreported || share.is_unpriced,
  isCostUnknown: share.cost_usd === null && hasTokens(share),
  hasNoPrice: share.estimated_input_tokens !== null && share.estimated_cost_usd === null,
});

/**
 * Give `usage` to each span that is a model call, reports usage, or has such a span beneath it.
 * @param {Row[]} tree @param {Row[]} shares @param {Row} run
 */
export function addUsage(tree, shares, run) {
  const bySpan = Map.groupBy(shares, (share) => share.span_id);
  const isOneTree = tree.filter((span) => span.depth === 0).length === 1;
  for (const span of tree.toReversed()) {
    const own = bySpan.get(span.span_id)?.map(flagged) ?? [];
    const beneath = span.children.flatMap((/** @type {Row} */ child) => child.usage ?? []);
    const hasEnded = span.kind === "llm" && !isOpen(span) && span.status !== "waiting";
    if (own.length + beneath.length === 0 && !hasEnded) continue;
    const sum = [...own, ...beneath].reduce(add, {});
    // As the run's total is rounded, or a last digit could differ.
    for (const name of COSTS) sum[name] &&= Number(sum[name].toFixed(12));
    if (hasTokens(span)) sum.areTokensUnknown = false;
    if (span.cost_usd != null) sum.isCostUnknown = false;
    if (!hasTokens(sum) && sum.cost_usd == null) sum.areTokensUnknown = sum.isCostUnknown = true;
    // The run counts this span's excess over its calls only as part of a total above it.
    if (span.input_tokens > sum.input_tokens || span.output_tokens > sum.output_tokens)
      sum.areTokensUnknown = sum.isCostUnknown = true;
    const isRoot = span.depth === 0;
    const mayLackSpans =
      span.isMissing ||
      (run.incomplete && span.kind !== "llm") ||
      (isRoot && run.missing_spans > 0 && span.kind !== "llm");
    const [tokens, cost] =
      isRoot && isOneTree
        ? [run.are_tokens_partial, run.is_cost_partial]
        : [
            mayLackSpans || sum.areTokensLost || sum.areTokensUnknown,
            mayLackSpans || sum.isCostLost || sum.isCostUnknown,
          ];
    span.usage = Object.assign(sum, { areTokensPartial: tokens, isCostPartial: cost });
    span.isCounted = own.length > 0;
  }
}

/** The grid's columns for the longest figures, or null if there would only be dashes. @param {Row[]} tree */
export function usageColumns(tree) {
  const sums = tree.flatMap((span) => span.usage ?? []);
  if (!sums.some((sum) => FIGURES.some((name) => sum[name] != null))) return null;
  const tokens = sums.map(
    (sum) =>
      (sum.input_tokens ?? sum.estimated_input_tokens ?? 0) +
      (sum.output_tokens ?? sum.estimated_output_tokens ?? 0),
  );
  const costs = sums.map((sum) => sum.cost_usd ?? sum.estimated_cost_usd).filter(Boolean);
  const hasMarks = sums.some((sum) => sum.isCostPartial || sum.estimated_input_tokens != null);
  /** The smallest cost has the most digits. @param {number[]} all @param {(value: number) => string} format */
  const width = (all, format) => {
    const ends = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b), all[0]));
    return Math.max(...ends.map((end) => format(end).length + (hasMarks ? 2 : 0)), 6);
  };
  return `[tokens] ${width(tokens, count)}ch [cost] ${width(costs, dollars)}ch`;
}

/** The two cells of a row, marked as in the list of runs. @param {Row} span */
export function usageCells({ usage }) {
  if (!usage) return [h("span.tokens"), h("span.cost")];
  const { input_tokens: input, output_tokens: output, cost_usd: cost } = usage;
  const { estimated_input_tokens: moreInput, estimated_output_tokens: moreOutput } = usage;
  const moreTokens = moreInput == null ? null : moreInput + (moreOutput ?? 0);
  const moreCost = usage.hasNoPrice ? null : usage.estimated_cost_usd;
  const atLeast = (/** @type {boolean} */ isPartial) => (isPartial ? "≥ " : "");
  const title = [
    hasTokens(usage)
      ? atLeast(usage.areTokensPartial) +
        t("run.usage", { input: count(input), output: count(output) })
      : t("run.tokensUnknown"),
    cost == null ? t("run.costUnknown") : atLeast(usage.isCostPartial) + dollars(cost),
    moreTokens !== null &&
      `${t(hasTokens(usage) ? "estimate.rest" : "estimate.all")} ≈ ${t("run.usage", { input: count(moreInput), output: count(moreOutput) })}`,
    moreCost != null && `≈ ${dollars(moreCost)}`,
  ]
    .filter(Boolean)
    .join(" · ");
  return [
    h(
      "span.tokens.figure",
      { title },
      hasTokens(usage)
        ? atLeast(usage.areTokensPartial) + count((input ?? 0) + (output ?? 0))
        : estimate(moreTokens, count) || UNKNOWN,
    ),
    h(
      "span.cost.figure",
      { title },
      cost == null
        ? estimate(moreCost, dollars) || UNKNOWN
        : atLeast(usage.isCostPartial) + dollars(cost),
    ),
  ];
}
