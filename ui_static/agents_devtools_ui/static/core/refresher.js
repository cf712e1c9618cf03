/** Run a refresh when asked: one at a time, never while the tab is hidden, and with rests. */

import { HttpError } from "./api.js";
import { feed, isFlooded, showError } from "./feed.js";

export class Refresher {
  #work;
  #shortestRest;
  #isWanted = false;
  #isUrgent = false;
  #isRunning = false;
  #isMakingWay = false;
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
    if (this.#isMakingWay && !isFlooded()) this.#endRest();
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
      const hasShownEvents = Boolean(feed.status?.lastSeq);
      await this.#work().catch(report);
      if (this.#isUrgent) continue;
      // A costly refresh earns the collector a longer rest, which leaves it time for ingest.
      const cost = performance.now() - started;
      await this.#rest(Math.max(this.#shortestRest, Math.min(cost, 2000)));
      this.#isMakingWay = hasShownEvents && isFlooded() && !this.#isUrgent;
      if (this.#isMakingWay) await this.#rest(Math.min(500 + cost * 10, 30_000));
      this.#isMakingWay = false;
    }
    this.#isRunning = false;
  }

  /** @param {number} milliseconds */
  #rest(milliseconds) {
    return new Promise((resume) => {
      this.#endRest = () => resume(null);
      setTimeout(resume, milliseconds);
    });
  }
}

/** @param {unknown} error */
export function report(error) {
  // The connection state tells of a collector that has gone, and its return refreshes the page.
  if (error instanceof TypeError && /fetch|network|load failed/i.test(error.message)) return;
  if (!(error instanceof HttpError)) reportError(error);
  if (feed.connection === "connected") showError(/** @type {Error} */ (error).message);
}
