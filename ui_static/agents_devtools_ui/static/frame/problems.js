/** The findings: read once for the tab's count, the Problems view and the marks in other views. */

import { read, scope } from "../core/api.js";
import { h } from "../core/dom.js";
import { feed, horizon, isFlooded, isReadingLogs } from "../core/feed.js";
import { count } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { Refresher } from "../core/refresher.js";
import { adjust, href, numberParam, param } from "../core/route.js";
import { badge, SHAPES, tone } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

const PAGE = 100;
// Running the rules costs more than any other read, and their answer changes slowly.
const REST_MS = 3000;

/** @type {Row | null} */
let latest = null;
/** @type {Map<string, Row>} */
let marks = new Map();
let readFor = "";
let onChange = () => {};

const asked = () => ({
  limit: Math.floor(numberParam("page.problems") ?? PAGE),
  about: param("about"),
  of: param("of"),
});
// A log that is followed is rewritten often, and its findings stay until the next ones come.
const generation = () => feed.generation - feed.rewrites;
const scopeKey = () => JSON.stringify([generation(), { ...scope(), at: null }, asked()]);
const datasetKey = () => `${generation()} ${scope().dataset}`;
let markedFor = "";
let askedFor = "";
let askedUntil = -1;

const refresher = new Refresher(async () => {
  const [key, dataset] = [scopeKey(), datasetKey()];
  // To diagnose an event costs more than to index it, so a mere count waits for a flood to end.
  if (isReadingLogs() || (isFlooded() && key === readFor && param("tab") !== "problems")) {
    askedUntil = -1;
    return;
  }
  const { limit, about, of } = asked();
  // In this order, one pass of the rules answers both.
  const query = of === null ? "run_problems" : "schedule_problems";
  const own = about === null ? null : await read(query, { run: about, schedule: about, of });
  const [row] = await read("problems", { limit });
  if (own) row.findings = own;
  const isSame = key === readFor && JSON.stringify(row) === JSON.stringify(latest);
  [latest, readFor, markedFor] = [row, key, dataset];
  marks = new Map(row.marks.map((/** @type {Row} */ one) => [`${one.kind} ${one.id}`, one]));
  if (!isSame) onChange();
}, REST_MS);

/** Read again: at once for another scope, and at leisure as events arrive or play. */
export function refreshProblems() {
  if (isReadingLogs()) return;
  const until = horizon();
  const isScrubbed = until !== askedUntil && param("at") !== null && param("tab") === "problems";
  if (scopeKey() !== askedFor || isScrubbed) refresher.now();
  else if (until !== askedUntil) refresher.soon();
  [askedFor, askedUntil] = [scopeKey(), until];
}

/** @param {() => void} listener */
export function onProblems(listener) {
  onChange = listener;
}

/** The findings of the scope on show, or null until they are known. */
export function problems() {
  return readFor === scopeKey() ? latest : null;
}

export function showMoreProblems() {
  adjust({ "page.problems": asked().limit + PAGE });
  readFor = scopeKey();
  refreshProblems();
}

export function problemCount() {
  const known = problems();
  if (!known?.total) return null;
  const title = t("problems.count", { n: known.total });
  return h(`span.problem-count.${known.errors ? "error" : "warn"}`, { title }, count(known.total));
}

/** @param {string} kind @param {string} id */
const markOf = (kind, id) => (markedFor === datasetKey() ? marks.get(`${kind} ${id}`) : undefined);

const titlesOf = (/** @type {Row} */ { titles }) =>
  titles.map((/** @type {string[]} */ [rule, title]) => word("title", rule, title)).sort();

/** A small sign on something that has findings. @param {"instance" | "run"} kind @param {string} id */
export function problemMark(kind, id) {
  const found = markOf(kind, id);
  if (!found) return null;
  const title = titlesOf(found).join("\n");
  const attributes = { role: "img", "aria-label": title, title };
  return h(`span.mark.problem-mark.${tone(found.severity)}`, attributes, SHAPES.warn);
}

/**
 * The same in words, as a link to the findings.
 * @param {"run" | "schedule"} kind @param {string} id @param {string} instance
 */
export function problemLink(kind, id, instance) {
  const found = markOf(kind, kind === "schedule" ? `${instance} ${id}` : id);
  if (!found) return null;
  const target = href({
    tab: "problems",
    sel: null,
    about: id,
    of: kind === "schedule" && instance,
  });
  return h("a.problem-link", { href: target }, badge(found.severity, titlesOf(found).join(" · ")));
}
