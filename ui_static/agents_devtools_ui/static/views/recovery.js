/** Recovery chains, and chat turns with their true outcome. */

import { h, patch } from "../core/dom.js";
import { clock, duration, instanceName, millis } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { href, selected } from "../core/route.js";
import { howToFill } from "../frame/tabs.js";
import { emptyState, selectable, table } from "../widgets/controls.js";
import { Pager } from "../widgets/pager.js";
import { badge, cause, tone } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

const MOST_PIPS = 12;
const OPEN_AT_FIRST = 3;
const FIRST_STEPS = 5; // of a long chain; the collector leaves out its middle

/** @returns {import("../main.js").View} */
export function create() {
  const element = h("div.recovery.scrolls");
  const incidents = new Pager("incidents", 12);
  const turns = new Pager("turns", 40);

  async function refresh() {
    const [chains, taken] = await Promise.all([
      incidents.rows(selected("incident")),
      turns.rows(selected("span")),
    ]);
    const headings = [t("outcome"), t("started"), t("instance"), `>${t("duration")}`, t("cause")];
    patch(
      element,
      h(
        "section",
        { key: "incidents" },
        h("h2", null, t("recovery.incidents")),
        chains.length
          ? chains.map(incident)
          : emptyState(t("recovery.none"), t("recovery.hint"), howToFill("recovery")),
        incidents.controls(),
      ),
      taken.length > 0 &&
        h(
          "section",
          { key: "turns" },
          h("h2", null, t("recovery.turns")),
          table("turns", headings, taken.map(turn)),
          turns.controls(),
        ),
    );
  }

  return { element, refresh };
}

/** @param {Row} row */
function turn(row) {
  const sel = `span:${row.first_seq}`;
  return h(
    "tr",
    selectable(sel, row.first_seq === selected("span")),
    h("td", null, badge(row.status)),
    h("td.time", null, h("a", { href: href({ sel }) }, clock(row.started_at))),
    h("td.clipped", { title: instanceName(row.instance) }, instanceName(row.instance)),
    h("td.figure", null, duration(row.duration_ms)),
    h("td.wide", null, cause(row.error)),
  );
}

/** @param {Row} row @param {number} place */
function incident(row, place) {
  const sel = `incident:${row.first_seq}`;
  const isSelected = row.first_seq === selected("incident");
  const hasGivenUp = tone(row.status) === "error";
  const summary = h(
    "summary",
    null,
    badge(row.status, row.status === "completed" ? t("recovery.recovered") : undefined),
    h("strong.clipped", null, instanceName(row.instance)),
    attempts(row),
    h(
      "span.reason.clipped",
      { title: row.reason },
      row.reason ?? (hasGivenUp && h("span.dim", null, t("recovery.noReason"))),
    ),
    h("span.time.dim", null, clock(row.started_at)),
    h("span.figure", null, duration(row.duration_ms)),
  );
  return h(
    "details.incident",
    { ...selectable(sel, isSelected), open: isSelected || place < OPEN_AT_FIRST },
    summary,
    h("ol.chain", null, steps(row)),
    row.partial_text &&
      h(
        "p.partial",
        null,
        h("span.dim", null, t("recovery.partial")),
        h("q", null, row.partial_text),
      ),
    h(
      "p.footnote.dim",
      null,
      row.kind && `${row.kind} · `,
      h("a", { href: href({ sel }) }, row.incident_id),
    ),
  );
}

/** @param {Row} row */
function attempts({ attempts: made, max_attempts: most, status }) {
  const pips = Array.from({ length: Math.min(Math.max(made, most ?? 0), MOST_PIPS) }, (_, n) =>
    h(n < made ? "i.used" : "i"),
  );
  const label =
    most === null
      ? t("recovery.attempts", { n: made })
      : t("recovery.attemptsOf", { n: made, most });
  return h(
    `span.attempts.${tone(status)}`,
    null,
    h("span.pips", { "aria-hidden": true }, pips),
    label,
  );
}

/** @param {Row} row */
function steps({ steps: shown, step_count: total }) {
  const omitted = total - shown.length;
  return shown.map((/** @type {Row} */ step, /** @type {number} */ n) => {
    const isAfterGap = omitted > 0 && n === FIRST_STEPS;
    const wait = n > 0 && !isAfterGap && `+${duration(millis(step.ts) - millis(shown[n - 1].ts))}`;
    return [
      isAfterGap && h("li.omitted.dim", null, t("recovery.omitted", { n: omitted })),
      h(
        `li.step.${tone(step.step)}`,
        null,
        h("a", { href: href({ sel: `event:${step.seq}` }) }, word("step", step.step)),
        h("span.figure.dim", null, wait || clock(step.ts)),
        h("span.why", null, step.reason),
      ),
    ];
  });
}
