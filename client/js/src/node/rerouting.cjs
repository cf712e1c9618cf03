// In a re-run, take model calls to the relay. A live one goes out by the program's own means. Any
// other gets its answer over a real socket, so that a stream, a stall or a break is real too.

const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const { mayBeBilled } = require("../wire/endpoints.cjs");
const { addressOf, followed, requestOf } = require("../wire/fetch.cjs");
const { bytesOf } = require("./bodies.cjs");
const calls = require("./calls.cjs");
const watched = require("./http.cjs");
const relay = require("./relay.cjs");

const breakpoints = relay.hasBreaks
  ? {
      heldCall: require("./breakpoints/held-call.cjs"),
      timeouts: require("./breakpoints/timeouts.cjs"),
      transports: require("./breakpoints/transports.cjs"),
    }
  : undefined;

const TICKET = "Agents-Devtools-Ticket";

/** @param {string} method @param {URL} url */
function isWanted(method, url) {
  return mayBeBilled(method, url) || relay.isClosed(relay.placeAt(url));
}

/**
 * @param {import("../wire/exchange.cjs").Request} request
 * @param {import("./calls.cjs").Watched | undefined} exchange
 * @param {import("./breakpoints/transports.cjs").Transport} [transport] Only under `--break`.
 */
async function decide(request, exchange, transport) {
  const call = transport && calls.callOf(exchange);
  if (call) call.timed = transport.timed;
  const answer = await relay.decide(
    request,
    call?.previous?.marks?.number,
    (hold) => transport && breakpoints?.heldCall.wait(hold, { request, call, exchange, transport }),
  );
  if (exchange) exchange.marks = answer.marks;
  return answer;
}

/** @param {typeof fetch} send @returns {typeof fetch} */
function fetchBy(send) {
  return function fetch(input, init) {
    let request;
    try {
      const [method, url] = addressOf(input, init);
      if (isWanted(method, url)) request = requestOf(method, url, input, init);
    } catch {} // Node will refuse this request in its own words
    if (!request) return send(input, init);
    const exchange = mayBeBilled(request.method, request.url) ? calls.begin(request) : undefined;
    const sent = sendAsDecided(send, request, exchange, input, init);
    return exchange ? followed(sent, exchange) : sent;
  };
}

/**
 * @param {typeof fetch} send
 * @param {import("../wire/exchange.cjs").Request} request
 * @param {import("./calls.cjs").Watched | undefined} exchange
 * @param {any} input
 * @param {RequestInit} [init]
 */
async function sendAsDecided(send, request, exchange, input, init) {
  const signal = init?.signal ?? input.signal;
  signal?.throwIfAborted();
  const transport = breakpoints?.transports.ofFetch(send, input, init);
  const answer = await decide(request, exchange, transport).catch((cause) => {
    signal?.throwIfAborted();
    throw new TypeError("fetch failed", { cause });
  });
  if (answer.failure) throw answer.failure.error;
  const response = await (answer.ticket
    ? fromRelay(send, request, answer, input, init)
    : send(input, init));
  // openai gives a body only what is left of its timeout by the clock, so it must be there at once.
  if ("paused_ms" in answer.marks && /\bjson/.test(response.headers.get("content-type") ?? "")) {
    await response
      .clone()
      .arrayBuffer()
      .catch(() => {});
  }
  return response;
}

/**
 * @param {typeof fetch} send
 * @param {import("../wire/exchange.cjs").Request} request
 * @param {import("./relay.cjs").Answer} answer
 * @param {any} input
 * @param {RequestInit} [init]
 */
async function fromRelay(send, request, { ticket, forwards }, input, init) {
  const signal = init?.signal ?? input.signal;
  const whole = forwards ? new Request(input, init) : undefined;
  const headers = new Headers(whole?.headers);
  headers.delete("content-length");
  headers.set(TICKET, `${ticket}`);
  const body = whole?.body ? await whole.arrayBuffer() : undefined;
  const options = { method: request.method, headers, body, signal };
  const response = await send(`http://127.0.0.1:${relay.port}/`, options);
  return Object.defineProperty(response, "url", { value: request.url.href });
}

function install() {
  for (const library of /** @type {any[]} */ ([http, https])) {
    const open = library.request;
    for (const name of ["request", "get"]) {
      const real = library[name];
      library[name] = (/** @type {any[]} */ ...given) =>
        real(...withOurAgent(library, open, given));
    }
  }
  breakpoints?.timeouts.install();
  if (relay.isOffline) guardSockets();
}

