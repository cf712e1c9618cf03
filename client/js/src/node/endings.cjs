// How the work that made a model call has ended: a request to a server, or the process. The
// collector's `conversation/endings.py` then ends the run.

const { now } = require("../wire/exchange.cjs");
const calls = require("./calls.cjs");
const delivery = require("./delivery.cjs");
const lineage = require("./lineage.cjs");
const { before, listen } = require("./observe.cjs");
const { failureBy, framesOf, ownFrames, written } = require("./stacks.cjs");

/**
 * @typedef {import("./calls.cjs").Call} Call
 * @typedef {import("./stacks.cjs").Frame} Frame
 */

const RIGHT_AFTER_MS = 10_000;
const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const TEST_RUNNERS = ["NODE_TEST_CONTEXT", "VITEST", "JEST_WORKER_ID"];

let wasStopped = false; // by a signal, so its status is no failure of its work
/** @type {{error: unknown, isReported: boolean, at: number} | undefined} */
let uncaught;
/** @type {{error: Error, call: Call} | undefined} The last error that the program printed. */
let printed;
/** @type {WeakMap<object, {last?: Call}>} */
const requests = new WeakMap();

function install() {
  // Listeners would change how the process ends, and a program may remove them all.
  before(process, "emit", ([event, detail]) => {
    if (event === "uncaughtExceptionMonitor" || event === "unhandledRejection") threw(detail);
    else if (event === "exit") exiting(Number(detail) || 0);
    else if (STOP_SIGNALS.includes(event)) wasStopped = true;
  });
  // A handler that has cleaned up raises its signal again, and no `exit` follows.
  before(process, "kill", ([pid, signal = "SIGTERM"]) => {
    const isFatal = ["SIGKILL", ...STOP_SIGNALS].includes(signal) && !process.listenerCount(signal);
    if (pid === process.pid && isFatal) delivery.flush();
  });
  listen("console.error", (given) => {
    const call = lineage.recent();
    const error = call && given.find((/** @type {unknown} */ one) => one instanceof Error);
    if (error) printed = { error, call };
  });
  listen("http.server.request.start", ({ request }) => serve(request));
  listen("http.server.response.finish", ({ request, response }) => answered(request, response));
}

/** @param {unknown} error */
function threw(error) {
  if (!calls.state.latest || (uncaught && uncaught.error === error)) return;
  const call = lineage.recent();
  // If no conversation is known to have thrown it, it ends one only by ending the process.
  if (call) report(call, failureBy(error), isInNextRound(call, framesOf(error)));
  uncaught = { error, isReported: Boolean(call), at: now() };
}

/** @param {number} status */
function exiting(status) {
  const { latest } = calls.state;
  const fatal = status && uncaught && now() - uncaught.at < RIGHT_AFTER_MS ? uncaught : undefined;
  for (const exchange of [...calls.open.values()]) {
    // An SDK that has its answer may never ask for the end of the body.
    if (exchange.status && !status) exchange.end(false);
    else exchange.flush();
  }
  if (latest && status && !wasStopped && !fatal?.isReported) reportExit(status, latest, fatal);
  if (latest || calls.open.size) {
    const payload = status ? { status: "error" } : {};
    delivery.report({ type: "wire:exit", payload, timestamp: now() });
  }
  delivery.flush();
}

/** @param {number} status @param {Call} latest @param {{error: unknown}} [fatal] */
function reportExit(status, latest, fatal) {
  const known = lineage.recent();
  const call = known ?? latest;
  const why = `The program exited with status ${status}`;
  const thrown = fatal ?? (printed?.call === call ? printed : undefined);
  const frames = thrown ? framesOf(thrown.error) : ownFrames();
  const failure = thrown
    ? { ...failureBy(thrown.error), attributes: fatal ? undefined : { outcome: why } }
    : { status: "error", error: why, ...written(frames) };
  const isLate = now() - call.activeAt > RIGHT_AFTER_MS && !(known && thrown);
  // A test runner's status is about all its tests, and a batch's about the job that failed.
  const isOfAnother = !thrown && [...calls.state.failed].some((id) => id !== call.id);
  if (TEST_RUNNERS.some((name) => name in process.env) && !fatal) return;
  const isDoubtful = isLate || isOfAnother || isInNextRound(call, frames);
  report(call, { ...failure, guessed: !known }, isDoubtful);
}

/** Whether it failed before the place of the call, and so in the next round of some loop. */
function isInNextRound(/** @type {Call} */ call, /** @type {Frame[]} */ failedAt) {
  for (const called of call.frames.toReversed()) {
    const same = failedAt.findLast(
      ({ file, name }) => file === called.file && name === called.name,
    );
    if (same && same.line !== called.line) return same.line < called.line;
  }
  return false;
}

/**
 * @param {Call} call
 * @param {object} failure
 * @param {boolean} midTaskOnly A run that had finished is not to be blamed.
 */
function report(call, failure, midTaskOnly) {
  while (call.scope?.tool?.asker) call = call.scope.tool.asker;
  const exchange = calls.open.get(call);
  if (exchange && !("guessed" in failure && failure.guessed && calls.open.size > 1)) {
    exchange.end(false);
  }
  calls.noteFailure(call.id);
  const payload = { follows: call.id, runId: call.runId, midTaskOnly, ...failure };
  delivery.report({ type: "devtools:work:ended", payload, timestamp: now() });
}

/** @param {import("node:http").IncomingMessage} request */
function serve(request) {
  const context = { scope: { request: {} } };
  requests.set(request, context.scope.request);
  lineage.enter(context);
  request.prependListener("end", () => lineage.enter(context)); // a body parser goes on from here
}

/** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response */
function answered(request, { statusCode }) {
  const call = requests.get(request)?.last;
  if (!call) return;
  if (statusCode < 500) {
    const payload = { follows: call.id, runId: call.runId, waitingFor: "nothing" };
    return delivery.report({ type: "span:waiting", payload, timestamp: now() });
  }
  const outcome = `The server answered a ${request.method} request with ${statusCode}`;
  const failure =
    printed?.call === call
      ? { ...failureBy(printed.error), attributes: { outcome } }
      : { status: "error", error: outcome };
  report(call, failure, false);
}

module.exports = { install };
