/** A run's outcome and totals, and the conversation around it. */

import { h } from "../../core/dom.js";
import { count, dollars, instanceName } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { href, param } from "../../core/route.js";
import { pauseLink } from "../../frame/pauses.js";
import { problemLink } from "../../frame/problems.js";
import { table } from "../../widgets/controls.js";
import { timeOf } from "../../widgets/elapsed.js";
import { howToGetUsage } from "../../widgets/estimate.js";
import { editMark, howOf } from "../../widgets/given.js";
import { badge, isOpen, mark } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */

/** @param {Row} run @param {Row[]} tree @param {Row[]} conversation @param {import("../../core/dom.js").Child} panes */
export function runHeader(run, tree, conversation, panes) {
  const neighbour = (/** @type {Row} */ other) =>
    h(
      "a.neighbour",
      {
        key: other.run_id,
        href: href({ run: other.run_id, sel: null }),
        "aria-current": other.run_id === run.run_id || null,
      },
      mark(other.status),
      h("span.clipped", null, other.input ?? other.run_id),
    );
  return h(
    "div.run-head",
    null,
    h(
      "div.run-title",
      null,
      h(
        "a",
        { href: href({ run: null, sel: null }) },
        `← ${t(param("withFile") ? "batch.back" : "tab.runs")}`,
      ),
      badge(run.status),
      h("h2.clipped", null, run.input?.slice(0, 200) ?? run.name ?? run.run_id),
      panes,
    ),
    h(
      "div.run-facts.dim",
      null,
      h("span", null, instanceName(run.instance)),
      run.user !== null &&
        h("span.clipped.user", { title: run.user }, t("run.user", { id: run.user })),
      (run.duration_ms !== null || isOpen(run)) && h("span", null, timeOf(run)),
      isOpen(run) && pauseLink(tree.map((span) => span.span_id)),
      tree.some(howOf) && editMark(t("given.inRun")),
      run.errors > 0 && h("span", null, t("count.errors", { n: run.errors })),
      totals(run, tree),
      estimated(run),
      problemLink("run", run.run_id, run.instance),
      run.inferred && h("span.inferred", { title: t("span.inferredRun") }, t("inferred")),
      run.commit &&
        h("span", { title: run.commit }, t("run.commit", { id: run.commit.slice(0, 7) })),
      run.command && h("code.clipped.command", { title: run.command }, run.command),
      run.incomplete && badge("warn", t("run.incomplete")),
      run.missing_spans > 0 && badge("warn", t("run.missing", { n: run.missing_spans })),
    ),
    conversation.length > 1 &&
      h(
        "div.neighbours",
        null,
        h("span.dim", null, t("run.conversation")),
        conversation.map(neighbour),
      ),
  );
}

/** @param {Row} run @param {Row[]} tree */
function totals(run, tree) {
  if (run.counted_spans.length === 0 && !run.unread && run.estimated_input_tokens === null)
    return null;
  const ids = new Set(run.counted_spans);
  const line = (/** @type {Row} */ span) =>
    h(
      "tr",
      { key: span.seq },
      h(
        "td.clipped",
        null,
        h("a", { href: href({ sel: `span:${span.seq}` }) }, span.name ?? span.kind),
      ),
      [count(span.input_tokens), count(span.output_tokens), dollars(span.cost_usd)].map((text) =>
        h("td.figure", null, text),
      ),
    );
  const { are_tokens_partial: areTokensPartial, is_cost_partial: isPartial } = run;
  const cost =
    run.cost_usd === null
      ? t("run.costUnknown")
      : `${isPartial ? "≥ " : ""}${dollars(run.cost_usd)}`;
  const usage = t("run.usage", {
    input: count(run.input_tokens),
    output: count(run.output_tokens),
  });
  const isUnknown = run.input_tokens === null && run.output_tokens === null;
  const tokens = isUnknown ? t("run.tokensUnknown") : `${areTokensPartial ? "≥ " : ""}${usage}`;
  const [unpriced, unreported] = [run.unpriced - run.unread, run.unreported - run.unread];
  const headings = [t("run.counted"), `>${t("input")}`, `>${t("output")}`, `>${t("cost")}`];
  return h(
    "details.menu.totals",
    null,
    h("summary.count", null, `${tokens} · ${cost}`),
    h(
      "div.popup",
      null,
      ids.size > 0 &&
        table("counted", headings, tree.filter((span) => ids.has(span.span_id)).map(line)),
      ids.size >= 200 && h("p.dim", null, t("sql.cut", { n: ids.size })),
      run.cached_tokens > 0 && h("p.dim", null, t("run.cached", { n: run.cached_tokens })),
      unpriced > 0 && h("p.dim", null, t("run.unpriced", { n: unpriced })),
      unreported > 0 && h("p.dim", null, t("run.unreported", { n: unreported })),
      run.unread > 0 && h("p.dim", null, t("run.unread", { n: run.unread })),
    ),
  );
}

/** What the calls that reported no usage may have spent, besides the totals. @param {Row} run */
function estimated(run) {
  if (run.estimated_input_tokens === null) return null;
  const usage = t("run.usage", {
    input: count(run.estimated_input_tokens),
    output: count(run.estimated_output_tokens),
  });
  const cost = run.estimated_cost_usd === null ? "" : ` · ≈ ${dollars(run.estimated_cost_usd)}`;
  const label = t(run.counted_spans.length > 0 ? "estimate.rest" : "estimate.all");
  return h(
    "details.menu.totals",
    { key: "estimate" },
    h("summary.count.estimate", null, `${label} ≈ ${usage}${cost}`),
    h("div.popup", null, h("p", null, t("estimate.run")), h("p", null, howToGetUsage())),
  );
}
