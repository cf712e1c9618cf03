/** What a run's context came to, and so what to cut. */

import { h } from "../../core/dom.js";
import { count, dollars } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { href } from "../../core/route.js";
import { exchanged, missReason, partName, placeOf, roughly } from "../../widgets/context-words.js";
import { table } from "../../widgets/controls.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {import("../../core/dom.js").Child} Child */

const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
const share = (/** @type {number} */ some, /** @type {number} */ all) =>
  some > 0 && some < all / 200 ? "<1%" : `${Math.round((some / all) * 100)}%`;
const swatch = (/** @type {string} */ kind) =>
  h("i.swatch", { style: `background:var(--part-${kind})` });

/** @param {Row} context @returns {Child[]} */
export function contextTables(context) {
  const all = sum(Object.values(context.kinds));
  /** @param {string} name @param {string} title @param {Row[]} parts @param {string} [times] */
  const listed = (name, title, parts, times = t("context.calls")) =>
    parts.length > 0 &&
    table(
      name,
      [
        title,
        `>${t("context.size")}`,
        `>${times}`,
        `>${t("context.total")}`,
        `>${t("context.share")}`,
      ],
      parts.map((part) => partRow(part, all, name === "results")),
    );
  return [
    legend(context, all),
    notes(context),
    breaks(context.breaks),
    listed("costliest", t("context.costliest"), context.costliest),
    listed("results", t("context.results"), context.results, t("context.sent")),
    listed("unused", t("context.unused"), context.unused),
  ];
}

/** @param {Row} context @param {number} all */
function legend({ kinds, calls }, all) {
  const has = (/** @type {(call: Row) => unknown} */ test) => calls.some(test);
  const mark = (
    /** @type {string} */ shape,
    /** @type {string} */ tone,
    /** @type {string} */ label,
  ) => h("span", null, h(`span.mark.${tone}`, null, shape), label);
  const total = (/** @type {string} */ name) =>
    sum(calls.map((/** @type {Row} */ one) => one[name] ?? 0));
  return h(
    "div.legend",
    null,
    Object.entries(kinds)
      .sort((a, b) => b[1] - a[1])
      .map(([kind, tokens]) =>
        h("span", null, swatch(kind), `${word("part", kind)} ${share(tokens, all)}`),
      ),
    has((one) => one.cached_tokens !== null && one.input_tokens) &&
      h(
        "span",
        null,
        h("i.swatch.cached"),
        `${t("context.cached")} ${share(total("cached_tokens"), total("input_tokens"))}`,
      ),
    has((one) => one.miss && !one.miss.is_compaction) && mark("▼", "warn", t("context.miss")),
    has((one) => one.miss?.is_compaction ?? one.is_compaction) &&
      mark("◆", "plain", t("context.compaction")),
    has((one) => one.status === "error") && mark("✕", "error", word("status", "error")),
  );
}

/** @param {Row} context */
function notes({ calls, parts, skipped, fullest }) {
  const sentences = [
    parts.length > 0 ? t("context.estimates") : t("context.noContent"),
    fullest &&
      t("context.fullest", { share: share(fullest.tokens, fullest.window), n: fullest.window }),
    skipped > 0 && t("context.latest", { n: calls.length }),
  ];
  return h("p.dim.notes", null, sentences.filter(Boolean).join(" "));
}

/** @param {Row[]} groups */
function breaks(groups) {
  const row = (/** @type {Row} */ one) =>
    h(
      "tr",
      null,
      h(
        "td.about",
        null,
        h(
          "a",
          { href: href(placeOf(one.seq, 0)) },
          one.is_compaction ? t("context.compaction") : missReason(one),
        ),
        one.text_before !== null &&
          !one.is_compaction &&
          h("p", null, exchanged(one.text_before, one.text_after)),
      ),
      [count(one.calls), count(one.missed_tokens), dollars(one.wasted_usd)].map((text) =>
        h("td.figure", null, text),
      ),
    );
  const headings = [
    t("context.breaks"),
    `>${t("context.calls")}`,
    `>${t("context.missed")}`,
    `>${t("context.wasted")}`,
  ];
  return groups.length > 0 && table("breaks", headings, groups.map(row));
}

/** @param {Row} part @param {number} all @param {boolean} isGroup */
function partRow(part, all, isGroup) {
  const versions = part.versions > 1 && t("context.versions", { n: part.versions });
  return h(
    "tr",
    null,
    h(
      "td.about.clipped",
      null,
      swatch(part.kind),
      h(
        "a",
        { href: href(placeOf(part.seq, part.position)) },
        isGroup ? (part.name ?? t("unknown")) : partName(part.kind, part.name),
      ),
      h(
        "span.dim",
        null,
        " ",
        isGroup
          ? t("context.resultCount", { n: part.versions })
          : [versions && `(${versions}) `, part.kind !== "tools" && part.preview],
      ),
    ),
    [
      `≈ ${count(roughly(part.tokens))}`,
      count(part.calls),
      `≈ ${count(roughly(part.total))}`,
      share(part.total, all),
    ].map((text) => h("td.figure", null, text)),
  );
}
