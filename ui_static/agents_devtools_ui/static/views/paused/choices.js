/** What the program can be given: the replies side by side, and the other choices. */

import { h } from "../../core/dom.js";
import { count, dollars, duration } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { isMessage, message } from "../../inspector/messages.js";
import { button, copyButton } from "../../widgets/controls.js";
import { diffLines } from "../../widgets/diff.js";
import { editMark } from "../../widgets/given.js";
import { jsonTree, longText } from "../../widgets/json-tree.js";
import { badge } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */
/**
 * @typedef {object} Choosing
 * @property {"call" | "tool"} kind
 * @property {string} give The id of the selected reply, or the name of another choice.
 * @property {(give: string) => void} select
 * @property {((output: any) => void) | null} retype Starts a typed answer from a reply.
 * @property {import("../../widgets/json-tree.js").Folds} folds
 */

export const isUnderWay = (/** @type {Row} */ { status }) => ["queued", "running"].includes(status);
export const canChoose = (/** @type {Row} */ reply) => !reply.isOnlyShown && !isUnderWay(reply);

/** @param {"call" | "tool"} kind @param {string} give */
export function nameOf(kind, give) {
  if (/^\d+$/.test(give)) return t("paused.tryNumber", { n: give });
  return t(/** @type {import("../../core/i18n.js").Key} */ (`paused.${kind}.${give}`));
}

/** @param {string} give @param {Choosing} choosing */
function radio(give, choosing, isDisabled = false) {
  const [checked, onchange] = [choosing.give === give, () => choosing.select(give)];
  const input = h("input", {
    type: "radio",
    name: "give",
    checked,
    disabled: isDisabled,
    onchange,
  });
  return h("label", null, input, h("strong", null, nameOf(choosing.kind, give)));
}

/** @param {string} give @param {Choosing} choosing @param {import("../../core/dom.js").Child} form */
export function otherChoice(give, choosing, form) {
  const isSelected = choosing.give === give;
  return h(
    "div.choice",
    { key: give, "data-selected": isSelected },
    radio(give, choosing),
    isSelected && form,
  );
}

/** @param {Row} reply @param {Choosing} choosing */
export function replyCard(reply, choosing) {
  const { id, status, error, output, diff } = reply;
  const { folds, retype } = choosing;
  const onclick = (/** @type {any} */ { target }) => {
    const isControl = target.closest("a, button, details, label");
    if (canChoose(reply) && !isControl && getSelection()?.isCollapsed) choosing.select(id);
  };
  const said =
    choosing.kind === "call" && isMessage(output)
      ? message(output, `reply ${id}`, folds)
      : output != null && jsonTree(output, folds, `reply ${id}`);
  return h(
    "div.choice.reply",
    { key: id, "data-selected": choosing.give === id, onclick },
    h(
      "div.section-head",
      null,
      radio(id, choosing, !canChoose(reply)),
      status !== "ok" && badge(status === "queued" ? "pending" : status),
      retype &&
        output != null &&
        button(t("paused.retype"), () => retype(output), { class: "copy" }),
    ),
    error && h("p.callout.error", null, longText(error, `error ${id}`, folds)),
    said,
    reply.isOnlyShown && h("p.dim", null, t("paused.onlyShown")),
    h("div.reply-foot", null, choosing.kind === "call" && figures(reply), diff && itsEdit(diff)),
  );
}

/** @param {Row} reply */
function figures(reply) {
  if (isUnderWay(reply) || reply.id === "refused") return null;
  const { inputTokens: input, outputTokens: output, costUsd, durationMs } = reply;
  const cost = dollars(costUsd);
  const price = reply.id === "recorded" ? t("paused.costThen", { cost }) : cost;
  const all = [
    input == null && output == null
      ? t("run.tokensUnknown")
      : t("run.usage", { input: count(input), output: count(output) }),
    costUsd == null ? t("run.costUnknown") : price,
    durationMs != null && duration(durationMs),
    reply.model,
  ];
  return h(
    "p.figures.dim",
    null,
    all.map((one) => one && h("span", null, one)),
  );
}

/** @param {string} diff */
function itsEdit(diff) {
  return h(
    "details",
    null,
    h("summary", null, editMark(t("paused.withEdit"))),
    diffLines(diff),
    copyButton(() => diff, t("paused.copyDiff")),
  );
}
