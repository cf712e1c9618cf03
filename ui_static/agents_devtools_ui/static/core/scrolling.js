/** Each list is found scrolled as it was left, after Back and after a reload. */

import { placeKey, whereWeAre } from "./route.js";
import { store, stored } from "./storage.js";

const SCROLLERS =
  "main :is(.scrolls, .run-rows, .session-rows, .sql-result, .context, .comparison)";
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

/**
 * For a place that is not in the address. Gives what `current` gave as the page was left, if it has
 * come back to the same address and data, and otherwise null.
 * @template T @param {string} name @param {() => T} current @returns {T | null}
 */
export function acrossReload(name, current) {
  const [where, value] = stored(name, "tab") ?? [];
  addEventListener("pagehide", () => store(name, [whereWeAre(), current()], "tab"));
  return where === whereWeAre() ? value : null;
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
