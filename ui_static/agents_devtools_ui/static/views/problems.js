/** What is wrong and what to do, worst first. */

import { h, patch } from "../core/dom.js";
import { clock, dollars, duration, instanceName } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { href, selected } from "../core/route.js";
import { problems, showMoreProblems } from "../frame/problems.js";
import { button, emptyState } from "../widgets/controls.js";
import { withLocations } from "../widgets/locations.js";
import { badge, tone } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

/** @returns {import("../main.js").View} */
export function create() {
  const element = h("div.problems.scrolls");

  async function refresh() {
    const known = problems();
    if (!known) return patch(element, emptyState(t("problems.looking")));
    const hidden = known.total - known.findings.length;
    patch(
      element,
      known.total === 0 && emptyState(t("problems.none"), t("problems.hint")),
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
    row.wasted_tokens !== null && t("problems.tokens", { n: row.wasted_tokens }),
    row.wasted_usd !== null && dollars(row.wasted_usd),
  ].filter(Boolean);
  return h(
    `article.finding.${tone(row.severity)}`,
    { key: row.place, "data-rule": row.rule },
    h(
      "div.finding-head",
      null,
      badge(row.severity, word("severity", row.severity)),
      h("h2", { lang: "en" }, row.title),
      row.occurrences > 1 && h("span.times", null, t("problems.times", { n: row.occurrences })),
      row.instance !== null && h("span.clipped.dim", null, instanceName(row.instance)),
      row.last_at !== null && h("span.time.dim", null, clock(row.last_at, false)),
    ),
    h("p.summary", { lang: "en" }, withLocations(row.summary)),
    h("p.advice.dim", { lang: "en" }, row.advice),
    h(
      "div.finding-foot",
      null,
      row.run_id !== null &&
        h("a", { href: href({ tab: "runs", run: row.run_id, sel: null }) }, t("problems.openRun")),
      row.evidence.length > 0 &&
        h("span.proof", null, h("span.dim", null, t("problems.evidence")), row.evidence.map(proof)),
      waste.length > 0 && h("span.dim", null, t("problems.wasted", { what: waste.join(" · ") })),
      h("code.dim", null, row.rule),
    ),
  );
}

/** @param {number} seq */
function proof(seq) {
  const isShown = seq === selected("event") || null;
  return h("a", { href: href({ sel: `event:${seq}` }), "aria-current": isShown }, `#${seq}`);
}
