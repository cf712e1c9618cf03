/** Run a refresh when asked: one at a time, never while the tab is hidden, and with rests. */

import { Refusal } from "./api.js";
import { complain, feed } from "./feed.js";

export class Refresher {
  #work;
  #shortestRest;
  #isWanted = false;
  #isUrgent = false;
  #isRunning = false;
  #endRest = () => {};

  /** @param {() => Promise<void>} work @param {number} shortestRest in milliseconds */
  constructor(work, shortestRest) {
    this.#work = work;
    this.#shortestRest = shortestRest;
    document.addEventListener("visibilitychange", () => this.#run());
  }

  /** The data has changed. */
  soon() {
    this.#isWanted = true;
    this.#run();
  }

  /** The user has asked for something. */
  now() {
    this.#isUrgent = true;
    this.#endRest();
    this.soon();
  }

  async #run() {
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (this.#isWanted && !document.hidden) {
      this.#isWanted = this.#isUrgent = false;
      const started = performance.now();
      await this.#work().catch(report);
      if (this.#isUrgent) continue;
      // A costly refresh earns the collector a longer rest, which leaves it time for ingest.
      const rest = Math.max(this.#shortestRest, Math.min(performance.now() - started, 2000));
      await new Promise((resume) => {
        this.#endRest = () => resume(null);
        setTimeout(resume, rest);
      });
    }
    this.#isRunning = false;
  }
}

/** @param {unknown} error */
export function report(error) {
  // The connection state tells of a collector that has gone, and its return refreshes the page.
  if (error instanceof TypeError && /fetch|network|load failed/i.test(error.message)) return;
  if (!(error instanceof Refusal)) reportError(error);
  if (feed.connection === "connected") complain(/** @type {Error} */ (error).message);
}
