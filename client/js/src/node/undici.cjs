// Watch the model calls that go through the package `undici`, which programs use for a proxy.

const { mayBeBilled } = require("../wire/endpoints.cjs");
const { bodyReader, bytesOf } = require("./bodies.cjs");
const calls = require("./calls.cjs");
const lineage = require("./lineage.cjs");
const { listen } = require("./observe.cjs");
const relay = require("./relay.cjs");

/**
 * @typedef {object} Sending
 * @property {import("./calls.cjs").Watched} exchange
 * @property {Buffer[]} chunks
 * @property {() => void} sent
 * @property {boolean} [isTold] Only recent versions tell of the bodies.
 * @property {ReturnType<typeof bodyReader>} [reader]
 */

/** @type {WeakMap<object, Sending>} */
const requests = new WeakMap();
/** @type {WeakMap<object, URL>} */
const toRefuse = new WeakMap();

function install() {
  listen("undici:request:create", ({ request }) => begin(request));
  listen("undici:client:sendHeaders", ({ request, socket }) => {
    const url = toRefuse.get(request);
    if (url) socket.destroy(relay.refusal(url, "undici"));
  });
  on("bodyChunkSent", (sending, { chunk }) => {
    sending.isTold = true;
    sending.chunks.push(bytesOf(chunk, "utf8"));
  });
  on("bodySent", ({ sent }) => sent());
  on("headers", (sending, { response }) => {
    if (response.statusCode < 200) return;
    sending.sent();
    const headers = sending.isTold ? headersIn(response.headers) : {};
    sending.reader = bodyReader(sending.exchange, response.statusCode, headers);
  });
  on("bodyChunkReceived", ({ reader }, { chunk }) => reader?.feed(chunk));
  on("trailers", ({ reader }) => reader?.end(true));
  on("error", ({ sent, reader, exchange }, { error }) => {
    sent();
    (reader ?? exchange).end(false, error);
  });
}

/** @param {string} name @param {(sending: Sending, message: any) => void} see */
function on(name, see) {
  listen(`undici:request:${name}`, (message) => {
    const sending = requests.get(message.request);
    if (sending) see(sending, message);
  });
}

/** @param {any} request */
function begin(request) {
  const { method } = request;
  const url = new URL(request.path, request.origin);
  // Node's own `fetch` is built on a copy of undici.
  if (!mayBeBilled(method, url) || lineage.context().isInFetch || calls.awaits(url)) return;
  if (relay.failsClosed) {
    toRefuse.set(request, url);
    return;
  }
  /** @type {Buffer[]} */
  const chunks = [];
  let sent = () => {};
  /** @type {Promise<Buffer | undefined>} */
  const body = new Promise((resolve) => {
    sent = () => resolve(chunks.length ? Buffer.concat(chunks.splice(0)) : undefined);
  });
  const headers = headersIn(request.headers);
  const exchange = calls.begin({ method, url, header: (name) => headers[name], body });
  requests.set(request, { exchange, chunks, sent });
}

/** @param {unknown} listed Names and values, in turns. */
function headersIn(listed) {
  /** @type {Record<string, string>} */
  const headers = {};
  const words = Array.isArray(listed) ? listed.map(String) : [];
  for (let at = 0; at < words.length; at += 2) headers[words[at].toLowerCase()] = words[at + 1];
  return headers;
}

module.exports = { install };
