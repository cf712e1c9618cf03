/** This run beside another: which one, and then what `diff` says of the two. */

import { HttpError, read, request, scope } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { clock } from "../../core/format.js";
import { t, word } from "../../core/i18n.js";
import { report } from "../../core/refresher.js";
import { go, param } from "../../core/route.js";
import { pickFile } from "../../frame/files.js";
import { button, emptyState } from "../../widgets/controls.js";
import { isSession } from "../../widgets/sessions.js";
import { comparedSteps, comparedTotals } from "./compared.js";
import { otherSessions, sessionChooser } from "./other-side.js";

/** @typedef {import("../../core/api.js").Row} Row */

const ask = (/** @type {Row} */ asked) =>
  request("api/compare", { method: "POST", body: JSON.stringify(asked) });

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
  /** @type {Row} The two runs, as the collector was asked for them. */
  let sides = {};
  /** @type {Set<number>} The steps of which every difference was asked for. */
  let expanded = new Set();
  let [loaded, problem, pair] = ["", "", ""];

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

  const idOf = (/** @type {Row} */ one) => `${one.isElsewhere ? "other" : "own"}:${one.run_id}`;

  /** @param {Row[]} _tree @param {Row} run @param {string} key */
  async function load(_tree, run, key) {
    const wanted = [key, run.last_seq, run.status, param("with"), param("withFile")].join();
    if (wanted === loaded) return;
    otherSessions().then(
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
      sides = { before: { ...place, run: other?.run_id }, after };
      // New events change the steps, and leave open what the user has opened.
      const now = [run.run_id, other && idOf(other), param("withFile")].join();
      if (now !== pair) [pair, opened, expanded] = [now, new Set(), new Set()];
      const found = other ? await ask(sides) : null;
      const steps = found?.runs[0].steps;
      for (const step of expanded)
        if (steps[step]?.change === "changed") steps[step] = await ask({ ...sides, step });
      [result, problem] = [found, ""];
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      [result, problem] = [null, error.message];
    }
    loaded = wanted;
  }

  function chooser() {
    const beside = param("withFile");
    const elsewhere = t(
      isSession(beside) ? "compare.inSession" : beside ? "compare.inFile" : "compare.inLive",
    );
    // The address is ahead of `other` while the arrow keys run through the choices.
    const chosen = choices.find((one) => idOf(one) === param("with")) ?? other;
    const option = (/** @type {Row} */ one) =>
      h(
        "option",
        { key: idOf(one), value: idOf(one), selected: one === chosen },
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
        { "aria-label": t("compare.with"), onchange },
        !chosen && h("option", { value: "", selected: true }, "…"),
        choices.map(option),
      ),
      sessionChooser(sessions, t("compare.session")),
      button(t("compare.file"), pickFile),
    );
  }

  /** @param {number} step */
  async function showAll(step) {
    const steps = result?.runs[0].steps;
    expanded.add(step);
    steps[step] = await ask({ ...sides, step });
    show();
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
        comparedTotals(result, [t("compare.other"), t("compare.this")]),
        comparedSteps(result.runs[0], !other?.isElsewhere, opened, open, (step) =>
          showAll(step).catch(report),
        ),
      ],
    );
  }

  return { element, load, show };
}
