// The bodies of requests and responses beneath `fetch`, where nothing has decompressed them yet.

const { REPLY_BYTES } = require("../wire/exchange.cjs");
const { before } = require("./observe.cjs");

/** What `write` or `end` was given, as a copy. @param {unknown} chunk @param {any} encoding */
function bytesOf(chunk, encoding) {
  if (typeof chunk !== "string") return Buffer.from(chunk instanceof Uint8Array ? chunk : []);
  return Buffer.from(chunk, Buffer.isEncoding(encoding) ? encoding : "utf8");
}

/**
 * Begin to read a response.
 * @param {import("./calls.cjs").Watched} exchange
 * @param {number} status
 * @param {Record<string, unknown>} headers
 */
function bodyReader(exchange, status, headers) {
  const encoding = `${headers["content-encoding"] ?? ""}`.toLowerCase().replace("identity", "");
  // The collector unpacks gzip as it comes. A refusal is unpacked here, to take any key out of it.
  const isPassedOn = !encoding || (status < 300 && /gzip|deflate/.test(encoding));
  exchange.answered(status, `${headers["content-type"] ?? ""}`, isPassedOn ? encoding : "");
  exchange.isRead = true; // here the bytes come whether or not the caller reads them
  /** @type {Buffer[]} */
  const packed = [];
  let size = 0;

  /** @param {Uint8Array} chunk */
  function feed(chunk) {
    size += chunk.byteLength;
    if (isPassedOn) exchange.feed(chunk);
    else if (size <= REPLY_BYTES) packed.push(Buffer.from(chunk));
  }

  /** @param {boolean} isWhole @param {unknown} [error] */
  function end(isWhole, error) {
    try {
      if (packed.length) exchange.feed(unpacked(Buffer.concat(packed.splice(0)), encoding));
    } catch {} // the collector says that the reply could not be read
    exchange.end(isWhole, isWhole ? undefined : error);
  }

  /** A listener for `data` would start the flow. @param {import("node:stream").Readable} stream */
  function watch(stream, isComplete = () => true) {
    before(stream, "push", ([chunk]) => {
      if (chunk instanceof Uint8Array) feed(chunk);
      else if (chunk === null && isComplete()) end(true);
    });
  }

  return { end, feed, watch };
}

/** @param {Buffer} packed @param {string} encoding */
function unpacked(packed, encoding) {
  const zlib = require("node:zlib");
  const unpack = { br: zlib.brotliDecompressSync, zstd: zlib.zstdDecompressSync }[encoding];
  return (unpack ?? zlib.unzipSync)(packed, { maxOutputLength: REPLY_BYTES });
}

module.exports = { bodyReader, bytesOf, unpacked };
