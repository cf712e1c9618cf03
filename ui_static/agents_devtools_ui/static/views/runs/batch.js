/** Before and after for a batch: the runs on show, set against those of another session or file. */

import { HttpError, request, scope } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { feed } from "../../core/feed.js";
import { count, UNKNOWN } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { go, href, param } from "../../core/route.js";
import { markedWords } from "../../widgets/context-words.js";
import { button, emptyState, table } from "../../widgets/controls.js";
import { editMark } from "../../widgets/given.js";
import { offsetPager, skipOf } from "../../widgets/pager.js";
import { isSession, nameOf, opening } from "../../widgets/sessions.js";
import { badge } from "../../widgets/status.js";
import { comparedTotals, difference } from "./compared.js";
import { otherSessions, sessionChooser } from "./other-side.js";

/** @typedef {import("../../core/api.js").Row} Row */

const PAGE = 100;
/** @type {Record<string, string>} The status whose colour and shape an outcome borrows. */
const LOOKS = {
  now_failing: "error",
  still_failing: "error",
  status_changed: "warn",
  answer_changed: "warn",
  now_passing: "ok",
};

/** @param {() => void} redraw @returns {import("../../main.js").View} */
export function createBatch(redraw) {
  const element = h("div.batch", { "data-own": true });
  /** @type {Row | null} */
  let result = null;
  /** @type {Row[]} */
  let sessions = [];
  let [sides, loaded, problem, isWhole] = ["", "", "", false];

  async function load() {
    const { dataset, at } = scope();
    const asked = { before: { dataset: param("withFile") }, after: { dataset, at } };
    if (JSON.stringify(asked) !== sides) {
      [sides, result, problem, isWhole] = [JSON.stringify(asked), null, "", false];
      patch(element, sidesBar(sessions), emptyState(t("batch.comparing")));
      sessions = await otherSessions().catch(() => []); // only their owner may see them
    }
    const wanted = [sides, feed.generation, at ?? feed.status?.lastSeq, isWhole].join();
    if (wanted === loaded) return;
    try {
      const body = JSON.stringify({ ...asked, whole: isWhole });
      [result, problem] = [await request("api/compare", { method: "POST", body }), ""];
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      [result, problem] = [null, error.message];
    }
    loaded = wanted;
  }

  async function refresh() {
    await load();
    const { skip, turnTo, jumpTo } = skipOf("batch");
    const rows = result?.rows ?? [];
    if (skip > 0 && skip >= rows.length) return jumpTo(0);
    const showAll = () => {
      isWhole = true;
      redraw();
    };
    patch(
      element,
      sidesBar(sessions),
      problem && h("p.callout.error", null, problem),
      result && [
        counts(result.summary),
        caveats(result.summary),
        comparedTotals(result.summary.paired > 0 ? result.summary : result, [
          t("batch.before"),
          t("batch.after"),
        ]),
        sharedChanges(result.summary, showAll),
        table(
          "batch-rows",
          [t("batch.outcome"), t("batch.input"), t("batch.before"), t("batch.after")],
          rows.slice(skip, skip + PAGE).map(lineOf),
        ),
        offsetPager(skip, PAGE, rows.length, turnTo),
      ],
    );
  }

  return { element, refresh };
}

/** @param {Row[]} sessions */
function sidesBar(sessions) {
  const [before, after] = [param("withFile") ?? "", param("file")];
  const shows = feed.status?.shows;
  const swap = () => go({ ...opening(before), tab: "runs", withFile: after });
  return h(
    "div.toolbar",
    null,
    h("span.dim", null, t("batch.before")),
    (isSession(before) && sessionChooser(sessions, t("compare.session"))) ||
      h("strong", null, isSession(before) ? before : t("batch.file")),
    h("span.dim", null, `→ ${t("batch.after")}`),
    h("strong.clipped", null, shows ? nameOf(shows) : t("batch.shown")),
    after && button(t("batch.swap"), swap),
    h("a.matches", { href: href({ withFile: null }) }, t("compare.stop")),
  );
}

