// Wait on the relay while it holds a call or a tool. See the protocol's `hold.py`.

const net = require("node:net");
const { now } = require("../../wire/exchange.cjs");
const delivery = require("../delivery.cjs");
const timeouts = require("./timeouts.cjs");

/**
 * @typedef {{port: number, key: string}} Hold
 * @typedef {object} Waiter
 * @property {{spanId?: string, runId?: string, location?: unknown}} span
 * @property {boolean} canEdit
 * @property {AbortSignal | undefined} signal It ends the wait.
 * @property {object[]} timed The signals and requests whose timeouts must not count a pause.
 * @property {(order: any, isPaused: boolean) => Promise<object>} [send]
 */

/**
 * The last order, or undefined if the relay has gone. Rejects only with the signal's reason. The
 * open socket keeps the process alive.
 * @param {Hold} hold @param {Waiter} waiter
 * @returns {Promise<{answer: any, fails_as?: number, is_own?: boolean} | undefined>}
 */
async function wait({ port, key }, { span, canEdit, signal, timed, send }) {
  signal?.throwIfAborted();
  const { spanId, runId, location } = span;
  const socket = net.connect(port, "127.0.0.1").on("error", () => {});
  const say = (/** @type {unknown} */ value) => socket.write(`${JSON.stringify(value)}\n`);
  const leave = () => socket.destroy();
  /** @param {string} [waitingFor] */
  const report = (waitingFor) => {
    const payload = { spanId, runId, waitingFor, stillMs: 0 };
    if (spanId) delivery.report({ type: "span:waiting", payload, timestamp: now() });
  };
  /** @type {(() => void) | undefined} */
  let resume;
  try {
    signal?.addEventListener("abort", leave);
    say({ key, span_id: spanId, run_id: runId, location, can_edit: canEdit });
    for await (const order of ordersFrom(socket)) {
      if (order.answer) return order;
      if (order.pause) {
        resume ??= timeouts.suspend(timed);
        report("breakpoint");
      } else say(await send?.(order, Boolean(resume)));
    }
  } catch {
    // It broke off, which is as if it had closed.
  } finally {
    leave();
    signal?.removeEventListener("abort", leave);
    resume?.();
    if (resume) report();
  }
  signal?.throwIfAborted();
}

/** @param {net.Socket} socket */
async function* ordersFrom(socket) {
  let begun = "";
  for await (const text of socket.setEncoding("utf8")) {
    const lines = text.split("\n");
    lines[0] = begun + lines[0];
    begun = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

/**
 * What may time a call out, or a loop whose tool it is in. These wait as long as it does.
 * @param {import("../calls.cjs").Call | undefined} call @returns {object[]}
 */
function timedAround(call) {
  if (!call) return [];
  return [...(call.timed ? [call.timed] : []), ...timedAround(call.scope?.tool?.asker)];
}

module.exports = { timedAround, wait };
