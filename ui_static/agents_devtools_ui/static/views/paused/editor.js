/** The editor of a model call's request, or of a tool's arguments. */

import { asText } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { button } from "../../widgets/controls.js";
import { jsonTree } from "../../widgets/json-tree.js";
import { RequestDraft } from "./draft.js";
import { keyName, parse, write } from "./exact-json.js";
import { changeOf, editButton, jsonField, partCard } from "./fields.js";
import { Part } from "./part.js";
import { membersOf, piecesOf, roleOf } from "./pieces.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {import("./fields.js").Form} Form */
/**
 * @typedef {object} Editor
 * @property {() => Part[]} parts
 * @property {() => unknown} value
 * @property {() => import("../../core/dom.js").Child[]} draw
 */

const LAST_SHOWN = 4;
const isSystem = (/** @type {string} */ role) => role === "system" || role === "developer";

/** @param {Row} about @param {string | null} stored the draft that the relay has @param {Form} form @returns {Editor} */
export function createEditor(about, stored, form) {
  let original;
  let draft;
  try {
    original = parse(about.original);
    draft = stored === null ? original : parse(stored);
  } catch {
    original = null; // Python writes NaN, which is no JSON
  }
  if (original !== null)
    return about.kind === "tool"
      ? argumentsEditor(new Part(original, draft), form)
      : requestEditor(new RequestDraft(original, draft, about), about, form);
  form.canEdit = false;
  const shown = about.input ?? about.original;
  return {
    parts: () => [],
    value: () => null,
    draw: () => [shown != null && jsonTree(shown, form.folds, "input")],
  };
}

/** @param {Part} part @param {Form} form @returns {Editor} */
function argumentsEditor(part, form) {
  const values = Object.values(part.value);
  const hasProse = values.some((one) => typeof one === "string" && /[\n"]/.test(one));
  if (!hasProse && !(values.length > 0 && values.every((one) => typeof one === "string")))
    part.showJson();
  return {
    parts: () => [part],
    value: () => part.value,
    draw: () => [partCard(part, t("span.arguments"), form, { canRemove: false, split: membersOf })],
  };
}

/** @param {RequestDraft} draft @param {Row} about @param {Form} form @returns {Editor} */
function requestEditor(draft, about, form) {
  const all = draft.messages ?? [];
  const roleIn = (/** @type {Part} */ part) => roleOf(part.value ?? part.original);
  const lastOfUser = all.findLast((one) => roleIn(one) === "user");
  const isAtHand = (/** @type {Part} */ one, /** @type {number} */ n) =>
    one.isEdited ||
    one === lastOfUser ||
    n >= all.length - LAST_SHOWN ||
    (n < LAST_SHOWN && isSystem(roleIn(one)));
  /** The others are a line each, once their stretch is unfolded. */
  const opened = new Set(all.filter(isAtHand));
  /** @type {Map<Part, HTMLElement>} */
  const lines = new Map();

  /** @param {Part | undefined} part */
  function open(part) {
    if (!part) return;
    opened.add(part);
    form.folds.redraw();
    document.querySelector(`.part[data-key="${part.key}"]`)?.querySelector("textarea")?.focus();
  }

  /** @param {Part} part @param {number} n */
  const titleOf = (part, n) => `${n + 1} · ${roleIn(part)}`;

  /** Made once, since hundreds of them would slow each key press. @param {Part} part @param {number} n */
  function line(part, n) {
    const text = piecesOf(part.value)
      .map((one) =>
        one.isImage ? t("paused.image") : `${one.label ?? ""} ${one.text.slice(0, 200)}`,
      )
      .join(" ");
    return h(
      "button.line.clipped",
      { type: "button", "data-own": true, onclick: () => open(part) },
      h("strong", null, titleOf(part, n)),
      ` ${text}`,
    );
  }

  /** @param {Part[]} stretch of folded messages */
  function unfold(stretch) {
    for (const part of stretch) lines.set(part, line(part, all.indexOf(part)));
    form.folds.redraw();
  }

  function messages() {
    const isFolded = (/** @type {Part} */ one) => one && !opened.has(one) && !lines.has(one);
    return all.map((part, n) => {
      if (part.value === undefined && !part.isEdited) return null; // added, and taken away again
      if (opened.has(part)) return partCard(part, titleOf(part, n), form);
      if (lines.has(part) || isFolded(all[n - 1])) return lines.get(part);
      const size = [...all.slice(n).map(isFolded), false].indexOf(false);
      const onclick = () => unfold(all.slice(n, n + size));
      return button(t("messages.earlier", { n: size }), onclick, { class: "fold", key: part.key });
    });
  }

  function model() {
    const part = draft.model;
    if (!part || about.isModelInUrl)
      return (
        about.isModelInUrl &&
        h(
          "p.model",
          null,
          h("strong", null, t("model")),
          about.name,
          h("span.dim", null, t("paused.modelInUrl")),
        )
      );
    const oninput = (/** @type {any} */ { target }) => {
      part.set(target.value);
      form.onEdit();
    };
    const field = { key: part.revision, value: part.value, readonly: !form.canEdit, oninput };
    return h(
      "div.model",
      null,
      h("strong", null, t("model")),
      h("input", { type: "text", "aria-label": t("model"), spellcheck: "false", ...field }),
      changeOf(part, form),
    );
  }

  function system() {
    const part = draft.system;
    if (part && (part.value != null || part.isEdited))
      return partCard(part, t("paused.system"), form);
    const hasMessage = all.some((one) => one.value !== undefined && isSystem(roleIn(one)));
    const add = editButton(t("paused.add.system"), () => open(draft.addSystem()), form);
    return !hasMessage && (part || draft.messages) && h("p.adding", { key: "system" }, add);
  }

  /** @param {Part} part @param {string} title @param {string} summary */
  const group = (part, title, summary) =>
    h(
      "details.part",
      { key: part.key, "data-edited": part.isEdited },
      h(
        "summary.part-head",
        null,
        h("strong", null, title),
        h("span.clipped.dim", null, summary),
        changeOf(part, form),
      ),
      jsonField(part, title, form),
    );

  const add = (/** @type {"user" | "assistant"} */ role) =>
    editButton(t(`paused.add.${role}`), () => open(draft.addMessage(role)), form);

  return {
    parts: () => draft.parts,
    value: () => draft.value,
    draw: () => [
      model(),
      system(),
      draft.prompt && partCard(draft.prompt, t("runs.prompt"), form, { canRemove: false }),
      messages(),
      draft.messages && h("p.adding", { key: "message" }, add("user"), add("assistant")),
      group(draft.tools, t("paused.tools"), toolNames(draft.tools.value) || t("paused.noTools")),
      group(draft.settings, t("request.settings"), settings(draft.settings.value)),
    ],
  };
}

/** @param {Row} members */
const toolNames = (members) => namesIn(Object.values(members)).join(", ");

/** @param {any} value @returns {string[]} */
function namesIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return value.name ? [asText(value.name)] : Object.values(value).flatMap(namesIn);
}

/** @param {Row} members */
const settings = (members) =>
  Object.entries(members)
    .map(([name, one]) => `${keyName(name)}: ${write(one).slice(0, 60)}`)
    .join(", ") || t("request.defaults");
