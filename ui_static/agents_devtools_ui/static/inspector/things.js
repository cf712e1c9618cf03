/** A span, an incident, a schedule or a connection in the inspector. */

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dateTime, dollars, duration, instanceName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { facts } from "../widgets/controls.js";
import { badge, cause, tone } from "../widgets/status.js";
import { HOME_TABS, jsonSection, links, section } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("./inspector.js").Details} Details */

/** @param {number} seq @param {string} kind @returns {Promise<Details | null>} */
export async function describe(seq, kind) {
  const [row] = Object.hasOwn(HOME_TABS, kind) ? await read(kind, { seq }) : [];
  if (!row) return null;
  return kind === "span" ? span(row) : other(row, kind);
}

/** @param {Row} row @param {string} id */
function itsEvents(row, id) {
  return { tab: "stream", q: id, sel: `event:${row.first_seq}` };
}

/** @param {Row} row @returns {Details} */
function span(row) {
  const known = (/** @type {number | null} */ value, format = count) =>
    value !== null && format(value);
  const stack = Array.isArray(row.stack) ? row.stack.join("\n") : row.stack;
  return {
    title: [badge(row.status), row.name ?? row.kind],
    body: (folds) => [
      row.error && h(`p.callout.${tone(row.status)}`, null, cause(row.error)),
      facts([
        [t("kind"), row.kind],
        [t("instance"), instanceName(row.instance)],
        [t("started"), dateTime(row.started_at)],
        [t("duration"), duration(row.duration_ms)],
        [t("model"), row.model],
        [t("tokens.input"), known(row.input_tokens)],
        [t("tokens.cached"), known(row.cached_tokens)],
        [t("tokens.output"), known(row.output_tokens)],
        [t("cost"), known(row.cost_usd, dollars)],
        [t("id"), row.span_id],
      ]),
      links([
        itsEvents(row, row.span_id.startsWith(row.run_id) ? row.run_id : row.span_id),
        { tab: "timeline" },
        row.kind === "turn" && { tab: "recovery" },
      ]),
      jsonSection(t("input"), row.input, folds),
      jsonSection(t("output"), row.output, folds),
      typeof stack === "string" && section(t("stack"), h("pre", null, stack)),
      jsonSection(t("attributes"), row.attributes, folds),
    ],
  };
}

/** @param {Row} row @param {string} kind @returns {Details} */
function other(row, kind) {
  const id = row[`${kind}_id`];
  const shown = Object.entries(row).filter(
    ([key, value]) => value !== null && !key.endsWith("_seq"),
  );
  return {
    title: [badge(row.status), row.callback ?? id],
    body: (folds) => [
      links([
        itsEvents(row, id),
        { tab: "timeline", sel: `event:${row.first_seq}` },
        { tab: HOME_TABS[kind] },
      ]),
      jsonSection(t("inspector.row", { view: `${kind}s` }), Object.fromEntries(shown), folds),
    ],
  };
}
