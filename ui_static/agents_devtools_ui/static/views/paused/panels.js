/** The panels that act on a pause: its edit, Try, and the ways to go on. */

import { h } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { button, copyButton } from "../../widgets/controls.js";
import { diffLines } from "../../widgets/diff.js";
import { editButton } from "./fields.js";

/** @typedef {"continue" | "step" | "finish"} Ending */
/**
 * @typedef {object} Acting
 * @property {{times: number, keep: boolean}} options The controls change these.
 * @property {(how: "try" | Ending) => void} act
 * @property {string | undefined} badJson Nothing is sent while a field has this problem.
 * @property {() => void} redraw
 */

const TIMES = [1, 2, 3, 5, 10];

/** @param {string | undefined} text */
const alert = (text) => text && h("p.callout.error", { role: "alert", key: "problem" }, text);

/** @param {"try" | Ending} how @param {Acting} acting @param {object} [more] */
function actionButton(how, { act, badJson }, more) {
  // A double click must neither bill twice nor end the next pause too.
  const onclick = (/** @type {MouseEvent} */ { detail }) => {
    if (detail <= 1) act(how);
  };
  return h(
    "button",
    { type: "button", onclick, disabled: Boolean(badJson), ...more },
    t(`paused.${how}`),
  );
}

/**
 * @param {{diff: string | null, isSaved: boolean, problem?: string}} edit
 * @param {import("./part.js").Part[]} parts @param {import("./fields.js").Form} form
 */
export function editPanel({ diff, isSaved, problem }, parts, form) {
  const resetAll = () => {
    for (const part of parts) part.reset();
  };
  const copy = diff && isSaved && copyButton(() => diff, t("paused.copyDiff"));
  return h(
    "div.edit.pinned",
    null,
    h(
      "div.section-head",
      null,
      h("h3", null, t("paused.yourEdit")),
      h("span.tools", null, copy, editButton(t("paused.resetAll"), resetAll, form)),
    ),
    alert(problem) || (diff && diffLines(diff)),
  );
}

/** @param {string} url @param {Acting} acting @param {string} [problem] */
export function tryPanel(url, acting, problem) {
  const { options } = acting;
  const onchange = (/** @type {any} */ { target }) => {
    options.times = Number(target.value);
  };
  const option = (/** @type {number} */ n) =>
    h("option", { value: n, selected: n === options.times }, t("paused.times", { n }));
  return h(
    "div.trying",
    null,
    actionButton("try", acting),
    h("select", { "aria-label": t("paused.howOften"), onchange }, TIMES.map(option)),
    h("p.dim", null, h("strong", null, t("paused.billed")), " ", t("paused.sentTo", { url })),
    alert(problem),
  );
}

/** @param {import("./consequences.js").Consequences} consequences @param {Acting} acting @param {string} [problem] */
export function endPanel({ now, warnings, canKeep }, acting, problem) {
  const { options, badJson, redraw } = acting;
  const onchange = () => {
    options.keep = !options.keep;
    redraw();
  };
  const ending = (/** @type {Ending} */ how) =>
    actionButton(how, acting, {
      class: how === "continue" ? "primary" : null,
      title: t(`paused.${how}.hint`),
    });
  const showChoices = () => document.querySelector(".answering .fields")?.scrollIntoView();
  const keep = h("input", { type: "checkbox", checked: options.keep, onchange });
  return h(
    "div.going-on.pinned",
    null,
    h("p.now", null, now),
    warnings.map((text) => h("p.callout.warn", null, text)),
    canKeep && h("label", null, keep, t("paused.keep")),
    alert(badJson ? `${badJson}\n${t("paused.fixJson")}` : problem),
    h(
      "div.endings",
      null,
      ending("continue"),
      ending("step"),
      ending("finish"),
      button(t("paused.toChoices"), showChoices, { class: "link" }),
    ),
  );
}
