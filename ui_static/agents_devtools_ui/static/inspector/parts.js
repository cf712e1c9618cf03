/** The sections and links that the inspector is made of. */

import { stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t, word } from "../core/i18n.js";
import { href, param, revealing } from "../core/route.js";
import { copyButton } from "../widgets/controls.js";
import { jsonTree } from "../widgets/json-tree.js";

/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {import("../core/route.js").Changes} Changes */

/** @type {Record<string, string>} */
export const HOME_TABS = {
  event: "stream",
  span: "timeline",
  incident: "recovery",
  schedule: "schedules",
  connection: "connections",
};

/** @param {string} title @param {Child} content @param {Child} [tools] */
export function section(title, content, tools) {
  return h(
    "section",
    { key: title },
    h("div.section-head", null, h("h3", null, title), tools),
    content,
  );
}

/**
 * A section for a JSON value, unless there is none.
 * @param {string} title @param {unknown} value @param {import("../widgets/json-tree.js").Folds} folds
 */
export function jsonSection(title, value, folds) {
  const text = () => (typeof value === "string" ? value : stringify(value, 2));
  return value != null && section(title, jsonTree(value, folds, title), copyButton(text));
}

/** @param {string} text */
export const shellWord = (text) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/**
 * Links to the same selection in the other views.
 * @param {string} instance @param {(Changes | false)[]} targets
 */
export function links(instance, targets) {
  const others = targets.flatMap((to) => (to && to.tab !== (param("tab") ?? "stream") ? [to] : []));
  const link = (/** @type {Changes} */ to) =>
    h("a", { href: href(revealing(to, instance)) }, word("tab", String(to.tab)));
  return (
    others.length > 0 && h("p.links", null, h("span.dim", null, t("showIn")), others.map(link))
  );
}

/** The stream, narrowed to one selection's events. @param {import("../core/api.js").Row} row @param {string} id */
export function itsEvents(row, id) {
  return { tab: "stream", q: /\s/.test(id) ? `"${id}"` : id, sel: `event:${row.first_seq}` };
}
