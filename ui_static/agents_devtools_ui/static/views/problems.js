/** What is wrong and what to do, worst first. */

import { h, patch } from "../core/dom.js";
import { isReadingLogs } from "../core/feed.js";
import { clock, dollars, duration, instanceName } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { href, param, selected } from "../core/route.js";
import { problems, showMoreProblems } from "../frame/problems.js";
import { button, emptyState } from "../widgets/controls.js";
import { withLocations } from "../widgets/locations.js";
import { badge, tone } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

const OF_THE_CONTEXT = ["cache-miss", "context-growth", "context-overflow"];
const OF_A_FAILURE = ["run-failed", "recovery-failed"];

/** @returns {import("../main.js").View} */
export function create() {
  const element = h("div.problems.scrolls");

  async function refresh() {
    const known = problems();
    if (!known)
      return patch(
        element,
        emptyState(t(isReadingLogs() ? "problems.waiting" : "problems.looking")),
      );
    const isOfOne = param("about") !== null;
    const hidden = isOfOne ? 0 : known.total - known.findings.length;
    patch(
      element,
      isOfOne &&
        h(
          "p.of-run",
          null,
          `${t(param("of") === null ? "problems.ofRun" : "problems.ofSchedule")} `,
          h("a", { href: href({ about: null }) }, t("problems.all")),
        ),
      known.total === 0 &&
        (known.has_activity
          ? emptyState(t("problems.none"), t("problems.hint"))
          : emptyState(t("problems.noActivity"), t("problems.noActivity.hint"))),
      known.findings.map(finding),
      hidden > 0 &&
        h("div.pager", null, button(t("problems.more", { n: hidden }), showMoreProblems)),
    );
  }

  return { element, refresh };
}

/** @param {Row} row */
function finding(row) {
  const waste = [
    row.wasted_ms !== null && duration(row.wasted_ms),
    row.wasted_tokens !== null && t("context.tokens", { n: row.wasted_tokens }),
    row.wasted_usd !== null && dollars(row.wasted_usd),
  ].filter(Boolean);
  return h(
    `article.finding.${tone(row.severity)}`,
    { key: row.place, "data-rule": row.rule },
    h(
      "div.finding-head",
      null,
      badge(row.severity, word("severity", row.severity)),
      h("h2", null, word("title", row.rule, row.title)),
      row.occurrences > 1 && h("span.times", null, t("problems.times", { n: row.occurrences })),
      row.instance !== null && h("span.clipped.dim", null, instanceName(row.instance)),
      row.last_at !== null && h("span.time.dim", null, clock(row.last_at, false)),
    ),
    h("p.summary", { lang: "en" }, withLocations(row.summary)),
    h("p.advice.dim", null, advice(row)),
    h(
      "div.finding-foot",
      null,
      row.run_id !== null && runLink(row),
      row.other_runs > 0 &&
        h("a", { href: href({ about: null }) }, t("problems.otherRuns", { n: row.other_runs })),
      row.evidence.length > 0 &&
        h("span.proof", null, h("span.dim", null, t("problems.evidence")), row.evidence.map(proof)),
      waste.length > 0 && h("span.dim", null, t("problems.wasted", { what: waste.join(" · ") })),
      h("code.dim", null, row.rule),
    ),
  );
}

/** @param {Row} finding */
function runLink({ rule, run_id: run }) {
  const pane = OF_THE_CONTEXT.includes(rule) && "context";
  const target = href({ tab: "runs", run, pane, sel: null });
  return h("a", { href: target }, t("problems.openRun"));
}

/** The collector has the English, and that of the user's own rules. @param {Row} row */
function advice({ rule, group_key: key, advice: english }) {
  const [reason, cause] = key.split(":");
  const ofRule = word("advice", rule, english);
  if (OF_A_FAILURE.includes(rule)) return word("advice", `failure.${reason}`, ofRule);
  return word("advice", `${rule}.${reason}.${cause}`, word("advice", `${rule}.${reason}`, ofRule));
}

/** @param {number} seq */
function proof(seq) {
  const isShown = seq === selected("event") || null;
  return h("a", { href: href({ sel: `event:${seq}` }), "aria-current": isShown }, `#${seq}`);
}
