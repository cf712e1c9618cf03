/** The kept sessions: search them, open one, or compare two. */

import { HttpError, read } from "../core/api.js";
import { h, patch } from "../core/dom.js";
import { clock, count, dateTime, dollars, UNKNOWN } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { report } from "../core/refresher.js";
import { adjust, go, href, param } from "../core/route.js";
import { howToFill } from "../frame/tabs.js";
import { button, emptyState, searchBox } from "../widgets/controls.js";
import { offsetPager, skipOf } from "../widgets/pager.js";
import { commandOf, listSessions, opening } from "../widgets/sessions.js";
import { badge } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

const PAGE = 50;
// Other commands add sessions, and tell no collector of it.
const [PENDING_MS, IDLE_MS] = [400, 3000];

/** @param {() => void} redraw @returns {import("../main.js").View} */
export function create(redraw) {
  const element = h("div.sessions");
  /** @type {Row[]} */
  let ticked = [];
  /** @type {Row} */
  let list = {};
  let [askedFor, dueAt] = ["", 0];

  setInterval(() => element.isConnected && performance.now() > dueAt && redraw(), PENDING_MS / 2);

  const isTicked = (/** @type {Row} */ row) => ticked.some((one) => one.id === row.id);
  const tick = (/** @type {Row} */ row) => {
    const others = ticked.filter((one) => one.id !== row.id);
    ticked = isTicked(row) ? others : [...others.slice(-1), row];
    redraw();
  };

  /** Two lone runs open as their steps. @param {Row[]} two */
  async function compare(two) {
    const [older, newer] = two.toSorted((a, b) => a.started_at - b.started_at);
    const whole = { at: null, after: null, instance: null, settled: true, limit: 2, skip: 0 };
    const [old, now] = await Promise.all(
      [older, newer].map((one) => read("runs", { ...whole, dataset: one.id })),
    );
    const only = old.length === 1 && now.length === 1 && { run: now[0].run_id, pane: "compare" };
    ticked = [];
    go({ ...opening(newer.id), tab: "runs", withFile: older.id, ...only });
  }

  /** The first click chooses a session, and the second its partner. @param {Row} row */
  function compareButton(row) {
    if (list.total < 2 && !param("seek")) return false;
    if (ticked.length === 0) return button(t("compare.withOther"), () => tick(row));
    const isOther = ticked.length === 1 && !isTicked(row);
    return (
      isOther &&
      button(t("sessions.withThis"), () => compare([...ticked, row]).catch(report), {
        class: "primary",
      })
    );
  }

  async function refresh() {
    const search = param("seek") ?? "";
    const { skip, turnTo, jumpTo } = skipOf("sessions");
    const query = { search, skip: String(skip), limit: String(PAGE), reads: "true" };
    if (JSON.stringify(query) !== askedFor || performance.now() > dueAt) {
      [askedFor, dueAt] = [JSON.stringify(query), Infinity];
      const started = performance.now();
      try {
        list = await listSessions(query);
      } catch (error) {
        if (!(error instanceof HttpError)) throw error;
        list = { refusal: error.status === 403 ? t("sessions.notOwner") : error.message };
      } finally {
        const rest = list.pending ? PENDING_MS : IDLE_MS + (performance.now() - started) * 20;
        dueAt = list.refusal ? Infinity : performance.now() + rest;
      }
    }
    const { sessions = [], total = 0, pending, searched_in_part: inPart, refusal } = list;
    if (sessions.length === 0 && skip > 0) return jumpTo(0);
    const nothing = search
      ? emptyState(t(pending ? "sessions.searching" : "sessions.noMatch"))
      : emptyState(t("sessions.none"), t("sessions.hint"), howToFill("runs"));
    patch(
      element,
      h(
        "div.toolbar",
        null,
        h("h2", null, t("sessions")),
        searchBox(t("sessions.search"), search, (seek) => adjust({ seek })),
        ticked.length === 2
          ? button(t("run.compare"), () => compare(ticked).catch(report), { class: "primary" })
          : ticked.length === 1 && h("span.dim", null, t("sessions.tickAnother")),
        h(
          "span.matches.dim",
          null,
          pending > 0 && `${t("sessions.reading", { n: pending })} · `,
          !refusal && t("sessions.count", { n: total }),
        ),
      ),
      !pending && inPart > 0 && h("p.callout.quiet", null, t("sessions.inPart", { n: inPart })),
      h(
        "div.session-rows",
        null,
        sessions.length
          ? sessionTable(
              sessions.map((/** @type {Row} */ row) =>
                linesOf(row, isTicked(row), tick, compareButton(row)),
              ),
            )
          : refusal
            ? emptyState(refusal)
            : nothing,
        offsetPager(skip, PAGE, total, turnTo),
      ),
    );
  }

  /** @param {KeyboardEvent} event */
  function onKey({ key }) {
    const offset = { j: 1, k: -1 }[key];
    const links = [...element.querySelectorAll("tbody a")];
    const place = links.indexOf(/** @type {Element} */ (document.activeElement));
    if (offset) /** @type {HTMLElement} */ (links[place < 0 ? 0 : place + offset])?.focus();
    return Boolean(offset);
  }

  return { element, refresh, onKey };
}

