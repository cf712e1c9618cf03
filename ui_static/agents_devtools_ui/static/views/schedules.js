/** Schedules and queued jobs, as cards grouped by callback. */

import { read } from "../core/api.js";
import { h, patch } from "../core/dom.js";
import { clock, count, dateTime, duration, instanceName } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { href, onRoute, param, selected } from "../core/route.js";
import { problemLink } from "../frame/problems.js";
import { howToFill } from "../frame/tabs.js";
import { emptyState, facts, selectable } from "../widgets/controls.js";
import { timeOf } from "../widgets/elapsed.js";
import { offsetPager, skipOf } from "../widgets/pager.js";
import { badge, scheduleBadge } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

const GROUPS = 12;
const CARDS_IN_GROUP = 4;
const CARDS_ALONE = 48;

/** @returns {import("../main.js").View} */
export function create() {
  const element = h("div.schedules.scrolls");
  /** @type {number | null} */
  let revealed = null;
  let isAway = false;
  onRoute(() => {
    isAway ||= param("tab") !== "schedules";
  });

  async function revealSelection() {
    const chosen = selected("schedule");
    const isNew = chosen !== null && (chosen !== revealed || isAway) && param("callback") === null;
    [revealed, isAway] = [chosen, false];
    const [found] = isNew ? await read("schedule_place", { selected: chosen }) : [];
    if (found) skipOf("schedules").jumpTo(found.place - (found.place % GROUPS));
  }

  async function refresh() {
    await revealSelection();
    const [callback, { skip, turnTo, jumpTo }] = [param("callback"), skipOf("schedules")];
    const page =
      callback === null
        ? {
            limit: GROUPS,
            skip,
            cards: CARDS_IN_GROUP,
            skip_cards: 0,
            selected: selected("schedule") ?? 0,
          }
        : { limit: 1, skip: 0, cards: CARDS_ALONE, skip_cards: skip, selected: 0 };
    const [groups, warnings] = await Promise.all([
      read("schedule_groups", { ...page, callback }),
      read("schedule_warnings"),
    ]);
    if (skip > 0 && groups.length === 0) return jumpTo(0);
    const internal = groups.filter((one) => one.is_internal && callback === null);
    const holdsSelection = (/** @type {Row} */ one) =>
      one.cards.some((/** @type {Row} */ row) => row.first_seq === selected("schedule"));
    patch(
      element,
      warnings.map(warning),
      callback !== null &&
        h("p", null, h("a", { href: href({ callback: null }) }, t("schedules.all"))),
      groups.length === 0 &&
        emptyState(t("schedules.none"), t("schedules.hint"), howToFill("schedules")),
      h("div.groups", null, groups.filter((one) => !internal.includes(one)).map(group)),
      internal.length > 0 &&
        h(
          "details.internal",
          { open: internal.some(holdsSelection) },
          h("summary", null, t("schedules.internal", { n: internal.length }), failures(internal)),
          h("div.groups", null, internal.map(group)),
        ),
      callback === null
        ? offsetPager(skip, GROUPS, groups[0]?.total ?? 0, turnTo)
        : offsetPager(skip, CARDS_ALONE, groups[0]?.schedules ?? 0, turnTo),
    );
  }

  return { element, refresh };
}

/** @param {Row} row */
function warning({ instance, callback, count: n, seq }) {
  const values = { instance: instanceName(instance), callback, n: n ?? "?" };
  return h(
    "p.callout.warn",
    { key: `${instance} ${callback}` },
    `▲ ${t(callback === null ? "schedules.backlog" : "schedules.duplicates", values)} `,
    h("a", { href: href({ sel: `event:${seq}` }) }, t("showEvent")),
  );
}

/** @param {Row[]} groups */
function failures(groups) {
  const n = groups.reduce((sum, one) => sum + one.failed, 0);
  return n > 0 && badge("failed", t("schedules.failed", { n }));
}

