/** Messages in the one shape that every format is translated to. */

import { asText, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { partName, roughly } from "../widgets/context-words.js";
import { button, copyButton } from "../widgets/controls.js";
import { jsonTree, longText } from "../widgets/json-tree.js";
import { badge } from "../widgets/status.js";
import { section } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */

export const SHOWN_AT_FIRST = 30;
export const LONGEST_TEXT = 1200;

/** @param {any} value */
export const isMessage = (value) => typeof value?.role === "string";

/** @param {unknown} value @returns {value is Row[]} */
export const areMessages = (value) =>
  Array.isArray(value) && value.length > 0 && value.every(isMessage);

/** The input of a span whose request is not known.
 * @param {Row} row @param {number[] | undefined} added places of the new ones @param {Folds} folds */
export function reportedMessages(row, added, folds) {
  /** @type {Row[]} */
  const messages = row.input;
  const isNew = new Set(added);
  const hidden = folds.chosen.has("messages")
    ? 0
    : Math.max(added?.[0] ?? 0, messages.length - SHOWN_AT_FIRST);
  const sendable = () =>
    stringify(
      messages.map(({ reasoning: _, hidden_reasoning: __, ...fields }) => fields),
      2,
    );
  return section(
    t("messages.translated", { n: messages.length }),
    [
      row.kind === "llm" && h("p.translation.dim", null, t("messages.isTranslation")),
      hidden > 0 &&
        button(t("messages.earlier", { n: hidden }), folds.set("messages", 1), { class: "link" }),
      messages
        .slice(hidden)
        .map((one, n) => message(one, `m${hidden + n}`, folds, isNew.has(hidden + n))),
    ],
    copyButton(sendable, t("copyJson")),
  );
}

/** The part that was chosen in the Context view.
 * @param {Row} part @param {HTMLElement[] | undefined} asSent @param {unknown} input @param {Folds} folds */
export function chosenPart({ kind, name, tokens, message: place, text }, asSent, input, folds) {
  const sent = areMessages(input) && place !== null && input[place];
  return section(
    partName(kind, name),
    asSent ??
      (sent
        ? message(sent, "part", folds)
        : text !== null &&
          h("div.message", null, h("p", null, longText(text, "part", folds, LONGEST_TEXT)))),
    h("span.dim", null, t("context.about", { n: roughly(tokens) })),
  );
}

/** @param {Row} fields @param {string} path @param {Folds} folds */
export function message(
  {
    role,
    content,
    reasoning,
    tool_calls: calls,
    tool_call_id: answers,
    is_error: hasFailed,
    hidden_reasoning: isHidden,
    ...rest
  },
  path,
  folds,
  isNew = false,
) {
  const text = (/** @type {unknown} */ value, /** @type {string} */ name) =>
    longText(asText(value), `${path} ${name}`, folds, LONGEST_TEXT);
  const part = (/** @type {any} */ one, /** @type {number} */ n) => {
    const shown = typeof one === "string" ? one : (one?.text ?? one?.image_url?.url);
    if (shown != null) return h("p", null, text(shown, `${n}`));
    const label = t("messages.part", { type: asText(one?.type ?? "unknown") });
    return h("div", null, h("p.dim", null, label), jsonTree(one, folds, `${path} ${n}`));
  };
  const call = (/** @type {any} */ one, /** @type {number} */ n) =>
    h(
      "p.call",
      null,
      h("strong", null, asText(one?.function?.name ?? "?")),
      " ",
      text(one?.function?.arguments ?? one, `call ${n}`),
    );
  return h(
    isNew ? "div.message.new" : "div.message",
    { key: path },
    h(
      "div.section-head.dim",
      null,
      h("span.clipped", null, h("strong", null, role), answers && ` ${asText(answers)}`),
      hasFailed && badge("error"),
      isNew && h("span.flag", null, t("messages.new")),
    ),
    reasoning && h("p.dim", null, h("em", null, text(reasoning, "reasoning"))),
    isHidden && h("p.dim", null, h("em", null, t("messages.hidden"))),
    content != null && (Array.isArray(content) ? content : [content]).map(part),
    Array.isArray(calls) && calls.map(call),
    Object.keys(rest).length > 0 && jsonTree(rest, folds, `${path} rest`),
  );
}
