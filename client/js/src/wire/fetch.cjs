// Watch the model calls that go through `fetch`. The caller gets the runtime's own Response, and
// nothing is read ahead of the caller.

const { mayBeBilled } = require("./endpoints.cjs");

/**
 * @typedef {InstanceType<typeof import("./exchange.cjs").Exchange>} Exchange
 * @typedef {import("./exchange.cjs").Request} Seen
 * @typedef {{exchange: Exchange, body: ReadableStream<Uint8Array>, twin?: Response}} Watched
 */

const { setTimeout } = globalThis; // before a test runner fakes it

const UNREAD_REFUSAL_MS = 1_000;
const READERS = ["arrayBuffer", "blob", "bytes", "formData", "json", "text"];

/** @type {WeakMap<object, Watched>} */
const watched = new WeakMap();
/** @type {WeakMap<object, object>} For each class of response, the prototype that watches it. */
const prototypes = new WeakMap();
/** @type {FinalizationRegistry<Exchange> | undefined} */
const dropped =
  globalThis.FinalizationRegistry && new FinalizationRegistry((one) => one.end(false));

/**
 * @param {typeof fetch} send
 * @param {(request: Seen) => Exchange | undefined} begin
 * @returns {typeof fetch}
 */
function watching(send, begin) {
  /** @this {unknown} @param {Parameters<typeof globalThis.fetch>} given */
  function fetch(...given) {
    let exchange;
    try {
      const [method, url] = addressOf(...given);
      if (mayBeBilled(method, url)) exchange = begin(requestOf(method, url, ...given));
    } catch {
      // The runtime will refuse this request in its own words.
    }
    const sent = Reflect.apply(send, this, given);
    return exchange ? followed(sent, exchange) : sent;
  }
  return Object.defineProperties(fetch, { length: { value: 1 } });
}

/** @param {Promise<Response>} sent @param {Exchange} exchange */
async function followed(sent, exchange) {
  let response;
  try {
    response = await sent;
  } catch (error) {
    exchange.end(false, error ?? null);
    throw error;
  }
  try {
    return watch(response, exchange) ?? response;
  } catch {
    exchange.end(false);
  }
  return response;
}

/** @param {any} input @param {RequestInit} [init] @returns {[string, URL]} */
function addressOf(input, init) {
  return [(init?.method ?? input.method ?? "GET").toUpperCase(), new URL(input.url ?? input)];
}

/** @param {string} method @param {URL} url @param {any} input @param {RequestInit} [init] */
function requestOf(method, url, input, init) {
  const header = headerIn(init?.headers ?? input.headers);
  const body = bodyOf(input, init?.body, header("content-type"));
  return { method, url, header, body, isByFetch: /** @type {const} */ (true) };
}

/** @param {any} headers @returns {import("./exchange.cjs").Header} */
function headerIn(headers) {
  if (typeof headers?.get === "function") return (name) => headers.get(name);
  // Any other iterable could be used up, and has no entries here.
  const pairs = Array.isArray(headers) ? headers : Object.entries(headers ?? {});
  const found = new Map(pairs.map(([name, value]) => [name.toLowerCase(), `${value}`]));
  return (name) => found.get(name);
}

/** @param {any} input @param {any} body @param {string | null | undefined} type */
function bodyOf(input, body, type) {
  if (typeof body === "string") return body;
  if (ArrayBuffer.isView(body))
    return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  // A form or a stream of the caller's is left alone, since reading it would use it up.
  const isInRequest = body == null && input.body && /json|text/.test(type ?? "");
  /** @type {Blob | Request | undefined} */
  const copy = isInRequest ? input.clone() : body instanceof Blob ? body : undefined;
  return copy?.arrayBuffer().then(
    (bytes) => new Uint8Array(bytes),
    () => undefined,
  );
}

/** @param {Response} response @param {Exchange} exchange */
function watch(response, exchange) {
  const { body } = response;
  exchange.answered(response.status, response.headers.get("content-type") ?? "");
  if (!body) return exchange.end(true);
  if (typeof body.getReader !== "function") throw new TypeError("This is no web stream.");
  /** @type {Watched} */
  const state = { exchange, body };
  dropped?.register(response, exchange);
  // Many programs look only at the status of a refusal.
  if (!exchange.isSuccess) {
    setTimeout(() => exchange.isRead || exchange.end(false), UNREAD_REFUSAL_MS).unref?.();
  }
  // The Workers runtime reads the body of a handler's response itself, past any prototype.
  if ("WebSocketPair" in globalThis) {
    return describedAs(new Response(passedOn(response, state), response), response);
  }
  watched.set(response, state);
  Object.setPrototypeOf(response, prototypeFor(Object.getPrototypeOf(response)));
}