/** @param {Row} summary */
function counts(summary) {
  /** @param {"paired" | "now_failing" | "now_passing" | "answers_changed" | "unpaired"} name @param {string} tone */
  const tile = (name, tone) =>
    h(
      `div.${summary[name] > 0 ? tone : "none"}`,
      null,
      h("dt", null, t(`batch.count.${name}`)),
      h("dd", null, count(summary[name])),
    );
  return h(
    "dl.batch-counts",
    null,
    tile("paired", "quiet"),
    tile("now_failing", "error"),
    tile("now_passing", "ok"),
    tile("answers_changed", "warn"),
    tile("unpaired", "quiet"),
  );
}

/** @param {Row} summary */
function caveats(summary) {
  const withStatus = summary.answers_changed - summary.outcomes.answer_changed;
  const said = [
    withStatus > 0 && t("batch.withStatus", { n: withStatus }),
    summary.paired_by_likeness > 0 && t("batch.byLikeness", { n: summary.paired_by_likeness }),
    summary.paired_by_order > 0 && t("batch.byOrder", { n: summary.paired_by_order }),
    summary.answers_unknown > 0 && t("batch.unknown", { n: summary.answers_unknown }),
    summary.unpaired > 0 && t(summary.paired > 0 ? "batch.onlyPaired" : "batch.nonePaired"),
  ].filter(Boolean);
  return said.length > 0 && h("p.caveats.dim", null, said.join(" "));
}

/** @param {Row} summary @param {() => void} showAll */
function sharedChanges({ shared, paired }, showAll) {
  const groups = [...Map.groupBy(shared, (/** @type {Row} */ one) => one.pairs)];
  const line = (/** @type {Row} */ one) => [
    h("dt.dim", { title: one.path }, word("batch.what", one.what, one.path)),
    h(
      "dd",
      null,
      difference(one),
      one.is_cut && button(t("compare.all"), showAll, { class: "link" }),
    ),
  ];
  return groups
    .sort(([a], [b]) => b - a)
    .map(([n, changes]) =>
      h(
        "section.shared",
        null,
        h("h3", null, n === paired ? t("batch.shared") : t("batch.sharedBy", { n, total: paired })),
        h("dl", null, changes.flatMap(line)),
      ),
    );
}

/** A pair opens as its steps, and a run with no partner by itself. @param {Row} row */
function routeOf({ before, after }) {
  if (!after) return { ...opening(param("withFile") ?? ""), tab: "runs", run: before.run_id };
  const beside = before && { pane: "compare", with: `other:${before.run_id}` };
  return { run: after.run_id, sel: null, ...beside };
}

/** @param {Row} row */
function lineOf(row) {
  const onclick = (/** @type {MouseEvent} */ { target }) =>
    /** @type {Element} */ (target).closest("a") ||
    !getSelection()?.isCollapsed ||
    go(routeOf(row));
  const isInferred = ["likeness", "order"].includes(row.paired_by);
  return h(
    "tr",
    { key: `${row.before?.run_id} ${row.after?.run_id}`, onclick },
    h("td", null, badge(LOOKS[row.outcome] ?? "", word("batch.outcome", row.outcome))),
    h(
      "td",
      null,
      h(
        "a.lines",
        { href: href(routeOf(row)) },
        isInferred && h("span.dim", { title: t("batch.inferred") }, "≈ "),
        row.input,
      ),
    ),
    cellOf(row.before),
    cellOf(row.after),
  );
}

/** @param {Row | null} run */
function cellOf(run) {
  if (!run) return h("td.dim", null, UNKNOWN);
  const hasNoText = run.words.length === 0 && run.status === "ok";
  return h(
    "td",
    null,
    h(
      "div.lines",
      null,
      run.status !== "ok" && [badge(run.status), " "],
      run.edited && [editMark(t("given.inRun")), " "],
      hasNoText ? h("span.dim", null, t("batch.noAnswer")) : markedWords(run.words),
    ),
  );
}
