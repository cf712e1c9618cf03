// Watch the model calls that go through `node:http` and `node:https`, as axios and node-fetch send
// them. No listener is added that would change what a request does.

const { errorMonitor } = require("node:events");
const { ClientRequest } = require("node:http");
const { mayBeBilled } = require("../wire/endpoints.cjs");
const calls = require("./calls.cjs");
const { bodyReader, bytesOf } = require("./bodies.cjs");
const { before, listen } = require("./observe.cjs");
const { ownFrames } = require("./stacks.cjs");

/**
 * @typedef {import("node:http").ClientRequest} Request
 * @typedef {{url: URL, chunks: Buffer[], exchange?: import("./calls.cjs").Watched}} Sending
 */

/** @type {WeakMap<object, Sending | null>} Null for a request that is no call. */
const requests = new WeakMap();

/** @type {WeakMap<object, import("./stacks.cjs").Frame[]>} A body may be written by a callback. */
const madeAt = new WeakMap();

function install() {
  listen("http.client.request.created", ({ request }) => {
    if (sendingOf(request)) madeAt.set(request, ownFrames());
  });
  for (const name of ["write", "end"]) {
    before(ClientRequest.prototype, name, ([chunk, encoding], request) => {
      if (!requests.has(request)) requests.set(request, sendingOf(request));
      const sending = requests.get(request);
      if (!sending || request.writableEnded) return;
      sending.chunks.push(bytesOf(chunk, encoding));
      if (name === "end") begin(request, sending);
    });
  }
  before(ClientRequest.prototype, "destroy", ([error], request) =>
    requests.get(request)?.exchange?.end(false, error),
  );
  listen("http.client.response.finish", ({ request, response }) => {
    const exchange = requests.get(request)?.exchange;
    if (exchange) answered(exchange, response);
  });
}

/** A request to a proxy has the whole URL for a path. @param {Request} request */
function urlOf(request) {
  return new URL(request.path, `${request.protocol}//${request.getHeader("host") ?? request.host}`);
}

/** @param {Request} request */
function sendingOf(request) {
  const url = urlOf(request);
  return mayBeBilled(request.method, url) ? { url, chunks: [] } : null;
}

/** @param {Request} request @returns {import("../wire/exchange.cjs").Header} */
function headerOf(request) {
  return (name) => request.getHeader(name)?.toString();
}

/** @param {Request} request @param {Sending} sending */
function begin(request, sending) {
  const body = Buffer.concat(sending.chunks.splice(0));
  const { method } = request;
  const exchange = calls.begin(
    { method, url: sending.url, header: headerOf(request), body },
    madeAt.get(request),
  );
  sending.exchange = exchange;
  request.on(errorMonitor, (error) => exchange.end(false, error));
  request.on("close", () => exchange.status || exchange.end(false));
  // A timeout does nothing by itself. If the request is destroyed for it, that is no cancellation.
  request.prependListener("timeout", () => {
    exchange.timedOut = new Error("The request timed out");
  });
}

/**
 * @param {import("./calls.cjs").Watched} exchange
 * @param {import("node:http").IncomingMessage} response
 */
function answered(exchange, response) {
  const reader = bodyReader(exchange, response.statusCode ?? 0, response.headers);
  reader.watch(response);
  response.on("close", () => reader.end(response.complete, response.errored ?? undefined));
}

module.exports = {
  /** @param {Request} request */
  exchangeOf: (request) => requests.get(request)?.exchange,
  headerOf,
  /** @param {Request} request */
  ignore: (request) => requests.set(request, null),
  install,
  urlOf,
};
