/** Pages of a list that is newest first. A page holds still while newer rows arrive. */

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { adjust, go, numberParam, param } from "../core/route.js";
import { button } from "./controls.js";

/** @typedef {import("../core/api.js").Row} Row */

export class Pager {
  #name;
  #size;
  /** @type {number | null} */
  #next = null;
  /** @type {number | null} */
  #revealed = null;

  /** @param {string} name of the read @param {number} size */
  constructor(name, size) {
    this.#name = name;
    this.#size = size;
  }

  /** The seq that each page turned to lies before. */
  get #bounds() {
    return (param(`page.${this.#name}`)?.match(/\d{1,15}/g) ?? []).map(Number);
  }

  /**
   * The present page; or, when the selection is new and elsewhere, the page that starts with it.
   * @param {number | null} selected
   * @returns {Promise<Row[]>}
   */
  async rows(selected) {
    let rows = await this.#read(this.#bounds.at(-1));
    const holds = (/** @type {Row[]} */ some) => some.some((row) => row.first_seq === selected);
    if (selected !== null && selected !== this.#revealed && !holds(rows)) {
      if (holds(await this.#read(selected + 1))) adjust({ [`page.${this.#name}`]: selected + 1 });
      rows = await this.#read(this.#bounds.at(-1));
    }
    this.#revealed = selected;
    return rows;
  }

  controls() {
    const turn = (/** @type {number[]} */ bounds) => () =>
      go({ [`page.${this.#name}`]: bounds.join("-") });
    return pageButtons(
      [t("page.newer"), this.#bounds.length > 0 && turn(this.#bounds.slice(0, -1))],
      [t("page.older"), this.#next !== null && turn([...this.#bounds, this.#next])],
    );
  }

  /** @param {number | undefined} before */
  async #read(before) {
    const rows = await read(this.#name, { before, limit: this.#size + 1 });
    this.#next = rows.length > this.#size ? rows[this.#size - 1].first_seq : null;
    return rows.slice(0, this.#size);
  }
}

/** How many rows come before the page of a list, kept in the address. @param {string} name */
export function skipOf(name) {
  return {
    skip: Math.min(Math.floor(numberParam(`page.${name}`) ?? 0), 2 ** 31),
    turnTo: (/** @type {number} */ skip) => go({ [`page.${name}`]: skip || null }),
    /** Without a step in the history. @param {number} skip */
    jumpTo: (skip) => adjust({ [`page.${name}`]: skip || null }),
  };
}

/**
 * Previous and next, for a list that is counted from its start.
 * @param {number} skip @param {number} size @param {number} total
 * @param {(skip: number) => void} turnTo
 */
export function offsetPager(skip, size, total, turnTo) {
  return pageButtons(
    [t("page.previous"), skip > 0 && (() => turnTo(Math.max(skip - size, 0)))],
    [t("page.next"), skip + size < total && (() => turnTo(skip + size))],
    t("page.range", { from: skip + 1, to: Math.min(skip + size, total), total }),
  );
}

/** @typedef {[string, (() => void) | false]} Turn */

/** @param {Turn} back @param {Turn} on @param {string} [label] */
function pageButtons(back, on, label) {
  if (!back[1] && !on[1]) return null;
  const one = (/** @type {Turn} */ [text, turn]) =>
    // Not `disabled`, which would take the focus from Next on the last page.
    button(text, turn || (() => {}), { "aria-disabled": !turn });
  return h("div.pager", null, one(back), label && h("span.dim", null, label), one(on));
}
