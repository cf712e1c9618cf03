/** Small parts that several views share. */

import { h, showBriefly } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { go } from "../core/route.js";

/** @typedef {import("../core/dom.js").Child} Child */

/** @param {string} label @param {() => unknown} onclick @param {object} [more] */
export function button(label, onclick, more) {
  return h("button", { type: "button", onclick, ...more }, label);
}

/** @param {string} label @param {boolean} isOn @param {() => unknown} onclick */
export function toggle(label, isOn, onclick) {
  return button(label, onclick, { "aria-pressed": isOn });
}

/** @param {() => string} text @param {string} [label] */
export function copyButton(text, label = t("copy")) {
  /** @param {MouseEvent} event */
  const onclick = async (event) => {
    const pressed = /** @type {HTMLElement} */ (event.currentTarget);
    await copy(text());
    showBriefly(pressed, t("copied"), 1200);
  };
  return h("button.copy", { type: "button", onclick }, label);
}

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain HTTP from another machine there is no clipboard API.
  const field = /** @type {HTMLTextAreaElement} */ (h("textarea.offscreen", null, text));
  document.body.append(field);
  field.select();
  document.execCommand("copy");
  field.remove();
}

/** @param {string} label @param {string | null} value @param {(text: string) => void} onChange */
export function searchBox(label, value, onChange) {
  /** @param {Event} event */
  const oninput = (event) => onChange(/** @type {HTMLInputElement} */ (event.target).value);
  const names = { placeholder: label, "aria-label": label, title: t("search.hint") };
  return h("input", { type: "search", ...names, value, oninput });
}

/** Labels and values; a pair with no value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  return h(
    "dl.facts",
    null,
    known.map(([label, value]) => [h("dt", null, label), h("dd", null, value)]),
  );
}

/** The focus must not be left on something hidden. @param {Element} menu */
export function closeMenu(menu) {
  if (menu.contains(document.activeElement)) menu.querySelector("summary")?.focus();
  menu.removeAttribute("open");
}

/** @param {string} title @param {string} [hint] @param {Child} [more] */
export function emptyState(title, hint, more) {
  return h("div.empty-state", null, h("p", null, title), hint && h("p.dim", null, hint), more);
}

/**
 * A table. A heading that starts with ">" is for figures, and is aligned with them.
 * @param {string} name @param {string[]} headings @param {Child} rows
 */
export function table(name, headings, rows) {
  const cells = headings.map((text) =>
    text.startsWith(">") ? h("th.figure", null, text.slice(1)) : h("th", null, text),
  );
  return h(`table.${name}`, null, h("thead", null, h("tr", null, cells)), h("tbody", null, rows));
}

/**
 * The attributes of a row or card that selects something. It holds a link for the keyboard.
 * @param {string} selection such as "span:12" @param {boolean} isSelected
 */
export function selectable(selection, isSelected) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    const isControl = /** @type {Element} */ (event.target).closest("a, button, summary");
    if (!isControl && getSelection()?.isCollapsed) go({ sel: selection });
  };
  return { key: selection, "data-selectable": true, "aria-current": isSelected || null, onclick };
}
