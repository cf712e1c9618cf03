/** Where a span waits or failed: the user's own lines first, and the libraries folded. */

import { asText } from "../core/api.js";
import { h } from "../core/dom.js";
import { t, word } from "../core/i18n.js";
import { copyButton } from "../widgets/controls.js";
import { longText } from "../widgets/json-tree.js";
import { editorChoice, sourceLine } from "../widgets/locations.js";
import { isOpen } from "../widgets/status.js";
import { section } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */

const MOST_LINES = 20;

/** @param {Row} row @param {Folds} folds */
export function stackSections(row, folds) {
  const isWaiting = Array.isArray(row.waiting_at);
  const whole = isWaiting ? row.waiting_at : row.stack;
  const title = isWaiting ? t(isOpen(row) ? "stack.waits" : "stack.lastSeen") : t("stack");
  const isSaid = row.status === "waiting"; // by the note about its breakpoint
  const reason = isWaiting && !isSaid && row.waiting_for && word("waitingFor", row.waiting_for);
  const tools = h(
    "span.tools",
    null,
    row.source_lines?.length > 0 && editorChoice(),
    copyButton(() => asLines(whole)),
  );
  return [
    (whole?.length > 0 || reason) &&
      section(
        title,
        [reason && h("p.dim", null, reason), frames(whole, row.source_lines, "stack", folds)],
        tools,
      ),
    ...(Array.isArray(row.causes) ? row.causes : []).map((one, n) => earlierError(one, n, folds)),
  ];
}

/** @param {Row} linked @param {number} place @param {Folds} folds */
function earlierError(linked, place, folds) {
  const path = `cause ${place}`;
  return h(
    "div",
    { key: place },
    section(word("relation", linked?.relation), [
      h("p.earlier-error", null, longText(asText(linked?.error), `${path} error`, folds)),
      frames(linked?.stack, linked?.source, path, folds),
    ]),
  );
}

/** @param {unknown} stack */
const asLines = (stack) => (Array.isArray(stack) ? stack.join("\n") : asText(stack ?? ""));

/** @param {unknown} stack @param {unknown} source @param {string} path @param {Folds} folds */
function frames(stack, source, path, folds) {
  const text = asLines(stack);
  const whole = text && h("pre", null, longText(text, path, folds, 3000));
  const own = Array.isArray(source) ? source.filter(Array.isArray).slice(-MOST_LINES) : [];
  if (own.length === 0) return whole;
  const n = Array.isArray(stack) ? stack.length - own.length : 0;
  return h(
    "div.frames",
    null,
    own.toReversed().map(([place, line]) => sourceLine(asText(place), line && asText(line))),
    n > 0 && h("details", null, h("summary.dim", null, t("stack.whole", { n })), whole),
  );
}
