// Note the bytes of one request and its response. The collector's `sources/wire/` reads them.
//
// Bytes travel as Latin-1 text, which has one character for each of them.

/**
 * @typedef {{type: string, payload: Record<string, any>, timestamp: number}} Entry
 * @typedef {(name: string) => string | null | undefined} Header Looks one up, by its name in lower case.
 * @typedef {string | Uint8Array | undefined} Body Undefined if it cannot be read.
 * @typedef {{method: string, url: URL, header: Header, body: Body | Promise<Body>, isByFetch?: true}} Request
 * @typedef {object} Place Where a call belongs, and who hears of it.
 * @property {Record<string, unknown> & {spanId: string, runId: string}} span The fields of its span.
 * @property {(entry: Entry) => void} report
 * @property {(isOver: boolean, hasFailed: boolean) => void} [resumed] The caller is about to go on.
 */

const { keptHeaders, keptQuery } = require("./endpoints.json");

// Taken now, before a test runner fakes them.
const { setTimeout, clearTimeout, Date: RealDate } = globalThis;
const { random } = Math;

const CHUNKS_WAIT_MS = 100; // as `DELTA_SECONDS` in the protocol's `limits.py`
const REPLY_BYTES = 64 * 2 ** 20;
const REQUEST_BYTES = 120 * 2 ** 20;
// The first two tell a retry. No other header leaves the program.
const TOLD = ["x-stainless-retry-count", "amz-sdk-request", ...keptHeaders];
const WITH_KEYS = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const SHORTEST_KEY = 12; // local servers take a word such as "ollama", which is no secret
const MOST_KEYS = 50;
const MOST_FAILED = 20;
const TRY = "try"; // the kind of a request from a breakpoint, of which the SDK knows nothing
const MEDIA = /^(audio|image|video)\//;

/** @type {Set<string>} A server's refusal may quote a key, and so may the error made from it. */
const keys = new Set();

/** @type {{url: string, body: Body, span: Place["span"]}[]} An SDK may try these again. */
const failed = [];

/** No method throws. */
class Exchange {
  isOver = false;
  status = 0;
  isWholeAtOnce = false;
  /** Whether the caller has begun to read the body. */
  isRead = false;
  /** @type {object | undefined} What a replay did to it. */
  marks;
  /** @type {Error | undefined} Set if the caller has been told of a timeout. */
  timedOut;
  /** The fields of its span, which a retry takes from the first try. */
  span;
  /** @type {{url: string, body: Body} | undefined} */
  #request;
  #place;
  #size = 0;
  #offset = 0;
  #isMedia = false;
  #encoding = "";
  /** @type {[number, string][]} */
  #chunks = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {Entry[] | undefined} They wait here while the request's body is being read. */
  #held;

