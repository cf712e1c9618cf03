// Watch the model calls that go through `node:http2`, as those of the AWS SDK to Bedrock do. Node
// tells of its streams from version 22.17 on.

const { mayBeBilled } = require("../wire/endpoints.cjs");
const { bodyReader, bytesOf } = require("./bodies.cjs");
const calls = require("./calls.cjs");
const { before, listen } = require("./observe.cjs");
const relay = require("./relay.cjs");

function install() {
  listen("http2.client.stream.created", ({ stream, headers }) => {
    const header = (/** @type {string} */ name) => headers[name]?.toString();
    const origin = `${header(":scheme")}://${header(":authority") ?? header("host")}`;
    const [method, url] = [header(":method"), new URL(header(":path"), origin)];
    if (!mayBeBilled(method, url)) return;
    if (relay.failsClosed) stream.destroy(relay.refusal(url, "HTTP/2"));
    else watch(stream, { method, url, header });
  });
}

/**
 * @param {any} stream
 * @param {Omit<import("../wire/exchange.cjs").Request, "body">} request
 */
function watch(stream, request) {
  /** @type {Buffer[]} */
  const chunks = [];
  for (const name of ["write", "end"]) {
    before(stream, name, ([chunk, encoding]) => {
      if (stream.writableEnded) return;
      chunks.push(bytesOf(chunk, encoding));
      if (name === "end") follow(stream, { ...request, body: Buffer.concat(chunks.splice(0)) });
    });
  }
}

/** @param {any} stream @param {import("../wire/exchange.cjs").Request} request */
function follow(stream, request) {
  const exchange = calls.begin(request);
  /** @type {{end(isWhole: boolean, error?: unknown): void}} */
  let reading = exchange;
  stream.prependListener("response", (/** @type {any} */ headers) => {
    const reader = bodyReader(exchange, headers[":status"], headers);
    reader.watch(stream, () => !stream.rstCode && !stream.destroyed);
    reading = reader;
  });
  stream.on("close", () => reading.end(false, stream.errored ?? undefined));
}

module.exports = { install };
