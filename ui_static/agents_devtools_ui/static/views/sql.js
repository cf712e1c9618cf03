/** Ask the data anything. */

import { HttpError, parseExactly, read, request, scope } from "../core/api.js";
import { download, h, patch } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { duration, instanceName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { report } from "../core/refresher.js";
import { go, param, revealing } from "../core/route.js";
import { store, stored } from "../core/storage.js";
import { HOME_TABS } from "../inspector/parts.js";
import { button } from "../widgets/controls.js";
import { offsetPager, skipOf } from "../widgets/pager.js";
import { chart } from "./sql/chart.js";
import { EXAMPLES } from "./sql/examples.js";
import { resultTable, toCsv } from "./sql/results.js";

/** @typedef {import("./sql/results.js").Result} Result */

const MOST_ROWS = 10_000;
const CELLS_ON_PAGE = 900;
const HISTORY = 20;

/** @param {() => void} redraw @returns {import("../main.js").View} */
export function create(redraw) {
  const attributes = { spellcheck: "false", "aria-label": "SQL", "data-own": true, rows: 5 };
  const editor = /** @type {HTMLTextAreaElement} */ (h("textarea", attributes, EXAMPLES[0][1]));
  const work = h("div.sql-work");
  const guide = h("div.sql-guide", { tabindex: 0 });
  const element = h("div.sql", null, work, guide);
  /** @type {import("../core/api.js").Row[] | undefined} */
  let views;
  /** @type {{result?: Result, error?: string, took?: number} | null} Null while it runs. */
  let outcome = {};
  /** @type {object | null} */
  let drawn = null;
  let [ranFor, drawnFrom] = ["", 0];
  /** @type {string | null} The query that the editor's text started from. */
  let edited = null;
  // A change of language reloads the page.
  const draft = stored("draft", "tab");
  if (draft?.from === param("sql")) [editor.value, edited] = [draft.text, draft.from];
  editor.addEventListener("input", () =>
    store("draft", { from: edited, text: editor.value }, "tab"),
  );

  /** @param {string} sql */
  function submit(sql) {
    editor.value = sql;
    store("draft", null, "tab");
    ranFor = "";
    const earlier = /** @type {string[]} */ (stored("history") ?? []);
    if (sql.trim())
      store("history", [sql, ...earlier.filter((one) => one !== sql)].slice(0, HISTORY));
    go({ sql });
  }

  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(editor.value);
  });

  /** @param {string} sql @param {number} limit @returns {Promise<Result>} */
  function ask(sql, limit) {
    const { dataset, at, instance } = scope();
    return request(
      "api/query",
      {
        method: "POST",
        body: JSON.stringify({ sql, dataset, at, instance, limit }),
      },
      parseExactly,
    );
  }

  /** Not awaited, so that a slow query does not keep the user from another tab.
   * @param {string} sql @param {string} wanted */
  async function run(sql, wanted) {
    const started = performance.now();
    outcome = null;
    const finished = await ask(sql, MOST_ROWS).then(
      (result) => ({ result, took: performance.now() - started }),
      (error) => ({ error: error instanceof HttpError ? error.message : t("connection.away") }),
    );
    if (wanted !== ranFor) return;
    outcome = finished;
    redraw();
  }

  /** @param {Result} result */
  async function saveCsv(result) {
    const whole = result.truncated ? await ask(param("sql") ?? "", MOST_ROWS * 10) : result;
    const url = URL.createObjectURL(new Blob([toCsv(whole)], { type: "text/csv" }));
    download(url, whole.truncated ? `query-first-${whole.rows.length}-rows.csv` : "query.csv");
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  }

  /** @param {string} kind @param {string} id */
  async function openById(kind, id) {
    const [{ first_seq }] = await read("find", { kind, id });
    const known = Object.hasOwn(HOME_TABS, kind) ? kind : "span";
    const found =
      kind === "run"
        ? { tab: "runs", run: id, sel: null }
        : { tab: HOME_TABS[known], sel: `${known}:${first_seq}` };
    go(revealing(first_seq === null ? { tab: "stream", q: id } : found));
  }

  function drawWork() {
    const { result, error, took } = outcome ?? {};
    const size = Math.min(Math.ceil(CELLS_ON_PAGE / (result?.columns.length ?? 1)), 200);
    const instance = param("instance");
    const { skip: asked, turnTo } = skipOf("rows");
    const skip = asked < (result?.rows.length ?? 0) ? asked : 0;
    const open = (/** @type {string} */ kind, /** @type {string} */ id) =>
      openById(kind, id).catch(report);
    patch(
      work,
      editor,
      h(
        "div.toolbar",
        null,
        button(t("sql.run"), () => submit(editor.value), {
          class: "primary",
          title: "Ctrl + Enter",
        }),
        h(
          "span.outcome.dim",
          { role: "status" },
          !outcome && t("sql.running"),
          result &&
            `${t(result.truncated ? "sql.cut" : "sql.rows", { n: result.rows.length })} · ${duration(took)}`,
          instance !== null && ` · ${t("sql.only", { instance: instanceName(instance) })}`,
        ),
        result && offsetPager(skip, size, result.rows.length, turnTo),
        result && button(t("sql.csv"), () => saveCsv(result).catch(report)),
      ),
      error && h("pre.callout.error", { role: "alert" }, error),
      result &&
        h("div.sql-result", { tabindex: 0 }, chart(result), resultTable(result, skip, size, open)),
    );
  }

  function drawGuide() {
    const query = (/** @type {string} */ label, /** @type {string} */ sql) =>
      button(label, () => submit(sql), { class: "link clipped", title: sql });
    const history = /** @type {string[]} */ (stored("history") ?? []);
    const described = (views ?? []).map(({ name, description, columns }) =>
      h(
        "details",
        { key: name },
        h("summary", null, name),
        h("p.dim", null, code(description)),
        query(`from ${name}`, `from ${name}`),
        h(
          "dl",
          null,
          Object.entries(columns).map(([column, meaning]) => [
            h("dt", null, column),
            h("dd.dim", null, code(meaning)),
          ]),
        ),
      ),
    );
    patch(
      guide,
      h("h2", null, t("sql.views")),
      described,
      h("h2", null, t("sql.examples")),
      EXAMPLES.map(([label, sql]) => query(t(label), sql)),
      history.length > 0 && h("h2", null, t("sql.history")),
      history.map((sql) => query(sql.replace(/\s+/g, " "), sql)),
    );
  }

  async function refresh() {
    views ??= (await request("api/views")).views;
    const sql = param("sql");
    if (sql !== null && sql !== edited) editor.value = sql;
    edited = sql;
    const wanted = JSON.stringify([sql, scope(), feed.generation - feed.rewrites]);
    if (wanted !== ranFor) {
      ranFor = wanted;
      if (sql === null) outcome = {};
      else run(sql, wanted);
    } else if (outcome === drawn && drawnFrom === skipOf("rows").skip) {
      return;
    }
    [drawn, drawnFrom] = [outcome, skipOf("rows").skip];
    drawWork();
    drawGuide();
  }

  return { element, refresh };
}

/** The views' documentation marks code with backticks. @param {string} text */
function code(text) {
  return text.split("`").map((part, n) => (n % 2 ? h("code", null, part) : part));
}
