// The events that wait for one collector, shared by the whole isolate so that they outlive an
// agent that hibernates or is destroyed.
//
// In the Workers runtime a timer or request dies with the invocation that began it, and its
// promise never settles. So an outbox holds data only, and its one lock is a time that runs out.

import { channelFor } from "./channels.js";
import { encode } from "./encode.js";

export const REPLY_MS = 3_000;
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 2_000;
const LONGEST_RETRY_AFTER_MS = 30_000;
const REFUSED_FOR_GOOD = [400, 413, 422];
const BATCH_EVENTS = 4_999; // the collector's limit, less one for a report of loss
const BATCH_CHARACTERS = 1_000_000;
const QUEUE_CHARACTERS = 4_000_000; // an isolate has 128 MB for all of its agents

/**
 * @typedef {{endpoint?: string, token?: string, maxBatch: number, maxQueue: number}} Settings
 * @typedef {{body: string, events: number, reported: Record<string, number>}} Parcel
 *   A batch, kept as it is until it is answered, so that the collector knows a retry.
 */

/** @type {Map<string, Outbox>} */
export const outboxes = new Map();

/**
 * Throws if the endpoint is not a URL.
 * @param {Settings} settings
 */
export function outboxFor(settings) {
  const key = JSON.stringify(settings);
  const outbox = outboxes.get(key) ?? new Outbox(settings);
  outboxes.set(key, outbox);
  return outbox;
}

export class Outbox {
  /** No request starts before this `performance.now()`: one is under way, or one failed. */
  notBefore = 0;
  /** Why the latest request failed; empty if it worked. */
  fault = "";
  #url;
  #settings;
  /** @type {string[]} */
  #queue = [];
  #characters = 0;
  /** @type {Record<string, number>} */
  #lost = {};
  /** @type {Parcel | undefined} */
  #parcel;
  #sender = "";
  #counter = 0;
  #backoff = FIRST_BACKOFF_MS;

  /** @param {Settings} settings */
  constructor(settings) {
    const endpoint = settings.endpoint || "127.0.0.1:4111";
    const url = new URL(endpoint.includes("://") ? endpoint : `http://${endpoint}`);
    url.pathname = url.pathname.replace(/(\/ingest)?\/*$/, "/ingest");
    this.#url = url.href;
    this.#settings = settings;
  }

  get hasWork() {
    return Boolean(this.#parcel || this.#queue.length || Object.keys(this.#lost).length);
  }

  get hasFullBatch() {
    const { maxBatch, maxQueue } = this.#settings;
    return (
      this.#queue.length >= Math.min(maxBatch, maxQueue) || this.#characters >= BATCH_CHARACTERS
    );
  }

  /**
   * Queue an event as it is now. Throws if it has no type.
   * @param {any} event
   * @param {string} [channel]
   */
  put(event, channel) {
    const entry = entryFor(event, channel);
    if (entry.length > QUEUE_CHARACTERS) return this.countLoss("too large");
    this.#queue.push(entry);
    this.#characters += entry.length;
    while (this.#queue.length > this.#settings.maxQueue || this.#characters > QUEUE_CHARACTERS) {
      this.#take();
      this.countLoss("queue full");
    }
  }

  /**
   * Note events that will never arrive; the next batch reports them.
   * @param {string} reason
   */
  countLoss(reason, events = 1) {
    this.#lost[reason] = (this.#lost[reason] ?? 0) + events;
  }

  /**
   * Send one batch, and say whether it was settled. Never rejects. It is safe to call while
   * another is under way: both send the same batch, which is stored once.
   */
  async send(timeoutMs = REPLY_MS) {
    let retryAfterMs = 0;
    try {
      this.#parcel ??= this.#pack();
      const parcel = this.#parcel;
      this.notBefore = performance.now() + timeoutMs;
      const { ok, status, headers } = await this.#post(parcel.body, timeoutMs);
      if (parcel !== this.#parcel) return true;
      if (ok || REFUSED_FOR_GOOD.includes(status)) {
        this.#settle(parcel, ok ? "" : `refused with status ${status}`);
        return true;
      }
      this.fault = `status ${status}`;
      retryAfterMs = Math.min(Number(headers.get("retry-after")) * 1000, LONGEST_RETRY_AFTER_MS);
    } catch {
      this.fault = "no answer";
    }
    this.notBefore = performance.now() + Math.max(this.#backoff, retryAfterMs || 0);
    this.#backoff = Math.min(this.#backoff * 2, LONGEST_BACKOFF_MS);
    return false;
  }

  /** @param {string} body @param {number} timeoutMs */
  async #post(body, timeoutMs) {
    const { token } = this.#settings;
    // Unlike AbortSignal.timeout, this leaves no timer behind to hold off hibernation.
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(), timeoutMs);
    try {
      const response = await fetch(this.#url, {
        method: "POST",
        headers: {
          "content-type": "application/json",
          ...(token && { authorization: `Bearer ${token}` }),
        },
        body,
        redirect: "manual", // a login page's 200 is no delivery
        signal: request.signal,
      });
      await response.body?.cancel();
      return response;
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {Parcel} parcel @param {string} refusal */
  #settle({ events, reported }, refusal) {
    // A report that is refused on its own is given up, or it would be sent for ever.
    if (refusal && events) {
      this.countLoss(refusal, events);
      for (const reason in reported) this.countLoss(reason, reported[reason]);
    }
    this.#parcel = undefined;
    this.#backoff = FIRST_BACKOFF_MS;
    this.notBefore = 0;
    this.fault = "";
  }

  /** @returns {Parcel} */
  #pack() {
    // Made late, since the runtime forbids randomness while a module loads. The prefix tells the
    // views that this is no process: a socket may open under one sender and close under another.
    this.#sender ||= `js-${crypto.randomUUID().slice(-17)}`;
    const entries = [];
    const most = Math.min(this.#settings.maxBatch, BATCH_EVENTS, this.#queue.length);
    for (let size = 0; entries.length < most; entries.push(this.#take())) {
      size += this.#queue[0].length;
      if (entries.length && size > BATCH_CHARACTERS) break;
    }
    const events = entries.length;
    const reasons = this.#lost;
    const count = Object.values(reasons).reduce((sum, lost) => sum + lost, 0);
    if (count) entries.push(entryFor({ type: "devtools:dropped", payload: { count, reasons } }));
    const body = `{"v":1,"sender":"${this.#sender}","first":${this.#counter},"events":[${entries}]}`;
    this.#lost = {};
    this.#counter += entries.length;
    return { body, events, reported: reasons };
  }

  #take() {
    const entry = this.#queue.shift() ?? "";
    this.#characters -= entry.length;
    return entry;
  }
}

/** @param {any} event @param {string} [channel] */
function entryFor(event, channel) {
  const { type } = event;
  if (typeof type !== "string") throw new TypeError("An event needs a type.");
  const json = encode({ type, timestamp: Date.now(), ...event });
  return `{"channel":${JSON.stringify(channel ?? channelFor(type))},"event":${json}}`;
}
