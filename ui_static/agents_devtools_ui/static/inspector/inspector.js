/** The one panel that shows whatever is selected. */

import { byId, h, patch } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { go, param, selectedPart, selection } from "../core/route.js";
import { button, emptyState } from "../widgets/controls.js";
import { findTheTime } from "../widgets/elapsed.js";
import { Folds } from "../widgets/json-tree.js";
import { splitter } from "../widgets/splitter.js";
import { showPointed } from "./pointers.js";

/**
 * @typedef {object} Details
 * @property {import("../core/dom.js").Child} title
 * @property {(folds: Folds) => import("../core/dom.js").Child[]} body
 * @property {boolean} [isFinal] Later events cannot change it.
 */

const panel = byId("inspector");
const edge = splitter("inspector-width", () => panel, -1);
let shownKey = "";
let hasShownPointed = false;
/** @type {Details | null} */
let details = null;
let folds = new Folds(draw);
/** @type {HTMLElement | undefined} Gets the focus back when the panel closes. */
let opener;
addEventListener("focusin", ({ target }) => {
  if (target instanceof HTMLElement && !panel.contains(target)) opener = target;
});

export async function refreshInspector() {
  const chosen = selection();
  if (!chosen && panel.contains(document.activeElement)) opener?.focus({ preventScroll: true });
  panel.hidden = !chosen;
  const key = `${feed.generation} ${param("sel")} ${selectedPart()} ${param("at")}`;
  if (!chosen) shownKey = "";
  if (!chosen || (key === shownKey && details?.isFinal)) return chosen ? draw() : undefined;
  const module = await import(
    `./${["event", "span"].includes(chosen.kind) ? chosen.kind : "view-row"}.js`
  );
  details = await module.describe(chosen.seq, chosen.kind);
  if (key !== shownKey) {
    folds = new Folds(draw);
    panel.scrollTop = 0;
    hasShownPointed = Boolean(selectedPart());
  }
  shownKey = key;
  draw();
  // The error may come while the call is being read, and must not move it then.
  if (!hasShownPointed && panel.scrollTop === 0) hasShownPointed = showPointed(0);
  if (panel.querySelector("[data-since]")) await findTheTime();
}

function draw() {
  const close = button("✕", () => go({ sel: null }), { "aria-label": t("close"), class: "plain" });
  panel.setAttribute("aria-label", t("inspector"));
  patch(
    panel,
    edge,
    h("div.inspector-head", null, h("h2", null, details?.title ?? t("inspector")), close),
    h(
      "div.inspector-body",
      { key: shownKey },
      ...(details?.body(folds) ?? [emptyState(t("inspector.missing"))]),
    ),
  );
}
