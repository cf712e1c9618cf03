/** The system prompt and the history of a model call, from its request and in its own order. */

import { stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { button, copyButton } from "../widgets/controls.js";
import { card } from "./blocks.js";
import { LONGEST_TEXT, SHOWN_AT_FIRST } from "./messages.js";
import { jsonSection, section } from "./parts.js";
import { leftOut } from "./pointers.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */
/** @typedef {import("./pointers.js").Path} Path */
/** @typedef {import("./pointers.js").Pointers} Pointers */

// As in the protocol's `wire/history.py`.
const HISTORY_NAMES = ["messages", "input", "contents", "prompt", "inputText"];
const SYSTEM_NAMES = ["system", "instructions", "systemInstruction", "system_instruction"];
const MORE_AT_ONCE = 200;
const REPEATED_TEXT = 200; // of a system prompt that the previous call had too

/** The members of a call's request that these sections show. @param {Row} row */
export function sentMembers({ request }) {
  const has = (/** @type {string} */ name) => request?.[name] != null;
  // A `prompt` that is an object names one that the provider holds, and is a setting.
  const isHistory = (/** @type {string} */ name) =>
    has(name) && (name !== "prompt" || request[name].constructor !== Object);
  return { history: HISTORY_NAMES.find(isHistory), system: SYSTEM_NAMES.filter(has) };
}

/**
 * @param {Row} row @param {Path[] | undefined} added The new items, if there is a previous call.
 * @param {Pointers} pointers @param {Folds} folds
 */
export function sentSections(row, added, pointers, folds) {
  const { history, system } = sentMembers(row);
  const { request } = row;
  if (history && row.attributes?.api === "embeddings")
    return [jsonSection(t("input"), request[history], folds)];
  const isNew = (/** @type {string} */ name) => added?.some((path) => path[0] === name) ?? false;
  const systemSection = (/** @type {string} */ name) => {
    const longest = added && !isNew(name) ? REPEATED_TEXT : LONGEST_TEXT;
    return section(
      system.length > 1 ? name : t("part.system"),
      cards(request[name], name, added, { folds, pointers, longest }),
      copyButton(() => (typeof request[name] === "string" ? request[name] : json(name))),
    );
  };
  const json = (/** @type {string} */ name) => stringify(request[name], 2);
  const items = history && request[history];
  const n = Array.isArray(items) ? items.length + Math.max(leftOut(items) - 1, 0) : 1;
  return [
    ...system.map(systemSection),
    history &&
      section(
        t(history === "input" && Array.isArray(items) ? "sent.items" : "messages.sent", { n }),
        cards(items, history, added, { folds, pointers, longest: LONGEST_TEXT }),
        copyButton(() => json(history), t("copyJson")),
      ),
  ];
}

/** The items at these paths. @param {Row} row @param {Path[]} paths @param {Folds} folds @param {Pointers} pointers */
export function itemsAt({ request }, paths, folds, pointers) {
  const drawing = { folds, pointers, longest: LONGEST_TEXT };
  return paths.flatMap(([name, n]) =>
    n === undefined
      ? cards(request[name], String(name), undefined, drawing)
      : card(request[name][n], [name, n], drawing),
  );
}

/**
 * Of a long history only the end is drawn, and what the error points at with its neighbours.
 * @param {unknown} items @param {string} name @param {Path[] | undefined} added
 * @param {import("./blocks.js").Drawing} drawing
 */
function cards(items, name, added, drawing) {
  const news = (added ?? []).filter((path) => path[0] === name).map((path) => path[1]);
  if (!Array.isArray(items)) return [card(items, [name], drawing, news.length > 0)];
  const { folds, pointers } = drawing;
  const isNew = new Set(news);
  const isAllNew = news.some((n) => n === undefined); // a system prompt is one message of ours
  const pointed = pointers.within([name]).map((path) => Number(path[1]));
  const near = new Set(pointed.flatMap((n) => [n - 1, n, n + 1]));
  const firstNew = news.reduce((/** @type {number} */ a, b) => Math.min(a, Number(b)), Infinity);
  const start =
    folds.chosen.get(`${name} start`) ??
    Math.max(firstNew < items.length ? firstNew : 0, items.length - SHOWN_AT_FIRST);
  /** @type {HTMLElement[]} */
  const shown = [];
  let hidden = 0;
  const showGap = (/** @type {number} */ end) => {
    const isLast = end >= start || items.slice(end, start).every((_, n) => near.has(end + n));
    const more = Math.min(hidden, MORE_AT_ONCE);
    const label = more < hidden ? "sent.someEarlier" : "messages.earlier";
    const reveal = folds.set(`${name} start`, end - more);
    // Only the last gap opens, or a click would draw all that follows it.
    if (isLast) shown.push(button(t(label, { n: hidden, more }), reveal, { class: "link" }));
    else shown.push(h("p.gap.dim", null, t("sent.notShown", { n: hidden })));
    hidden = 0;
  };
  items.forEach((item, n) => {
    if (n < start && !near.has(n)) hidden++;
    else {
      if (hidden) showGap(n);
      shown.push(card(item, [name, n], drawing, isNew.has(n) || isAllNew));
    }
  });
  return shown;
}
