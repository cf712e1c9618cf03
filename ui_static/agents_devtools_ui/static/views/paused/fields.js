/** The fields in which a part is edited. */

import { h } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { button } from "../../widgets/controls.js";
import { editMark } from "../../widgets/given.js";
import { longText } from "../../widgets/json-tree.js";
import { piecesOf } from "./pieces.js";

/** @typedef {import("./part.js").Part} Part */
/** @typedef {import("./pieces.js").Piece} Piece */
/**
 * @typedef {object} Form What all the fields of one pause share.
 * @property {boolean} canEdit
 * @property {() => void} onEdit
 * @property {import("../../widgets/json-tree.js").Folds} folds
 */

/**
 * Once the user has typed in it, only another `key` changes its text.
 * @param {string} label @param {string} text @param {(text: string) => void} onChange @param {object} [more]
 */
export function textArea(label, text, onChange, more) {
  const oninput = (/** @type {any} */ { target }) => onChange(target.value);
  // For browsers that cannot size a field by its content.
  const rows = Math.min(text.split("\n", 40).length + Math.floor(text.length / 90), 40);
  return h("textarea", { "aria-label": label, rows, spellcheck: "false", oninput, ...more }, text);
}

/** A button that edits. @param {string} label @param {() => unknown} change @param {Form} form */
export function editButton(label, change, form) {
  const onclick = () => {
    change();
    form.onEdit();
  };
  return form.canEdit && button(label, onclick, { class: "copy", key: label });
}

/** Its mark and Reset, if it has been changed. @param {Part} part @param {Form} form */
export function changeOf(part, form) {
  const how = part.value === undefined ? "removed" : part.original == null ? "added" : "edited";
  return (
    (part.isEdited || part.problem !== "") && [
      editMark(t(`paused.${how}`)),
      how !== "added" && editButton(t("paused.reset"), () => part.reset(), form),
    ]
  );
}

/** @param {Part} part @param {string} label @param {Form} form */
export function jsonField(part, label, form) {
  const onChange = (/** @type {string} */ text) => {
    part.setJson(text);
    form.onEdit();
  };
  return [
    textArea(`${label} (JSON)`, part.json ?? "", onChange, {
      key: `json ${part.revision}`,
      class: "code",
      readonly: !form.canEdit,
      "aria-invalid": part.problem !== "",
    }),
    part.problem && h("p.callout.error", { role: "alert" }, part.problem),
  ];
}

/** @param {Part} part @param {Piece} piece @param {string} title @param {Form} form */
function pieceField(part, { text, path, label, isImage }, title, form, place = 0) {
  const key = `${part.revision} ${place}`;
  if (isImage) return h("p.piece", { key }, longText(text, `${part.key} ${place}`, form.folds));
  const name = label && h("strong", null, label);
  if (!path) return h("p.piece.fixed.dim", { key }, name, " ", text);
  const onChange = (/** @type {string} */ typed) => {
    part.setText(path, text, typed);
    form.onEdit();
  };
  const more = { readonly: !form.canEdit, class: label ? "code" : null };
  return h("div.piece", { key }, name, textArea(label ?? title, text, onChange, more));
}

/**
 * @param {Part} part @param {string} title @param {Form} form
 * @param {{canRemove?: boolean, split?: (value: any) => Piece[]}} [options]
 */
export function partCard(part, title, form, { canRemove = true, split = piecesOf } = {}) {
  const isThere = part.value !== undefined;
  const toggleJson = () => {
    if (part.json === null) part.showJson();
    else part.json = null;
    form.folds.redraw();
  };
  const pieces = isThere && part.json === null ? split(part.value) : [];
  const texts = part.json === null ? pieces.filter((one) => one.path) : [{ text: part.json }];
  const isLong = texts.some(({ text }) => text.length > 700 || text.split("\n", 10).length > 9);
  const isTall = form.folds.chosen.get(`tall ${part.key}`) === 1;
  const body = () =>
    part.json === null
      ? pieces.map((one, n) => pieceField(part, one, title, form, n))
      : jsonField(part, title, form);
  return h(
    "div.part",
    { key: part.key, "data-edited": part.isEdited, "data-tall": isTall },
    h(
      "div.part-head",
      null,
      h(isThere ? "strong.clipped" : "s.clipped", null, title),
      changeOf(part, form),
      isThere &&
        h(
          "span.tools",
          null,
          isLong &&
            button(t("paused.enlarge"), form.folds.set(`tall ${part.key}`, Number(!isTall)), {
              class: "copy",
              "aria-pressed": isTall,
            }),
          button("JSON", toggleJson, {
            key: "json",
            class: "copy",
            title: t("paused.asJson"),
            "aria-pressed": part.json !== null,
            disabled: part.problem !== "",
          }),
          canRemove && editButton(t("paused.remove"), () => part.remove(), form),
        ),
    ),
    isThere && body(),
  );
}