/** @param {Row} row */
function group(row) {
  const isCut = param("callback") === null && row.schedules > row.cards.length;
  const isSingle = row.schedules === 1;
  return h(
    isSingle ? "section.group" : "section.group.many",
    { key: row.label },
    h(
      "div.group-head",
      null,
      h("h2.clipped", null, row.label),
      !isSingle && [
        h("span.dim", null, t("schedules.count", { n: row.schedules })),
        failures([row]),
        row.pending > 0 && badge("pending", t("schedules.pending", { n: row.pending })),
      ],
      isCut && h("a", { href: href({ callback: row.label }) }, t("schedules.showAll")),
    ),
    h("div.cards", null, row.cards.map(card)),
  );
}

/** @param {Row} row */
function card(row) {
  const sel = `schedule:${row.first_seq}`;
  const interval = row.observed_interval_ms;
  return h(
    "article.card",
    selectable(sel, row.first_seq === selected("schedule")),
    h(
      "div.card-head",
      null,
      scheduleBadge(row),
      h("a.clipped", { href: href({ sel }) }, row.schedule_id),
    ),
    h(
      "p.clipped.dim",
      null,
      instanceName(row.instance),
      row.kind === "queue" && ` · ${t("schedules.queued")}`,
    ),
    problemLink("schedule", row.schedule_id, row.instance),
    whyStopped(row),
    row.recent_runs.length > 0 && strip(row.recent_runs),
    facts([
      [
        t("schedules.runningFor"),
        row.running > 0 && timeOf({ status: "running", start: row.running_since }),
      ],
      [t("schedules.atOnce"), row.running > 1 && count(row.running)],
      [t("schedules.skips"), row.skips > 0 && h("strong.skips.warn", null, count(row.skips))],
      [t("schedules.runs"), row.runs > 0 && count(row.runs)],
      [t("schedules.retries"), row.retries > 0 && count(row.retries)],
      [t("schedules.interval"), row.interval_ms !== null && duration(row.interval_ms)],
      [t("schedules.observed"), interval !== null && duration(interval)],
      [t("schedules.lastRun"), row.last_run_at && clock(row.last_run_at)],
      [t("schedules.lasted"), row.last_duration_ms !== null && duration(row.last_duration_ms)],
      [t("schedules.created"), !row.last_run_at && row.created_at && clock(row.created_at)],
      [t("schedules.due"), row.status === "pending" && row.due_at && dateTime(row.due_at)],
      [t("schedules.stoppedAt"), !row.running && row.stopped_at && clock(row.stopped_at)],
    ]),
    row.last_error &&
      h(
        row.status === "failed" ? "p.last-error.error" : "p.last-error",
        null,
        row.status !== "failed" && `${t("schedules.earlierError")} `,
        row.last_error,
      ),
  );
}

/** Why it will not run again, unless its badge says so. @param {Row} row */
function whyStopped({ status: state, stop_reason: reason }) {
  return reason !== null && reason !== state && h("p.why-stopped", null, word("stop", reason));
}

/** A bar for each run: tall for a failure, middling after retries, grey with no outcome.
 * @param {Row[]} runs */
function strip(runs) {
  const heights = { error: 16, warn: 12, ok: 8, quiet: 8 };
  const toneOf = (/** @type {Row} */ run) => {
    if (run.outcome === "error") return "error";
    if (run.retries > 0 || run.outcome === "interrupted") return "warn";
    return run.outcome === "ok" ? "ok" : "quiet";
  };
  const step = Math.min(200 / runs.length, 9);
  const paths = Object.entries(heights).map(([kind, height]) => {
    const bars = runs.map((run, n) =>
      toneOf(run) === kind ? `M${n * step} 16v-${height}h${step * 0.75}v${height}z` : "",
    );
    return h(`path.${kind}`, { d: bars.join("") });
  });
  const failed = runs.filter((run) => run.outcome === "error").length;
  const label = t("schedules.strip", { n: runs.length, failed });
  return h("svg.strip", { viewBox: "0 0 200 16", role: "img" }, h("title", null, label), paths);
}