/**
 * Give a new response what its constructor cannot.
 * @param {Response} copy @param {Response} original @returns {Response}
 */
function describedAs(copy, original) {
  const { url, type, redirected, headers } = original;
  const clone = () => describedAs(Object.getPrototypeOf(copy).clone.call(copy), original);
  for (const [name, value] of Object.entries({ url, type, redirected, headers, clone })) {
    Object.defineProperty(copy, name, { value, configurable: true, writable: true });
  }
  return copy;
}

/**
 * The body is read through a twin of the response. `clone` could not do that job: it reads ahead,
 * and keeps the connection open after the caller has cancelled.
 * @param {any} real
 */
function prototypeFor(real) {
  const known = prototypes.get(real);
  if (known) return known;
  const stateOf = (/** @type {object} */ one) => /** @type {Watched} */ (watched.get(one));
  const twinOf = (/** @type {Response} */ response) => {
    const state = stateOf(response);
    state.twin ??= new real.constructor(passedOn(response, state), { headers: response.headers });
    return /** @type {any} */ (state.twin);
  };
  /** @type {any} */
  const ours = {
    get body() {
      return stateOf(this).twin || !Reflect.get(real, "bodyUsed", this)
        ? twinOf(this).body
        : stateOf(this).body;
    },
    get bodyUsed() {
      return stateOf(this).twin?.bodyUsed ?? Reflect.get(real, "bodyUsed", this);
    },
    clone() {
      if (this.bodyUsed && !stateOf(this).twin) return real.clone.call(this); // which throws
      return describedAs(new real.constructor(twinOf(this).clone().body, this), this);
    },
  };
  for (const name of READERS.filter((one) => one in real)) {
    ours[name] = function () {
      const state = stateOf(this);
      const isPlain = !state.twin && state.exchange.isWholeAtOnce && /^(json|text)$/.test(name);
      if (isPlain) return readWhole(real.arrayBuffer.call(this), state.exchange, name === "json");
      return state.twin || !this.bodyUsed ? twinOf(this)[name]() : real[name].call(this);
    };
  }
  prototypes.set(real, Object.setPrototypeOf(ours, real));
  return ours;
}

/**
 * Most replies are read whole, and need no second stream.
 * @param {Promise<ArrayBuffer>} reading @param {Exchange} exchange @param {boolean} isJson
 */
async function readWhole(reading, exchange, isJson) {
  let bytes;
  exchange.isRead = true;
  try {
    bytes = new Uint8Array(await reading);
  } catch (error) {
    exchange.end(false, error ?? null);
    throw error;
  }
  exchange.feed(bytes);
  exchange.end(true);
  const text = new TextDecoder().decode(bytes);
  return isJson ? JSON.parse(text) : text;
}

/**
 * A stream that reads from the real one only when it is read itself.
 * @param {Response} response It is kept, since its body is cancelled once it is collected.
 * @param {Watched} state
 */
function passedOn(response, { body, exchange }) {
  /** @type {ReadableStreamDefaultReader<Uint8Array> | undefined} */
  let reader;
  const source = {
    response,
    type: /** @type {const} */ ("bytes"),
    /** @param {ReadableByteStreamController} stream */
    async pull(stream) {
      if (!reader) {
        exchange.isRead = true;
        reader = body.getReader();
        reader.closed.catch((error) => {
          exchange.end(false, error ?? null);
          stream.error(error);
        });
      }
      for (;;) {
        const { done, value } = await reader.read();
        if (done) break;
        if (!value.byteLength) continue;
        exchange.feed(value);
        // This takes the memory away from its owner, which may be a pool of Node's buffers.
        const isOwn = value.byteLength === value.buffer.byteLength;
        return stream.enqueue(/** @type {any} */ (isOwn ? value : new Uint8Array(value)));
      }
      exchange.end(true);
      stream.close();
      /** @type {any} */ (stream).byobRequest?.respond(0);
    },
    /** @param {unknown} reason */
    cancel(reason) {
      exchange.end(false);
      return (reader ?? body).cancel(reason);
    },
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}

module.exports = { addressOf, followed, requestOf, watching };
