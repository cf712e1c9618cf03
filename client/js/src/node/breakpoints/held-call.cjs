// A model call that `--break` holds. Each try goes to the call's own URL, with its own headers.

const { Exchange, TRY, describe, newId, withoutKeys } = require("../../wire/exchange.cjs");
const delivery = require("../delivery.cjs");
const line = require("./line.cjs");

/**
 * @typedef {import("../../wire/exchange.cjs").Request} Request
 * @typedef {object} Held
 * @property {Request} request
 * @property {import("../calls.cjs").Call | undefined} call
 * @property {import("../calls.cjs").Watched | undefined} exchange
 * @property {import("./transports.cjs").Transport} transport
 */

/**
 * What the question would have got, or undefined if the relay has gone. With `failure`, the call is
 * to throw its `error`.
 * @param {import("./line.cjs").Hold} hold @param {Held} held
 */
async function wait(hold, { request, call, exchange, transport }) {
  const original = Buffer.from((await request.body) ?? "");
  const span = exchange?.span;
  /** @type {({error: unknown} | undefined)[]} */
  const failures = [];
  /** @type {import("../../wire/exchange.cjs").Entry[]} It is a try only if its reply is replaced. */
  const ofOwn = [];
  const reportOwn = () => ofOwn.splice(0).map((entry) => delivery.report(entry));

  /** @param {any} order @param {boolean} isPaused */
  async function send(order, isPaused) {
    const body = Buffer.from(order.send, "base64");
    if (!order.span) reportOwn();
    const report = order.span ? delivery.report : ofOwn.push.bind(ofOwn);
    const asked = order.span ?? { name: "own request" };
    const tried = span && beginTry({ ...request, body }, span, asked, report);
    try {
      const reply = cleaned(await transport.send(body, !body.equals(original), isPaused));
      const { "content-type": type = "", "content-encoding": encoding } = reply.headers;
      tried?.answered(reply.status, type, encoding);
      tried?.feed(reply.body);
      tried?.end(true);
      failures.push(undefined);
      return { ...reply, body: reply.body.toString("base64") };
    } catch (error) {
      tried?.end(false, error ?? null);
      failures.push({ error });
      return { error: describe(error) };
    }
  }

  // While it is held, undici.cjs must not take another call to this URL for this one.
  const fetched = call?.fetched;
  if (call) call.fetched = undefined;
  let last;
  try {
    last = await line.wait(hold, {
      span: span ?? {},
      canEdit: !request.header("authorization")?.startsWith("AWS4"), // it covers the body
      signal: transport.signal,
      timed: line.timedAround(call),
      send,
    });
  } finally {
    if (!last?.is_own) reportOwn();
  }
  if (call) call.fetched = fetched;
  return last && { ...last.answer, failure: failures[last.fails_as ?? -1] };
}

/**
 * Report a try. It avoids `calls.begin`, since a try is no step of the conversation.
 * @param {Request} request
 * @param {{spanId: string, runId: string}} call
 * @param {{name: string, edit?: string}} asked
 * @param {(entry: import("../../wire/exchange.cjs").Entry) => void} report
 */
function beginTry(request, { spanId: parentId, runId }, { name, edit }, report) {
  const span = { spanId: newId(), runId, parentId, kind: TRY, name, attributes: { edit } };
  const exchange = new Exchange(request, { span, report });
  exchange.marks = { was_held: true };
  return exchange;
}

/** @param {import("./transports.cjs").Reply} reply */
function cleaned({ status, headers: { "set-cookie": _, ...headers }, body }) {
  if (status < 300) return { status, headers, body };
  return { status, headers, body: Buffer.from(withoutKeys(body.toString("latin1")), "latin1") };
}

module.exports = { wait };
