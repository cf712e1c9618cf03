/** One pause as its relay has it: its state, and the commands that go to it. */

import { HttpError, request } from "../../core/api.js";
import { t } from "../../core/i18n.js";

/** @typedef {import("../../core/api.js").Row} Row */

export class Remote {
  /** @type {Row | null} */
  about = null;
  /** @type {Row} */
  state = { replies: [], choices: [] };
  #path;
  #version = 0;
  /** @type {Promise<unknown>} In turn, so that an older draft or state never replaces a newer one. */
  #last = Promise.resolve();

  /** @param {string} id */
  constructor(id) {
    this.#path = `api/pauses/${id}`;
  }

  /** @param {number} version */
  async catchUp(version) {
    if (version === this.#version) return;
    await this.#inTurn(() => this.#read());
    this.#version = version;
  }

  /** Gives what was wrong with it, if anything. @param {Row} command @returns {Promise<string>} */
  send(command) {
    return this.#inTurn(async () => {
      try {
        await request(this.#path, { method: "POST", body: JSON.stringify(command) });
        if (command.do === "edit" || command.do === "try") await this.#read();
        return "";
      } catch (error) {
        return error instanceof HttpError ? error.message : t("connection.away");
      }
    });
  }

  async #read() {
    const path = `${this.#path}/read${this.about ? "" : "?about"}`;
    try {
      Object.assign(this, await request(path, { method: "POST" }));
    } catch (error) {
      // The next status will say that it has ended.
      if (!(error instanceof HttpError && error.status === 404)) throw error;
    }
  }

  /** @template T @param {() => Promise<T>} work */
  #inTurn(work) {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }
}
