// In a re-run, ask the collector's `replay/relay.py` about each model call and tool.
//
// Unlike the rest of the hook this fails closed: what cannot reach the relay throws, and does not
// go to the provider. Only a live run under `--break` then goes on by itself.

const net = require("node:net");
const { isRetry } = require("../wire/exchange.cjs");
const lineage = require("./lineage.cjs");

/**
 * @typedef {import("./breakpoints/line.cjs").Hold} Hold
 * @typedef {object} Answer To a question about a model call.
 * @property {string | null} [ticket] With none, the request goes out as it is.
 * @property {Record<string, any>} marks
 * @property {boolean} [forwards]
 * @property {boolean} [is_provider]
 * @property {{error: unknown}} [failure] What a request that was sent from a breakpoint threw.
 * @typedef {object} Verdict As in the protocol's `tool_result.py`.
 * @property {boolean} [may_run]
 * @property {Record<string, unknown> | null} [result]
 * @property {string} text
 * @property {Hold | null} [hold]
 * @property {object} [arguments]
 * @property {string | null} [error]
 * @property {boolean} [is_given]
 * @property {boolean} [stops_on_error]
 * @property {boolean} [goes_on]
 * @property {Record<string, unknown>} [marks]
 */

const GONE = "The collector of this re-run does not answer, so nothing was sent or run.";
const ANSWER_MS = 60_000;
const THIS_MACHINE = /^(127\..*|::1|0\.0\.0\.0|(.*\.)?localhost|host\.docker\.internal)$/;

const { _AGENTS_DEVTOOLS_RELAY: address, _AGENTS_DEVTOOLS_FENCE: closed } = process.env;
const relay = address ? new URL(address) : undefined;
const failsOpen = relay?.search === "?breaks=live";
/** @type {{places: string[], providers: string} | undefined} Only if no call may go live. */
const fence = relay && closed ? JSON.parse(closed) : undefined;
const providers = fence && new RegExp(fence.providers);

/** @type {Map<string, Promise<boolean>>} The hooks that catch every tool of their framework. */
const hooks = new Map();

/** @param {string} host @param {string | number} port */
function placeOf(host, port) {
  const plain = host.toLowerCase().replace(/^\[|[\].]$/g, "");
  return `${THIS_MACHINE.test(plain) ? "localhost" : plain}:${port}`;
}

/** @param {URL} url */
function placeAt(url) {
  return placeOf(url.hostname, url.port || (url.protocol === "https:" ? 443 : 80));
}

/** Whether an offline replay has closed this host and port. @param {string} place */
function isClosed(place) {
  return Boolean(fence?.places.includes(place) || providers?.test(place.replace(/:\d+$/, "")));
}

/** @param {Record<string, string>} question @param {string | Uint8Array} body @returns {Promise<any>} */
function ask(question, body = "") {
  return new Promise((resolve, reject) => {
    const socket = net.connect(Number(relay?.port), "127.0.0.1");
    /** @type {Buffer[]} */
    const chunks = [];
    socket.setTimeout(ANSWER_MS, () => socket.destroy());
    socket.on("data", (chunk) => chunks.push(chunk)).on("error", () => {});
    socket.on("close", () => {
      const answer = Buffer.concat(chunks).toString();
      try {
        if (!/^HTTP\/1\.\d 200/.test(answer)) throw new Error(answer);
        resolve(JSON.parse(answer.slice(answer.indexOf("\r\n\r\n"))));
      } catch {
        reject(refused(GONE));
      }
    });
    const target = `${relay?.pathname}?${new URLSearchParams(question)}`;
    socket.write(`POST ${target} HTTP/1.0\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n`);
    socket.write(body);
  });
}

/** @param {string} why */
function refused(why) {
  const text = why.startsWith("agents-devtools") ? why : `agents-devtools: ${why}`;
  return Object.assign(new Error(text), { code: "ECONNREFUSED" });
}

/**
 * @param {import("../wire/exchange.cjs").Request} request
 * @param {number | undefined} follows The relay's number for the call before it.
 * @param {(hold: Hold) => Promise<Answer | undefined> | undefined} wait
 * @returns {Promise<Answer>}
 */
async function decide({ method, url, header, body }, follows, wait) {
  const { origin } = lineage.context();
  const question = {
    method,
    url: url.href,
    ...(isRetry(header) && { retry: "1" }),
    ...(follows && { follows: `${follows}` }),
    ...(!origin?.serves && !hooks.size && { no_tools: "1" }), // no hook will see them begin
  };
  const first = await ask(question, await body).catch(() => {});
  /** @type {Answer | undefined} */
  const answer = first?.hold ? await wait(first.hold) : first;
  if (!answer && failsOpen) return { marks: {} };
  if (!answer) throw refused(GONE);
  if (answer.is_provider && !isClosed(placeAt(url))) fence?.places.push(placeAt(url));
  for (const [name, via] of Object.entries(answer.marks.tools ?? {})) {
    const isCaught = origin?.serves?.(name, via) || (await hooks.get(via));
    if (!isCaught) await stopBefore(name, "is not watched in this process");
  }
  return answer;
}

/** Always rejects. @param {string} name @param {string} trouble It completes "The tool NAME…". */
async function stopBefore(name, trouble) {
  throw refused((await ask({ tool: "1" }, JSON.stringify({ name, trouble }))).text);
}

/**
 * @param {import("./tools.cjs").Asked} asked @param {string} [error] It has run, and thrown this.
 * @returns {Promise<Verdict>}
 */
async function verdictFor({ name, callId: id, input, asker, via }, error) {
  const marks = asker?.marks;
  const about = {
    call: marks?.replay_of,
    is_new: marks && !marks.replayed,
    follows: marks?.number,
  };
  const question = JSON.stringify({ name, via, id, input, error, ...about });
  return await ask({ tool: "1" }, question).catch(() => verdictIfGone(Boolean(error)));
}

/** @param {boolean} hasThrown @returns {Verdict} */
function verdictIfGone(hasThrown) {
  return { goes_on: hasThrown, may_run: failsOpen, text: GONE };
}

/**
 * The error for a model call by a means that cannot be rerouted. The relay counts it as a miss.
 * @param {URL} url @param {string} means
 */
function refusal(url, means) {
  ask({ method: "POST", url: url.href, means }).catch(() => {});
  return refused(`A re-run cannot answer a model call over ${means}.`);
}

module.exports = {
  ask,
  decide,
  failsClosed: Boolean(relay) && !failsOpen,
  hasBreaks: Boolean(relay?.search.startsWith("?breaks")),
  hooks,
  isClosed,
  isOffline: Boolean(fence),
  isOn: Boolean(relay),
  placeAt,
  placeOf,
  port: Number(relay?.port),
  refusal,
  refused,
  stopBefore,
  verdictFor,
  verdictIfGone,
};
