/** This run beside another: which one, and then what `diff` says of the two. */

import { HttpError, read, request, scope } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { feed } from "../../core/feed.js";
import { clock } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { go, param } from "../../core/route.js";
import { pickFile } from "../../frame/files.js";
import { button, emptyState } from "../../widgets/controls.js";
import { isSession, listSessions, nameOf } from "../../widgets/sessions.js";
import { comparedSteps, comparedTotals } from "./compared.js";

/** @typedef {import("../../core/api.js").Row} Row */

export function createCompare() {
  const element = h("div.comparison", { "data-own": true });
  /** @type {Row[]} */
  let choices = [];
  /** @type {Row | undefined} */
  let other;
  /** @type {Row | null} */
  let result = null;
  /** @type {Set<number>} The stretches of equal steps that have been opened. */
  let opened = new Set();
  /** @type {Row[]} */
  let sessions = [];
  let [loaded, problem] = ["", ""];

  /** Of this data, and of the other that is open: a dropped file, or the live data beside one. @param {Row} run */
  async function candidates(run) {
    const [own, beside] = [scope().dataset, param("withFile")];
    const about = { prompt: run.input, name: run.name, started: run.started_at };
    const elsewhere = (own || beside) && { dataset: beside, at: null, run: null };
    const [here, there] = await Promise.all([
      read("comparable_runs", { ...about, run: run.run_id }),
      elsewhere ? read("comparable_runs", { ...about, ...elsewhere, settled: true }) : [],
    ]);
    const others = there.map((one) => ({ ...one, isElsewhere: true }));
    return beside ? [...others, ...here] : [...here, ...others];
  }

  /** The newest ones, and the chosen one however old it is. @returns {Promise<Row[]>} */
  async function findSessions() {
    const [shown, chosen] = [param("file") ?? feed.status?.session, param("withFile") ?? ""];
    /** @type {Row[]} */
    const found = (await listSessions({ limit: "30" })).sessions;
    if (isSession(chosen) && !found.some((one) => one.id === chosen))
      found.push(...(await listSessions({ ids: chosen })).sessions);
    return found.filter((one) => one.id !== shown && one.recording === "kept" && one.runs !== 0);
  }

  const idOf = (/** @type {Row} */ one) => `${one.isElsewhere ? "other" : "own"}:${one.run_id}`;

  /** @param {Row[]} _tree @param {Row} run @param {string} key */
  async function load(_tree, run, key) {
    const wanted = [key, run.last_seq, run.status, param("with"), param("withFile")].join();
    if (wanted === loaded) return;
    [result, problem, opened] = [null, "", new Set()];
    findSessions().then(
      (found) => {
        sessions = found;
        if (loaded === wanted) show();
      },
      () => {}, // not the owner, who alone may see them
    );
    try {
      choices = await candidates(run);
      const [, side, id] = /^(own|other):(.*)/s.exec(param("with") ?? "") ?? [];
      const named = side && { run_id: id, label: id, isElsewhere: side === "other" };
      other = choices.find((one) => (named ? idOf(one) === param("with") : one.is_same));
      if (named && !other) choices.unshift(named);
      other ??= named || (param("withFile") ? choices.find((one) => one.isElsewhere) : undefined);
      const after = { dataset: scope().dataset, at: scope().at, run: run.run_id };
      const place = other?.isElsewhere ? { dataset: param("withFile") } : after;
      const body = JSON.stringify({ before: { ...place, run: other?.run_id }, after });
      if (other) result = await request("api/compare", { method: "POST", body });
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      problem = error.message;
    }
    loaded = wanted;
  }

  function sessionChooser() {
    const chosen = param("withFile");
    const onchange = (/** @type {any} */ event) => go({ with: null, withFile: event.target.value });
    const option = (/** @type {Row} */ one) =>
      h("option", { key: one.id, value: one.id, selected: one.id === chosen }, nameOf(one));
    return h(
      "select.of-session",
      { key: chosen ?? "", "aria-label": t("compare.session"), onchange },
      h("option", { value: "" }, t(isSession(chosen) ? "compare.noSession" : "compare.session")),
      sessions.map(option),
    );
  }

  function chooser() {
    const beside = param("withFile");
    const elsewhere = t(
      isSession(beside) ? "compare.inSession" : beside ? "compare.inFile" : "compare.inLive",
    );
    const option = (/** @type {Row} */ one) =>
      h(
        "option",
        { key: idOf(one), value: idOf(one), selected: one === other },
        [
          one.isElsewhere && elsewhere,
          one.started_at && clock(one.started_at, false),
          one.status && word("status", one.status),
          one.is_same ? t("compare.samePrompt") : one.label,
        ]
          .filter(Boolean)
          .join(" · "),
      );
    const onchange = (/** @type {any} */ event) => go({ with: event.target.value });
    return h(
      "div.toolbar",
      null,
      h("span", null, t("compare.with")),
      h(
        "select",
        { key: other ? idOf(other) : "", "aria-label": t("compare.with"), onchange },
        !other && h("option", { value: "" }, "…"),
        choices.map(option),
      ),
      sessions.length > 0 && sessionChooser(),
      button(t("compare.file"), pickFile),
    );
  }

  function show() {
    const open = (/** @type {number} */ place) => {
      opened.add(place);
      show();
    };
    patch(
      element,
      chooser(),
      problem && h("p.callout.error", null, problem),
      !result && !problem && emptyState(t("compare.none"), t("compare.hint")),
      result && [
        comparedTotals(result),
        comparedSteps(result.runs[0], !other?.isElsewhere, opened, open),
      ],
    );
  }

  return { element, load, show };
}
