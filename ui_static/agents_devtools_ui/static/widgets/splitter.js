/** An edge to drag. It sets the CSS variable `--name`, in pixels, and remembers it. */

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { store, stored } from "../core/storage.js";

const KEY_STEP = 24;

/**
 * @param {string} name @param {() => Element | null} pane what it resizes
 * @param {1 | -1} [direction] -1 if the pane lies to its right
 */
export function splitter(name, pane, direction = 1) {
  const element = h(`div.splitter.${name}`, {
    "data-own": true,
    role: "separator",
    tabindex: 0,
    "aria-orientation": "vertical",
    "aria-label": t("resize"),
    title: t("resize"),
  });
  const width = () => Math.round(pane()?.getBoundingClientRect().width ?? 0);
  const apply = (/** @type {number | null} */ pixels) => {
    document.documentElement.style.setProperty(`--${name}`, pixels ? `${pixels}px` : "");
    element.setAttribute("aria-valuenow", String(Math.round(((pixels ?? 0) / innerWidth) * 100)));
  };
  const resize = (/** @type {number | null} */ pixels) => {
    apply(pixels && Math.max(pixels, 1));
    store(name, pixels && width()); // as the style sheet has bounded it
  };
  apply(stored(name));
  element.onpointerdown = (down) => {
    const from = width();
    down.preventDefault();
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (move) => resize(from + (move.clientX - down.clientX) * direction);
  };
  element.onlostpointercapture = () => {
    element.onpointermove = null;
  };
  element.ondblclick = () => resize(null);
  element.onkeydown = (event) => {
    const sign = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!sign) return;
    resize(width() + sign * direction * KEY_STEP);
    event.preventDefault();
  };
  return element;
}
