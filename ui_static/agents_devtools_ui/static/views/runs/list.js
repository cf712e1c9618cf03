/** Runs; by conversation, if they are sorted by time. */

import { read } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { feed } from "../../core/feed.js";
import { clock, count, dollars, instanceName, millis, UNKNOWN } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { adjust, go, href, param } from "../../core/route.js";
import { problemMark } from "../../frame/problems.js";
import { howToFill } from "../../frame/tabs.js";
import { button, emptyState, searchBox, toggle } from "../../widgets/controls.js";
import { timeOf } from "../../widgets/elapsed.js";
import { estimate } from "../../widgets/estimate.js";
import { offsetPager, skipOf } from "../../widgets/pager.js";
import { badge, cause } from "../../widgets/status.js";
import { otherSessions, sessionChooser } from "./other-side.js";

/** @typedef {import("../../core/api.js").Row} Row */

const PAGE = 60;
const STATUSES = [
  "error",
  "interrupted",
  "unanswered",
  "unknown",
  "running",
  "waiting",
  "ok",
  "cancelled",
];

/** @param {() => void} redraw @returns {import("../../main.js").View} */
export function createList(redraw) {
  const element = h("div.run-list", { "data-own": true });
  /** @type {Row[]} The runs that are ticked, to compare. */
  let ticked = [];
  const isTicked = (/** @type {Row} */ row) => ticked.some((one) => one.run_id === row.run_id);
  const tick = (/** @type {Row} */ row) => {
    const others = ticked.filter((one) => one.run_id !== row.run_id);
    ticked = isTicked(row) ? others : [...others.slice(-1), row];
    redraw();
  };

  function compare() {
    const [older, newer] = ticked.toSorted((a, b) => millis(a.started_at) - millis(b.started_at));
    go({ run: newer.run_id, with: `own:${older.run_id}`, pane: "compare", sel: null });
  }

  /** @type {Row[]} */
  let sessions = [];
  let listedFor = "";

  /** The list does not wait for them. */
  function findSessions() {
    const data = [feed.generation, feed.status?.sessions?.length].join();
    if (data === listedFor) return;
    listedFor = data;
    otherSessions().then(
      (found) => {
        sessions = found;
        if (found.length > 0) redraw();
      },
      () => {}, // not the owner, who alone may see them
    );
  }

  async function refresh() {
    findSessions();
    const filters = {
      sort: param("sort") ?? "started",
      status: param("status"),
      search: param("find"),
    };
    const { skip, turnTo, jumpTo } = skipOf("runs");
    const rows = await read("runs", { ...filters, limit: PAGE, skip });
    // Clear and time travel can leave a later page empty, and then it has no total.
    if (rows.length === 0 && skip > 0) return jumpTo(0);
    const runRow = (/** @type {Row} */ row) => lineOf(row, isTicked(row), tick);
    const isNarrowed = filters.status || filters.search || param("after");
    const total = rows[0]?.total ?? 0;
    const status = (/** @type {string} */ name) =>
      toggle(word("status", name), filters.status === name, () =>
        go({ status: filters.status !== name && name }),
      );
    patch(
      element,
      h(
        "div.toolbar",
        null,
        searchBox(t("runs.search"), filters.search, (find) => adjust({ find })),
        STATUSES.map(status),
        ticked.length === 2
          ? button(t("run.compare"), compare, { class: "primary" })
          : sessionChooser(sessions, t("compare.withOther")),
        h("span.matches.dim", null, t("runs.count", { n: total })),
      ),
      h(
        "div.run-rows",
        null,
        rows.length
          ? runTable(rows, filters.sort, runRow)
          : isNarrowed
            ? emptyState(t("runs.none"))
            : emptyState(t("runs.none"), t("runs.hint"), howToFill("runs")),
        offsetPager(skip, PAGE, total, turnTo),
      ),
    );
  }

  /** @param {KeyboardEvent} event */
  function onKey({ key }) {
    const offset = { j: 1, k: -1 }[key];
    const links = [...element.querySelectorAll("a.prompt")];
    const place = links.indexOf(/** @type {Element} */ (document.activeElement));
    if (offset) /** @type {HTMLElement} */ (links[place < 0 ? 0 : place + offset])?.focus();
    return Boolean(offset);
  }

  return { element, refresh, onKey };
}

