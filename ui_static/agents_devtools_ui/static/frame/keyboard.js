/** Keys that work everywhere, and the list of them. */

import { h } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { adjust, go, param } from "../core/route.js";
import { button, closeMenu, facts } from "../widgets/controls.js";
import { step, togglePause } from "./playback.js";

/** @param {string[]} tabs @param {(event: KeyboardEvent) => boolean | undefined} offerToView */
export function listenForKeys(tabs, offerToView) {
  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest("dialog")) return;
    const takesNoText = target.matches("[type=range], [type=checkbox]");
    if (
      target.matches("input, textarea, select") &&
      !(takesNoText && /^(\S|Escape)$/.test(event.key))
    ) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const isPlainKey = event.key.length === 1 || !target.closest("#inspector, #instances");
    if ((isPlainKey && offerToView(event)) || act(event.key, tabs)) event.preventDefault();
  });
}

/** @param {string} key @param {string[]} tabs */
function act(key, tabs) {
  const tab = /^[1-9]$/.test(key) && tabs[Number(key) - 1];
  const menu = document.querySelector("details.menu[open]");
  if (tab) go({ tab, about: null });
  else if (key === "Escape" && menu) closeMenu(menu);
  else if (key === "Escape" && param("sel")) go({ sel: null });
  else if (key === "/") focusSearch();
  else if (key === "p" && !feed.status?.files) togglePause();
  else if (key === "," || key === ".") step(key === "," ? "previous" : "next");
  else if (key === "j" || key === "k") selectNeighbour(key === "j" ? 1 : -1);
  else if (key === "?") showKeys();
  else return false;
  return true;
}

function focusSearch() {
  const field = document.querySelector("main input[type=search], main textarea");
  /** @type {HTMLElement | null} */ (field ?? document.querySelector("#instances input"))?.focus();
}

/** @param {number} offset */
function selectNeighbour(offset) {
  const items = [...document.querySelectorAll("main [data-selectable]")];
  const visible = items.filter((item) => item.checkVisibility());
  const place = visible.findIndex((item) => item.hasAttribute("aria-current"));
  const sel = visible[place < 0 ? 0 : place + offset]?.getAttribute("data-key");
  if (sel) adjust({ sel });
}

export function showKeys() {
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": t("keys") }));
  dialog.append(
    h("h2", null, t("keys")),
    facts([
      ["1 – 8", t("keys.tabs")],
      ["j  k", t("keys.move")],
      ["/", t("keys.search")],
      ["Esc", t("keys.close")],
      ["p", t("keys.pause")],
      [",  .", t("keys.step")],
      ["w  s  a  d  0", t("keys.timeline")],
    ]),
    button(t("close"), () => dialog.close()),
  );
  const opener = /** @type {HTMLElement | null} */ (document.activeElement);
  dialog.onclose = () => {
    dialog.remove();
    opener?.focus();
  };
  document.body.append(dialog);
  dialog.showModal();
}
