/** Each list is found scrolled as it was left, after Back and after a reload. */

import { placeKey } from "./route.js";
import { store, stored } from "./storage.js";

const SCROLLERS = "main :is(.scrolls, .run-rows, .sql-result, .context, .comparison)";
const MOST_KEPT = 50;

/** @type {Map<string, number>} */
const tops = new Map(stored("scrolls", "tab") ?? []);
let shown = "";
/** @type {number | null} The list may not be long enough yet. */
let wanted = null;

export function restoreScroll() {
  if (placeKey() !== shown) [shown, wanted] = [placeKey(), tops.get(placeKey()) ?? 0];
  const list = document.querySelector(SCROLLERS);
  if (wanted === null || !list) return;
  list.scrollTop = wanted;
  if (list.scrollTop >= wanted - 1) wanted = null;
}

/** @param {Event} event */
function remember({ target }) {
  if (!(target instanceof Element && target.matches(SCROLLERS))) return;
  if (wanted !== null || placeKey() !== shown) return;
  tops.delete(shown);
  store("scrolls", [...tops.set(shown, target.scrollTop)].slice(-MOST_KEPT), "tab");
}

addEventListener("scroll", remember, { capture: true });
for (const type of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(type, () => {
    wanted = null;
  });
}