/** @param {HTMLElement[]} bodies */
function sessionTable(bodies) {
  const headings = [
    h("th.tick", null, h("span.offscreen", null, t("run.compare"))),
    h("th", null, t("sessions.command")),
    h("th.started", null, t("started")),
    h("th.commit", null, t("sessions.commit")),
    h("th.exit", null, t("sessions.exit")),
    h("th.total.figure", null, word("tab", "runs")),
    h("th.cost.figure", null, t("cost")),
    h("th.found", null, word("tab", "problems")),
    h("th", null, h("span.offscreen", null, t("compare.with"))),
  ];
  return h("table", null, h("thead", null, h("tr", null, headings)), bodies);
}

/** @param {Row} row @param {boolean} isTicked @param {(row: Row) => void} tick @param {HTMLElement | false} comparing */
function linesOf(row, isTicked, tick, comparing) {
  const isKept = row.recording === "kept";
  const onclick = (/** @type {MouseEvent} */ { target }) =>
    /** @type {Element} */ (target).closest("a, button, .tick") || go(opening(row.id));
  const figure = (/** @type {string} */ text) => (row.is_pending ? "…" : text);
  const box = h("input", {
    type: "checkbox",
    checked: isTicked,
    disabled: !isKept,
    title: t("sessions.tick"),
    "aria-label": t("sessions.tick"),
    onchange: () => tick(row),
  });
  const command = commandOf(row);
  const line = h(
    "tr.session",
    isKept ? { onclick } : { "data-gone": true },
    h("td.tick", null, box),
    h(
      "td.about",
      null,
      h(
        isKept ? "a.command.clipped" : "span.command.clipped",
        { href: isKept && href(opening(row.id)), title: command },
        command,
      ),
      h(
        "span.clipped.dim",
        { title: `${row.id}\n${row.path}` },
        h("code", null, row.name ?? row.id),
        h("span.when", null, ` · ${clock(row.started_at, false)}`),
        isKept
          ? row.prompt && ` · ${row.prompt}`
          : ` · ${word("sessions.recording", row.recording)} ${row.path}`,
      ),
    ),
    h("td.started.time", { title: dateTime(row.started_at) }, clock(row.started_at, false)),
    h("td.commit.dim", { title: row.commit }, h("code", null, row.commit?.slice(0, 7) ?? UNKNOWN)),
    h("td.exit", null, ending(row)),
    h(
      "td.total.figure",
      null,
      row.failed_runs > 0 && h("span.failed", null, t("sessions.failed", { n: row.failed_runs })),
      figure(count(row.runs)),
    ),
    h(
      "td.cost.figure",
      null,
      row.is_cost_partial && row.cost_usd !== null && "≥ ",
      figure(dollars(row.cost_usd)),
    ),
    h("td.found", null, row.findings ? findings(row) : figure(UNKNOWN)),
    h("td.comparing", null, isKept && comparing),
  );
  return h("tbody", { key: row.id }, line, row.hits && hits(row));
}

/** @param {Row} row */
function ending({ in_use: isInUse, exit_status: status }) {
  if (isInUse) return badge("active", t("sessions.inUse"));
  if (status === null) return UNKNOWN;
  const label = status < 0 ? t("sessions.signal", { n: -status }) : String(status);
  return badge(status === 0 ? "ok" : "error", label);
}

/** @param {Row} row */
function findings({ id, findings: counts }) {
  const badges = ["error", "warning", "info"]
    .filter((name) => counts[name])
    .map((name) => h("span", { title: word("severity", name) }, badge(name, count(counts[name]))));
  if (badges.length === 0) return h("span.dim", null, "0");
  return h("a", { href: href({ ...opening(id), tab: "problems" }) }, badges);
}

/** @param {Row} row */
function hits({ id, hits: shown, matching_runs: total }) {
  const inRuns = { ...opening(id), tab: "runs" };
  const quoted = (/** @type {[string, string[]]} */ [field, parts]) => [
    h("span.dim", null, word("sessions.field", field)),
    ...parts.map((text, n) => (n % 2 ? h("mark", null, text) : text)),
  ];
  const hit = (/** @type {Row} */ { run_id: run, excerpts }) =>
    Object.entries(excerpts).map((one) =>
      h("a.hit.clipped", { href: href({ ...inRuns, run }) }, quoted(one)),
    );
  const more = total - shown.length;
  return h(
    "tr.hits",
    null,
    h("td"),
    h(
      "td",
      { colspan: 8 },
      shown.flatMap(hit),
      more > 0 &&
        h("a", { href: href({ ...inRuns, find: param("seek") }) }, t("sessions.more", { n: more })),
    ),
  );
}