/** @param {Row[]} rows @param {string} sort @param {(row: Row) => HTMLElement} runRow */
function runTable(rows, sort, runRow) {
  const sortable = (/** @type {string} */ name, /** @type {string} */ label) =>
    h(
      `th.${name}`,
      { "aria-sort": sort === name ? "descending" : null },
      button(sort === name ? `${label} ↓` : label, () => go({ sort: name }), { class: "link" }),
    );
  const headings = [
    h("th.tick", null, h("span.offscreen", null, t("run.compare"))),
    h("th", null, t("status")),
    h("th", null, t("runs.prompt")),
    sortable("started", t("started")),
    sortable("duration", t("duration")),
    sortable("tokens", t("tokens")),
    sortable("cost", t("cost")),
    sortable("errors", t("timeline.errors")),
  ];
  const stories = Map.groupBy(
    rows,
    (row) => (sort === "started" && row.conversation_id) || row.first_seq,
  );
  const bodies = [...stories].map(([key, runs]) => {
    const title =
      runs.length > 1 &&
      h("tr", null, h("th", { colspan: 8 }, t("runs.conversation", { id: String(key) })));
    // A conversation reads from its start.
    return h(title ? "tbody.story" : "tbody", { key }, title, runs.toReversed().map(runRow));
  });
  return h("table", null, h("thead", null, h("tr", null, headings)), bodies);
}

/** A hashed id would push the error out of its line. @param {string} user */
const shortened = (user) => (user.length > 28 ? `${user.slice(0, 27).toWellFormed()}…` : user);

/** @param {Row} row @param {boolean} isTicked @param {(row: Row) => void} tick */
function lineOf(row, isTicked, tick) {
  const opens = { run: row.run_id, sel: null };
  const tokens = row.input_tokens ?? row.output_tokens;
  const onclick = (/** @type {MouseEvent} */ { target }) =>
    /** @type {Element} */ (target).closest("a, .tick") || go(opens);
  return h(
    "tr.run",
    { key: row.first_seq, onclick },
    h(
      "td.tick",
      null,
      h("input", {
        type: "checkbox",
        checked: isTicked,
        title: t("compare.tick"),
        "aria-label": t("compare.tick"),
        onchange: () => tick(row),
      }),
    ),
    h("td", null, badge(row.status)),
    h(
      "td.about",
      null,
      h("a.prompt.clipped", { href: href(opens) }, row.input ?? row.name ?? row.run_id),
      h(
        "span.clipped.dim",
        null,
        problemMark("run", row.run_id),
        row.is_restart && h("span.boundary", { title: t("runs.restart.hint") }, t("runs.restart")),
        row.new_commit &&
          h(
            "span.boundary",
            { title: row.new_commit },
            t("runs.newCommit", { id: row.new_commit.slice(0, 7) }),
          ),
        instanceName(row.instance),
        row.user !== null && ` · ${t("run.user", { id: shortened(row.user) })}`,
        row.inferred && ` · ${t("inferred")}`,
        row.edited && ` · ✎ ${t("given.inRun")}`,
        row.error && ` · ${cause(row.error)}`,
      ),
    ),
    h("td.started.time", null, clock(row.started_at, false)),
    h("td.figure", null, timeOf(row)),
    h(
      "td.tokens.figure",
      null,
      row.are_tokens_partial && tokens !== null && "≥ ",
      tokens === null
        ? estimate(row.estimated_tokens, count) || UNKNOWN
        : count(row.input_tokens + row.output_tokens),
    ),
    h(
      "td.cost.figure",
      null,
      row.is_cost_partial && row.cost_usd !== null && "≥ ",
      (row.cost_usd === null && estimate(row.estimated_cost_usd, dollars)) || dollars(row.cost_usd),
    ),
    h(row.errors ? "td.figure.error" : "td.figure.dim", null, count(row.errors)),
  );
}
