/** A list of any length, with only the visible rows in the page. */

import { h, patch } from "../core/dom.js";

const ROW_HEIGHT = 24;
// Browsers cap an element's height. Beyond this, the scroll bar stands for more than it is.
const TALLEST = 8_000_000;
const OVERSCAN = 8;

export class VirtualList {
  /** Pixels of the whole list that lie above the viewport. */
  #top = 0;
  #length = 0;
  #expectedScroll = 0;
  #row;
  #onUserScroll;
  #content = h("div.virtual-content");

  /**
   * @param {string} label
   * @param {(index: number) => HTMLElement} row
   * @param {(movedUp: boolean) => void} onUserScroll
   */
  constructor(label, row, onUserScroll) {
    this.#row = row;
    this.#onUserScroll = onUserScroll;
    const attributes = { role: "listbox", tabindex: 0, "aria-label": label, "data-own": true };
    this.element = h("div.virtual-list", attributes, this.#content);
    this.element.addEventListener("scroll", () => this.#scrolled());
    this.element.addEventListener("wheel", (event) => this.#wheeled(event), { passive: false });
    new ResizeObserver(() => this.element.isConnected && onUserScroll(false)).observe(this.element);
  }

  get top() {
    return this.#top;
  }

  set top(top) {
    this.#moveTo(top);
  }

  get isAtEnd() {
    return this.#top >= this.#farthest - ROW_HEIGHT / 2;
  }

  get pageSize() {
    return Math.max(Math.floor(this.element.clientHeight / ROW_HEIGHT), 1);
  }

  get firstVisible() {
    return Math.ceil(this.#top / ROW_HEIGHT);
  }

  /** The rows to draw: from the first index up to, but without, the second. */
  get range() {
    const first = Math.floor(this.#top / ROW_HEIGHT);
    return [
      Math.max(first - OVERSCAN, 0),
      Math.min(first + this.pageSize + OVERSCAN, this.#length),
    ];
  }

  /** @param {number} length */
  resize(length) {
    this.#length = length;
    this.#moveTo(this.#top);
  }

  toEnd() {
    this.#moveTo(this.#farthest);
  }

  /** Scroll as little as will show the row; or, if it is far, centre it. @param {number} index */
  reveal(index) {
    const top = index * ROW_HEIGHT;
    const height = this.element.clientHeight;
    const nearest = Math.min(Math.max(this.#top, top + ROW_HEIGHT - height), top);
    this.#moveTo(Math.abs(nearest - this.#top) > height ? top - height / 2 : nearest);
  }

  draw() {
    this.#content.style.height = `${Math.min(this.#length * ROW_HEIGHT, TALLEST)}px`;
    const scroll = this.#top / this.#scale;
    if (Math.abs(this.element.scrollTop - scroll) >= 1) this.element.scrollTop = scroll;
    this.#expectedScroll = this.element.scrollTop;
    const shift = this.#scale === 1 ? 0 : this.#expectedScroll - this.#top;
    const [first, end] = this.range;
    const rows = Array.from({ length: Math.max(end - first, 0) }, (_, offset) => {
      const row = this.#row(first + offset);
      row.style.top = `${(first + offset) * ROW_HEIGHT + shift}px`;
      return row;
    });
    patch(this.#content, rows);
  }

  get #farthest() {
    return Math.max(this.#length * ROW_HEIGHT - this.element.clientHeight, 0);
  }

  get #scale() {
    return Math.max(this.#farthest / (TALLEST - this.element.clientHeight), 1);
  }

  /** @param {number} top */
  #moveTo(top) {
    this.#top = Math.min(Math.max(top, 0), this.#farthest);
  }

  /** Take in a scroll that has happened and has not been announced yet. */
  catchUp() {
    if (this.element.isConnected && this.element.scrollTop !== 0) this.#scrolled();
  }

  #scrolled() {
    const scroll = this.element.scrollTop;
    if (Math.abs(scroll - this.#expectedScroll) < 1) return;
    const movedUp = scroll < this.#expectedScroll;
    this.#expectedScroll = scroll;
    this.#moveTo(scroll * this.#scale);
    this.#onUserScroll(movedUp);
  }

  /** @param {WheelEvent} event */
  #wheeled(event) {
    if (this.#scale === 1 || event.ctrlKey) return;
    event.preventDefault();
    this.#moveTo(this.#top + event.deltaY * (event.deltaMode ? ROW_HEIGHT : 1));
    this.#onUserScroll(event.deltaY < 0);
  }
}
