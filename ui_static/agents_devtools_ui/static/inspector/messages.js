/** The exact messages of a model call, and what changed since the call before. */

import { asText, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { href } from "../core/route.js";
import { button, copyButton } from "../widgets/controls.js";
import { jsonTree, longText } from "../widgets/json-tree.js";
import { badge } from "../widgets/status.js";
import { section } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */

const SHOWN_AT_FIRST = 30;
const LONGEST_TEXT = 1200;

/** @param {any} value */
export const isMessage = (value) => typeof value?.role === "string";

/** @param {unknown} value @returns {value is Row[]} */
export const areMessages = (value) =>
  Array.isArray(value) && value.length > 0 && value.every(isMessage);

/** @param {any} one @param {any} other @returns {boolean} */
function areEqual(one, other) {
  if (one === other) return true;
  if (typeof one !== "object" || typeof other !== "object" || !one || !other) return false;
  const keys = Object.keys(one);
  return (
    keys.length === Object.keys(other).length && keys.every((key) => areEqual(one[key], other[key]))
  );
}

/**
 * Which messages are new, and how many have gone. A long history is mostly a common start.
 * @param {Row[]} before @param {Row[]} after @returns {[boolean[], number]}
 */
function compared(before, after) {
  let same = 0;
  while (same < after.length && areEqual(before[same], after[same])) same++;
  const unmatched = Map.groupBy(before.slice(same), (one) => stringify(one));
  const isNew = after.map((one, n) => n >= same && !unmatched.get(stringify(one))?.pop());
  return [isNew, [...unmatched.values()].flat().length];
}

/** @param {Row[]} messages @param {Row | undefined} previous call @param {Folds} folds */
export function sentMessages(messages, previous, folds) {
  const before = areMessages(previous?.input) ? previous.input : null;
  const [isNew, removed] = compared(before ?? [], messages);
  const added = isNew.filter(Boolean).length;
  const same = before && added > 0 ? isNew.indexOf(true) : 0;
  const hidden = folds.chosen.has("messages")
    ? 0
    : Math.max(same, messages.length - SHOWN_AT_FIRST);
  const sendable = () =>
    stringify(
      messages.map(({ reasoning: _, hidden_reasoning: __, ...fields }) => fields),
      2,
    );
  const changes = t("messages.changes", { added, removed });
  return section(
    t("messages.sent", { n: messages.length }),
    [
      before &&
        h(
          "p.dim",
          null,
          h("a", { href: href({ sel: `span:${previous?.seq}` }) }, t("messages.previous")),
          ` ${changes}`,
        ),
      hidden > 0 &&
        button(t("messages.earlier", { n: hidden }), folds.set("messages", 1), { class: "link" }),
      messages
        .slice(hidden)
        .map((one, n) =>
          message(one, `m${hidden + n}`, folds, Boolean(before) && isNew[hidden + n]),
        ),
    ],
    copyButton(sendable, t("copyJson")),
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
