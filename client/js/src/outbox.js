// The events that wait for one collector, shared by the whole isolate so that they outlive an
// agent that hibernates or is destroyed.
//
// In the Workers runtime a timer or request dies with the invocation that began it, and its
// promise never settles. So an outbox holds data only, and its one lock is a time that runs out.

import { channelFor } from "./channels.js";
import { encode } from "./encode.cjs";
import { Queue } from "./queue.js";

export const REPLY_MS = 3_000;
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 2_000;
const LONGEST_RETRY_AFTER_MS = 30_000;
const REFUSED_FOR_GOOD = [400, 413, 422];
const BATCH_EVENTS = 4_999; // the collector's limit, less one for a report of loss
const BATCH_CHARACTERS = 1_000_000;
const QUEUE_CHARACTERS = 4_000_000; // an isolate has 128 MB for all of its agents

/**
 * @typedef {object} Settings
 * @property {string} [endpoint]
 * @property {string} [token]
 * @property {number} maxBatch
 * @property {number} maxQueue
 * @property {number} [maxCharacters] Of all that waits.
 * @property {boolean} [isWire] Its entries hold the bytes of model calls, and are never cut.
 * @property {Process} [process] Unless it is given, the sender is a Worker's isolate.
 *
 * @typedef {object} Process A sender whose death the collector can tell from its connection.
 * @property {string} sender
 * @property {object} hello
 * @property {(url: string, init: any) => Promise<Answer>} post It keeps one connection open.
 *
 * @typedef {{ok: boolean, status: number, headers: {get(name: string): string | null}, body?: ReadableStream | null}} Answer
 * @typedef {{entries: string[], events: number, reported: Record<string, number>}} Batch
 *   A batch. Its entries keep their places until it is answered, so that a retry is stored once.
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
  #queue = new Queue();
  /** @type {Record<string, number>} */
  #lost = {};
  /** @type {Batch | undefined} */
  #pending;
  #sender = "";
  #counter = 0;
  #backoff = FIRST_BACKOFF_MS;

  /** @param {Settings} settings */
  constructor(settings) {
    const endpoint = settings.endpoint || "127.0.0.1:4111";
    const url = new URL(endpoint.includes("://") ? endpoint : `http://${endpoint}`);
    url.pathname = url.pathname.replace(/(\/ingest)?\/*$/, settings.isWire ? "/wire" : "/ingest");
    this.#url = url.href;
    this.#settings = settings;
    this.#sender = settings.process?.sender ?? "";
  }

  get hasWork() {
    return Boolean(this.#pending || this.#queue.length || Object.keys(this.#lost).length);
  }

  get hasFullBatch() {
    const { maxBatch, maxQueue } = this.#settings;
    const { length, characters } = this.#queue;
    return length >= Math.min(maxBatch, maxQueue) || characters >= BATCH_CHARACTERS;
  }

  /**
   * Queue an event as it is now. Throws if it has no type.
   * @param {any} event
   * @param {string} [channel]
   */
  put(event, channel) {
    const { isWire, maxQueue, maxCharacters = QUEUE_CHARACTERS } = this.#settings;
    const entry = isWire ? wireEntryFor(event) : entryFor(event, channel);
    if (entry.length > maxCharacters) return this.countLoss("too large");
    const queue = this.#queue;
    queue.add(entry);
    while (queue.length > maxQueue || queue.characters > maxCharacters) {
      queue.take();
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
      this.#pending ??= this.#pack(this.#settings.maxBatch);
      const batch = this.#pending;
      this.notBefore = performance.now() + timeoutMs;
      const { ok, status, headers } = await this.#post(batch, timeoutMs);
      this.notBefore = 0;
      if (batch !== this.#pending) return true;
      if (ok || REFUSED_FOR_GOOD.includes(status)) {
        this.#settle(batch, ok ? "" : `refused with status ${status}`);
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

  /**
   * For a sender that will not live to see the reply: all that fits goes now, and stays here to
   * be sent again by whoever comes next.
   */
  sendAndForget() {
    if (this.fault) return;
    this.#pending = this.#pack(BATCH_EVENTS);
    this.#post(this.#pending, REPLY_MS).catch(() => {});
  }

  /** @param {Batch} batch @param {number} timeoutMs */
  async #post({ entries }, timeoutMs) {
    // Made late, since the runtime forbids randomness while a module loads.
    this.#sender ||= crypto.randomUUID().slice(-17);
    const { token, process } = this.#settings;
    const isNew = !this.#counter || this.fault; // after a fault, it may be another collector
    const hello = JSON.stringify((isNew && process?.hello) || null);
    const about = process
      ? `"held":true,"queued":${this.#queue.length},"hello":${hello}`
      : '"isolate":true';
    const from = `"sender":"${this.#sender}","first":${this.#counter},${about}`;
    const body = `{"v":1,${from},"events":[${entries}]}`;
    // Unlike AbortSignal.timeout, this leaves no timer behind to hold off hibernation.
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(), timeoutMs);
    try {
      const response = await (process?.post ?? fetch)(this.#url, {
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

  /** @param {Batch} batch @param {string} refusal */
  #settle({ entries, events, reported }, refusal) {
    // A report that is refused on its own is given up, or it would be sent for ever.
    if (refusal && events) {
      this.countLoss(refusal, events);
      for (const reason in reported) this.countLoss(reason, reported[reason]);
    }
    this.#pending = undefined;
    this.#backoff = FIRST_BACKOFF_MS;
    this.#counter += entries.length;
    this.fault = "";
  }

  /**
   * Make the next batch, or add to the end of the one that has no answer yet.
   * @param {number} most
   * @returns {Batch}
   */
  #pack(most) {
    const entries = [...(this.#pending?.entries ?? [])];
    const reported = this.#pending?.reported ?? this.#lost;
    let events = this.#pending?.events ?? 0;
    let size = entries.reduce((sum, entry) => sum + entry.length, 0);
    while (this.#queue.length && events < Math.min(most, BATCH_EVENTS)) {
      size += this.#queue.peek().length;
      if (entries.length && size > BATCH_CHARACTERS) break;
      entries.push(this.#queue.take());
      events++;
    }
    if (!this.#pending) {
      const count = Object.values(reported).reduce((sum, lost) => sum + lost, 0);
      const report = { type: "devtools:dropped", payload: { count, reasons: reported } };
      if (count) entries.push(entryFor(report));
      this.#lost = {};
    }
    return { entries, events, reported };
  }
}

/** @param {{type: string}} event */
function wireEntryFor(event) {
  let json = JSON.stringify(event);
  if (json.includes("\\ud")) {
    json = JSON.stringify(event, (_, one) => (typeof one === "string" ? one.toWellFormed() : one));
  }
  return `{"channel":"${channelFor(event.type)}","event":${json}}`;
}

/** @param {any} event @param {string} [channel] */
function entryFor(event, channel) {
  const { type } = event;
  if (typeof type !== "string") throw new TypeError("An event needs a type.");
  const json = encode("timestamp" in event ? event : { ...event, timestamp: Date.now() });
  const quoted = channel ? JSON.stringify(channel) : `"${channelFor(type)}"`;
  return `{"channel":${quoted},"event":${json ?? null}}`;
}
