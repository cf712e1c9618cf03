/** Name the places of a request, and mark those that its error points at. */

import { stringify } from "../core/api.js";
import { byId, h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { button } from "../widgets/controls.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {(string | number)[]} Path The members and indexes that lead into a request. */

const OPENING_MESSAGES = 2; // as in the protocol's `limits.py`
const LONGEST_ERROR = 400;

/** Such as `messages[1].content[0]`. @param {Path} path */
export const pathText = (path) =>
  path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`))
    .join("")
    .slice(1);

/** How many messages one item stands for, if a history was too large to keep. @param {any} items */
export function leftOut(items) {
  const mark = items?.[OPENING_MESSAGES];
  const found =
    mark?.role === "omitted" && /…\(truncated\) ([\d,]+) messages/.exec(stringify(mark));
  return found ? Number(found[1].replaceAll(",", "")) : 0;
}

export class Pointers {
  /** @param {Row} row The call. @param {Path[]} [paths] */
  constructor(row, paths = []) {
    this.row = row;
    this.paths = paths;
  }

  /** Numbered as in the request that was sent. @param {Path} path */
  name(path) {
    const [member, n, ...rest] = path;
    if (typeof n !== "number" || n <= OPENING_MESSAGES) return pathText(path);
    return pathText([member, n + Math.max(leftOut(this.row.request[member]) - 1, 0), ...rest]);
  }

  /** Those that lead to this place, or into it. @param {Path} place */
  within(place) {
    return this.paths.filter((path) => place.every((step, n) => path[n] === step));
  }

  /** Marks what shows this place, unless a part of it has the mark.
   * @param {HTMLElement} element @param {Path} place */
  mark(element, place) {
    const [path] = this.within(place);
    if (!path || element.querySelector(".pointed")) return element;
    // The first is scrolled to, which takes the error at the top out of sight.
    const error = path === this.paths[0] ? this.row.error : "";
    const start = error.slice(0, LONGEST_ERROR).toWellFormed();
    element.classList.add("pointed");
    element.dataset.place = String(this.paths.indexOf(path));
    element.append(
      h(
        "p.pointer",
        null,
        h("strong", null, t("sent.pointsAt"), " ", h("code", null, this.name(path))),
        error && h("span", null, start, error.length > LONGEST_ERROR && "…"),
      ),
    );
    return element;
  }

  links() {
    const link = (/** @type {Path} */ path, /** @type {number} */ n) =>
      button(this.name(path), () => showPointed(n), { class: "link" });
    return (
      this.paths.length > 0 &&
      h("p.links.pointers", null, h("span.dim", null, t("sent.pointsAt")), this.paths.map(link))
    );
  }
}

/** Scroll to a mark, unless it is in sight. Whether there is one. @param {number} number */
export function showPointed(number) {
  const panel = byId("inspector");
  const marked = panel.querySelector(`[data-place="${number}"]`) ?? panel.querySelector(".pointed");
  if (!marked) return false;
  const [own, around] = [marked.getBoundingClientRect(), panel.getBoundingClientRect()];
  if (own.top >= around.top && own.bottom <= around.bottom) return true;
  // Of a tall block, the end matters most, since the error is there.
  const above = Math.min((around.height - own.height) / 2, around.height - own.height - 16);
  panel.scrollTop += own.top - around.top - above;
  return true;
}
