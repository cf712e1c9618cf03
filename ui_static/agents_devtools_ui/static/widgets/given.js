/** How a span says that the user changed it at a breakpoint. */

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {"try" | "editedTry" | "typed" | "result" | "error" | "run" | "editedRun"} How */

/**
 * A program may have an attribute `given` of its own, so only these values count.
 * @param {string} kind @param {unknown} given @param {boolean} isEdited @returns {How | null}
 */
export function howGiven(kind, given, isEdited) {
  if (kind === "tool" && given === "run") return isEdited ? "editedRun" : "run";
  if (kind === "tool") return given === "result" || given === "error" ? given : null;
  if (kind !== "llm" || typeof given !== "string") return null;
  if (/^try \d+$/.test(given)) return isEdited ? "editedTry" : "try";
  return given === "typed" ? given : null;
}

/** @param {How} how @param {string} given */
export const givenNote = (how, given) => t(`given.${how}.note`, { n: given.slice("try ".length) });

/** A call's edit is on the try that it was given. @param {Row} span of a run's tree */
export function howOf({ kind, given, is_edited: isEdited, children }) {
  if (!given) return null;
  const chosen = children.find(
    (/** @type {Row} */ one) => one.kind === "try" && one.name === given,
  );
  return howGiven(kind, given, isEdited || chosen?.is_edited);
}

/** @param {string} label @param {string} [title] */
export const editMark = (label, title) => h("span.edit-mark", { title }, `✎ ${label}`);

/** @param {Row} span of a run's tree */
export function givenMark(span) {
  if (span.kind === "try")
    return [
      span.is_edited && editMark(t("paused.edited")),
      span.parent?.given === span.name && h("span.dim", null, t("given.chosen")),
    ];
  const how = howOf(span);
  const n = span.given?.slice("try ".length);
  return how && editMark(t(`given.${how}`, { n }), givenNote(how, span.given));
}