/**
 * The agent is where a request can wait for its socket.
 * @param {any} library @param {Function} open Its own `request`. @param {any[]} given
 */
function withOurAgent(library, open, given) {
  const at = typeof given[0] === "string" || given[0] instanceof URL ? 1 : 0;
  const hasOptions = typeof given[at] === "object" && given[at] !== null;
  const options = hasOptions ? given[at] : {};
  if (!options.agent && options.createConnection) return given; // a WebSocket, which is guarded
  const own = options.agent === false ? new library.Agent() : options.agent;
  const real = own ?? library.globalAgent;
  /** @param {any} request @param {any[]} rest */
  const addRequest = (request, ...rest) => {
    request.agent = real;
    const goLive = () => real.addRequest(request, ...rest);
    if (!isWanted(request.method, watched.urlOf(request))) return goLive();
    const another = (/** @type {object} */ changed) => open(...given.slice(0, at), changed);
    holdBack(request, goLive, breakpoints?.transports.ofHttp(request, options, another));
  };
  const agent = new Proxy(real, {
    get: (_, name) => (name === "addRequest" ? addRequest : real[name]),
  });
  return given.toSpliced(at, Number(hasOptions), { ...options, agent });
}

/**
 * Without a socket, a request keeps what is written to it, and its timeout does not run.
 * @param {any} request
 * @param {() => void} goLive
 * @param {import("./breakpoints/transports.cjs").Transport} [transport]
 */
function holdBack(request, goLive, transport) {
  /** @type {Buffer[]} */
  const chunks = [];
  const { write, end } = request;
  request.write = (/** @type {any[]} */ ...given) => {
    chunks.push(bytesOf(given[0], given[1]));
    const done = given.find((one) => typeof one === "function");
    write.call(request, chunks.at(-1));
    if (done) process.nextTick(done);
    return true; // or a writer would wait for a socket, which waits for the whole body
  };
  request.end = (/** @type {any[]} */ ...given) => {
    Object.assign(request, { write, end });
    const body = Buffer.concat([...chunks, bytesOf(given[0], given[1])]);
    const [url, header] = [watched.urlOf(request), watched.headerOf(request)];
    end.apply(request, given);
    decide({ method: request.method, url, header, body }, watched.exchangeOf(request), transport)
      .then(({ ticket, failure }) => {
        if (failure) throw failure.error;
        if (ticket) request.onSocket(socketWith(ticket, request));
        else goLive();
      })
      .catch((error) => {
        // If the program has destroyed it, Node has the error that it is to get.
        const ours = request.destroyed ? undefined : error;
        request.destroy(ours);
        request.onSocket(undefined, ours);
      });
    return request;
  };
}

/** The request's head is already written, so the ticket is put in on its way. */
function socketWith(/** @type {string} */ ticket, /** @type {any} */ request) {
  request.agent = undefined;
  request.shouldKeepAlive = false;
  /** @type {any} */
  const socket = net.connect(relay.port, "127.0.0.1");
  if (request.timeout) socket.setTimeout(request.timeout);
  socket.write = (/** @type {any} */ head, /** @type {any[]} */ ...rest) => {
    delete socket.write;
    return socket.write(`${head}`.replace("\r\n", `\r\n${TICKET}: ${ticket}\r\n`), ...rest);
  };
  return socket;
}

/** Refuse closed hosts to what uses neither `fetch` nor `node:http`, such as a WebSocket. */
function guardSockets() {
  const { connect } = net.Socket.prototype;
  /** @this {net.Socket} @param {any[]} given */
  net.Socket.prototype.connect = function (...given) {
    // `net.connect` passes its arguments on in one array.
    const [first, second] = Array.isArray(given[0]) ? given[0] : given;
    const to = typeof first === "object" ? first : { port: first, host: second };
    const place = relay.placeOf(typeof to?.host === "string" ? to.host : "localhost", to?.port);
    if (to?.path || !relay.isClosed(place)) return Reflect.apply(connect, this, given);
    const refuse = () => this.destroy(relay.refused(`${place} is closed in an offline replay`));
    relay.ask({ method: "CONNECT", url: `//${place}` }).then(refuse, refuse); // it counts the miss
    Object.assign(this, { connecting: true }); // so that writes wait
    return this;
  };
}

module.exports = { fetchBy, install };
