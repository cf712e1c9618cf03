// Send a held call's request with another body, by the means that the program chose for it.

const { unpacked } = require("../bodies.cjs");
const watched = require("../http.cjs");
const { before } = require("../observe.cjs");
const links = require("./links.cjs");

/**
 * @typedef {{status: number, headers: Record<string, string>, body: Buffer}} Reply It is whole.
 * @typedef {object} Transport
 * @property {AbortSignal | undefined} signal It tells that the program has given the call up.
 * @property {object | undefined} timed The program's own signal or request, by which it may time out.
 * @property {(body: Buffer, isEdited: boolean, isPaused: boolean) => Promise<Reply>} send
 */

/** The request's headers that do not hold for another body. @param {boolean} isEdited */
function stale(isEdited) {
  return ["content-length", "transfer-encoding", ...(isEdited ? ["content-encoding"] : [])];
}

/** @param {typeof globalThis.fetch} fetch @param {any} input @param {RequestInit} [init] @returns {Transport} */
function ofFetch(fetch, input, init) {
  const signal = init?.signal ?? input.signal;
  return {
    signal,
    timed: signal,
    async send(bytes, isEdited) {
      const headers = new Headers(init?.headers ?? input.headers);
      for (const name of stale(isEdited)) headers.delete(name);
      // A text has a content type even if no header gives one.
      const body = typeof init?.body === "string" ? bytes.toString() : new Uint8Array(bytes);
      const response = await fetch(input, { ...init, headers, body });
      const { "content-encoding": _undone, ...told } = Object.fromEntries(response.headers);
      const whole = Buffer.from(await response.arrayBuffer());
      return { status: response.status, headers: told, body: whole };
    },
  };
}

/**
 * @param {import("node:http").ClientRequest} request
 * @param {any} options Those that it was made with.
 * @param {(options: object) => import("node:http").ClientRequest} open Makes another like it.
 * @returns {Transport}
 */
function ofHttp(request, options, open) {
  links.noteRequest(request, options.signal);
  const givenUp = new AbortController();
  const { signal } = givenUp;
  before(request, "destroy", () => givenUp.abort());
  return {
    signal,
    timed: request,
    async send(body, isEdited, isPaused) {
      const headers = headersOf(request, options.headers);
      for (const name of stale(isEdited)) delete headers[name];
      /** @type {import("node:http").IncomingMessage} */
      const response = await new Promise((resolve, reject) => {
        const copy = open({ ...options, headers, signal });
        watched.ignore(copy);
        if (!isPaused) shareTimeout(request, copy);
        copy.on("response", resolve).on("error", reject).end(body);
      });
      const packed = Buffer.concat(await response.toArray());
      const pairs = Object.entries(response.headers).map(([name, value]) => [name, `${value}`]);
      const { "content-encoding": encoding = "identity", ...told } = Object.fromEntries(pairs);
      const isPlain = encoding === "identity" || !packed.length;
      const whole = isPlain ? packed : unpacked(packed, encoding.toLowerCase());
      return { status: response.statusCode ?? 0, headers: told, body: whole };
    },
  };
}

/**
 * The relay also has a call sent that nobody has paused, to see if it fails. Its timeout must run.
 * @param {import("node:http").ClientRequest} request @param {import("node:http").ClientRequest} copy
 */
function shareTimeout(request, copy) {
  copy.on("timeout", () => request.emit("timeout"));
  copy.on("socket", (socket) => {
    links.noteRequest(request); // a pause may yet follow
    request.emit("socket", socket);
  });
}

/**
 * A request does not keep the headers that it was given as a list.
 * @param {import("node:http").ClientRequest} request @param {unknown} given
 */
function headersOf(request, given) {
  const headers = request.getHeaders();
  const words = Array.isArray(given) ? given.flat() : [];
  for (let at = 0; at < words.length; at += 2) headers[words[at].toLowerCase()] = words[at + 1];
  return headers;
}

module.exports = { ofFetch, ofHttp };
