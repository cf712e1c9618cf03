/** Texts, first in and first out. `Array.shift` would move all the others each time. */
export class Queue {
  length = 0;
  characters = 0;
  /** @type {string[]} */
  #newestLast = [];
  /** @type {string[]} */
  #oldestLast = [];

  /** @param {string} text */
  add(text) {
    this.#newestLast.push(text);
    this.length++;
    this.characters += text.length;
  }

  /** The oldest. The queue must not be empty. */
  peek() {
    if (!this.#oldestLast.length) this.#oldestLast = this.#newestLast.splice(0).reverse();
    return this.#oldestLast[this.#oldestLast.length - 1];
  }

  take() {
    const text = this.peek();
    this.#oldestLast.pop();
    this.length--;
    this.characters -= text.length;
    return text;
  }
}