  /** @param {Request} request @param {Place} place */
  constructor({ method, url, header, body }, place) {
    this.#place = place;
    noteKeys(url, header);
    const headers = Object.fromEntries(TOLD.map((name) => [name, header(name)?.toString()]));
    // A body that is still being read cannot be compared yet, and counts as the same.
    this.#request = { url: url.origin + url.pathname, body: body instanceof Promise ? "" : body };
    const mayBeRetry = place.span.kind !== TRY && isRetry(header);
    this.span = (mayBeRetry && retried(this.#request, place.span.follows)) || place.span;
    const payload = {
      method,
      url: this.#request.url,
      query: toldQuery(url),
      headers,
      span: this.span,
    };
    if (!(body instanceof Promise)) {
      this.#report("wire:request", Object.assign(payload, sent(body)));
      return;
    }
    /** @type {Entry[]} */
    const held = [];
    this.#held = held;
    this.#report("wire:request", payload);
    body.then((read) => {
      Object.assign(held[0].payload, sent(read));
      this.#held = undefined;
      for (const entry of held) this.#send(entry);
    });
  }

  get isSuccess() {
    return this.status >= 200 && this.status < 300;
  }

  /** @param {number} status @param {string} contentType @param {string} [encoding] */
  answered(status, contentType, encoding = "") {
    if (this.isOver) return;
    this.status = status;
    this.#isMedia = MEDIA.test(contentType);
    this.isWholeAtOnce = !/stream|ndjson/.test(contentType);
    this.#encoding = encoding;
    this.#report("wire:response", { status, contentType, encoding, marks: this.marks });
    this.#resume();
  }

  /** @param {Uint8Array} chunk */
  feed(chunk) {
    try {
      if (this.isOver || this.#isMedia || this.#size > REPLY_BYTES) return;
      this.#chunks.push([now(), latin1(chunk)]);
      this.#size += chunk.byteLength;
      if (this.#timer || !this.isSuccess) return;
      this.#timer = setTimeout(() => this.flush(), CHUNKS_WAIT_MS);
      this.#timer.unref?.();
    } catch {
      // The collector finds that the bytes do not add up, and says so.
    }
  }

  flush() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.#chunks.length) return;
    let chunks = this.#chunks.splice(0);
    if (!this.isSuccess) chunks = [[now(), chunks.map(([, text]) => text).join("")]];
    if (!this.#encoding) for (const chunk of chunks) chunk[1] = withoutKeys(chunk[1]);
    this.#report("wire:chunks", { offset: this.#offset, size: this.#size, chunks });
    this.#offset = this.#size;
  }

  /**
   * The body was read, abandoned, or broken off by `error`. Only the first call counts.
   * @param {boolean} isWhole
   * @param {unknown} [error]
   */
  end(isWhole, error) {
    if (this.isOver) return;
    this.flush();
    this.isOver = true;
    if (!isWhole && (error === undefined || isCancellation(error))) error = this.timedOut;
    const why = error === undefined ? undefined : describe(error);
    const { runId } = this.span;
    if (this.#request && this.span.kind !== TRY && (why || !this.isSuccess)) {
      if (failed.push({ ...this.#request, span: this.span }) > MOST_FAILED) failed.shift();
    }
    const url = this.#request?.url;
    this.#request = undefined;
    this.#report("wire:end", {
      runId,
      url,
      size: this.#size,
      isWhole,
      error: why,
      marks: this.marks,
    });
    this.#resume(why !== undefined || !this.isSuccess);
  }

  #resume(hasFailed = !this.isSuccess) {
    try {
      this.#place.resumed?.(this.isOver, hasFailed);
    } catch {}
  }

  /** @param {string} type @param {Record<string, any>} payload */
  #report(type, payload) {
    payload.id = this.span.spanId;
    const entry = { type, payload, timestamp: now() };
    if (this.#held) this.#held.push(entry);
    else this.#send(entry);
  }

  /** @param {Entry} entry */
  #send(entry) {
    try {
      this.#place.report(entry);
    } catch {}
  }
}

/** @param {URL} url */
function toldQuery(url) {
  if (!url.search) return undefined;
  const kept = [...url.searchParams].filter(([name]) => keptQuery.includes(name));
  return String(new URLSearchParams(kept));
}

/** As `wire/retries.py` of the protocol package. @param {Header} header */
function isRetry(header) {
  const attempt = /attempt=(\d+)/.exec(header("amz-sdk-request") ?? "")?.[1];
  return Number(header("x-stainless-retry-count")) > 0 || Number(attempt) > 1;
}

/** @param {{url: string, body: Body}} request @param {unknown} follows The caller's last call. */
function retried({ url, body }, follows) {
  const same = failed.filter((one) => one.url === url && isSame(one.body, body));
  const found = same.find(({ span }) => span.spanId === follows) ?? same[0];
  return found && failed.splice(failed.indexOf(found), 1)[0].span;
}

/** @param {Body} one @param {Body} other */
function isSame(one, other) {
  const areBytes = one instanceof Uint8Array && other instanceof Uint8Array;
  return areBytes ? Buffer.compare(one, other) === 0 : one === other;
}

/** @param {Body} body */
function sent(body) {
  if (body === undefined || body.length > REQUEST_BYTES) return {};
  return typeof body === "string" ? { text: body } : { bytes: latin1(body) };
}

/** @param {Uint8Array} bytes */
function latin1(bytes) {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("latin1");
}

/** @param {URL} url @param {Header} header */
function noteKeys(url, header) {
  const inQuery = url.search && url.searchParams.get("key");
  for (const given of [...WITH_KEYS.map(header), inQuery]) {
    const key = given?.slice(given.lastIndexOf(" ") + 1) ?? "";
    if (key.length >= SHORTEST_KEY && keys.add(key).size > MOST_KEYS) keys.delete([...keys][0]);
  }
}

/** @param {string} text */
function withoutKeys(text) {
  for (const key of keys) if (text.includes(key)) text = text.replaceAll(key, "[redacted]");
  return text;
}

/** @param {any} error */
function isCancellation(error) {
  try {
    return error?.name === "AbortError" && error.cause?.name !== "TimeoutError";
  } catch {
    return false;
  }
}

/**
 * An error in a line. `fetch` gives the real reason only as the cause.
 * @param {any} error
 */
function describe(error, withCause = true) {
  try {
    if (typeof error?.message !== "string") {
      return withoutKeys(typeof error === "object" ? JSON.stringify(error) : String(error));
    }
    const name = (error.name === "Error" && error.constructor?.name) || error.name || "Error";
    const cause = withCause && (error.cause?.message || error.cause?.code);
    return withoutKeys(`${name}: ${error.message}${cause ? ` (${cause})` : ""}`);
  } catch {
    return "An error that cannot be read";
  }
}

let clockAt = 0;

/** Epoch milliseconds with a fraction, where the runtime has one. It follows a clock that steps. */
function now() {
  const whole = RealDate.now();
  const exact = clockAt + performance.now();
  if (Math.abs(exact - whole) < 5) return Math.round(exact * 1000) / 1000;
  clockAt = whole - performance.now();
  return whole;
}

/** Not `crypto`, which Node takes 10 ms to load. */
function newId() {
  const half = () => (2 ** 32 + Math.floor(random() * 2 ** 32)).toString(16).slice(1);
  return half() + half();
}

module.exports = {
  Exchange,
  REPLY_BYTES,
  TRY,
  describe,
  isCancellation,
  isRetry,
  newId,
  now,
  withoutKeys,
};
