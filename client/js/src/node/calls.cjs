// Begin a model call: say where it belongs, and which of the user's lines made it.

const { Exchange, newId, now } = require("../wire/exchange.cjs");
const delivery = require("./delivery.cjs");
const lineage = require("./lineage.cjs");
const { callSites, isOwnCodeRunning, ownFrames } = require("./stacks.cjs");

/**
 * @typedef {InstanceType<typeof Exchange>} Watched
 * @typedef {object} Call
 * @property {string} id
 * @property {string} runId
 * @property {Call | undefined} previous The latest call of its async context.
 * @property {number} depth How many calls lie before it.
 * @property {import("./lineage.cjs").Scope | undefined} scope
 * @property {import("./stacks.cjs").Frame[]} frames The user's.
 * @property {boolean} isAnswering Its response has begun.
 * @property {number} activeAt
 * @property {string | undefined} fetched Its URL, if it went by `fetch`.
 * @property {any} [marks] What a replay did to it.
 * @property {object} [timed] Under `--break`, the signal or request by which it may time out.
 */

const LONGEST_LINEAGE = 1_000; // or an endless loop would keep every call
const MOST_LOOKS = 16;
const IS_NO_CONVERSATION = /embed|:predict$|\/(images|audio|rerank)\b/i;

/** @type {Map<Call, Watched>} */
const open = new Map();
const state = {
  /** @type {Call | undefined} The last one that began or ended. */
  latest: undefined,
  /** @type {Set<string>} The calls and tools that have failed, and were not tried again. */
  failed: new Set(),
};

/**
 * @param {import("../wire/exchange.cjs").Request} request
 * @param {import("./stacks.cjs").Frame[]} [madeAt] The user's frames, if they were read earlier.
 */
function begin(request, madeAt) {
  lineage.start();
  const { call: previous, scope, origin } = lineage.context();
  const refused = previous && open.get(previous);
  // The program has gone on without reading why.
  if (refused?.status && !refused.isSuccess && !refused.isRead) refused.end(false);
  const frames = origin?.frames.length ? origin.frames : (madeAt ?? ownFrames());
  const [id, tool] = [newId(), scope?.tool];
  const span = {
    spanId: id,
    runId: tool?.runId ?? id,
    parentId: tool?.id,
    follows: previous?.id ?? "",
    location: locationOf(frames),
    runtime: "node",
    otelSpanId: activeOtelSpan(),
    ...(tool ? {} : delivery.aboutProcess()),
  };
  const isConversation = !IS_NO_CONVERSATION.test(request.url.pathname);
  /** @type {Watched} */
  const exchange = new Exchange(request, {
    span,
    report: delivery.report,
    resumed(isOver, hasFailed) {
      call.activeAt = now();
      call.marks = exchange.marks;
      call.isAnswering = !isOver;
      if (isOver) open.delete(call);
      if (isOver && hasFailed) noteFailure(call.id);
      if (!isConversation) return;
      lineage.resume(call);
      state.latest = call;
      if (!call.frames.length) lookForCaller(call);
    },
  });
  const depth = (previous?.depth ?? 0) + 1;
  if (previous && depth % LONGEST_LINEAGE === 0) previous.previous = undefined;
  /** @type {Call} */
  const call = {
    id: exchange.span.spanId, // a retry keeps the id of its call
    runId: exchange.span.runId,
    previous,
    depth,
    scope,
    frames,
    fetched: request.isByFetch ? request.url.href : undefined,
    isAnswering: false,
    activeAt: now(),
  };
  state.failed.delete(call.id);
  open.set(call, exchange);
  if (isConversation) {
    state.latest = call;
    if (origin) origin.last = call;
    if (scope?.request && !tool) scope.request.last = call;
  }
  return exchange;
}

/** Every copy of OpenTelemetry's API shares its state under these symbols. */
function activeOtelSpan() {
  try {
    const api = Reflect.get(globalThis, Symbol.for("opentelemetry.js.api.1"));
    const span = api?.context?.active().getValue(Symbol.for("OpenTelemetry Context Key SPAN"));
    return span && `${span.spanContext().spanId}`;
  } catch {}
}

/** Whether a call to this address has no response yet. @param {URL} url */
function awaits({ href }) {
  for (const [call, { status }] of open) if (!status && call.fetched === href) return true;
  return false;
}

/** @param {Watched | undefined} exchange One that is open. */
function callOf(exchange) {
  for (const [call, one] of open) if (one === exchange) return call;
}

/** @param {typeof fetch} send @returns {typeof fetch} */
function marking(send) {
  return (...given) =>
    open.size ? lineage.within({ isInFetch: true }, () => send(...given)) : send(...given);
}

/** @param {string} id */
function noteFailure(id) {
  if (state.failed.size < 2) state.failed.add(id); // it only matters whether there is another
}

/** @param {import("./stacks.cjs").Frame[]} frames */
function locationOf([frame]) {
  return frame && `${frame.file}:${frame.line}`;
}

/**
 * Some SDKs send a request from a callback, where the stack has none of the user's lines. The line
 * that awaits the reply then shows while the reply is on its way to it.
 * @param {Call} call
 */
function lookForCaller(call) {
  let looks = MOST_LOOKS;
  const stop = require("node:v8").promiseHooks.onSettled(() => {
    if (call.frames.length || !lineage.isCallerOf(call) || looks-- <= 0) return;
    try {
      const sites = callSites();
      // Once the user's code runs again, it has moved on from that line.
      if (isOwnCodeRunning(sites)) looks = 0;
      else call.frames = ownFrames(sites);
      if (!call.frames.length) return;
      const payload = { spanId: call.id, runId: call.runId, location: locationOf(call.frames) };
      delivery.report({ type: "span:update", payload, timestamp: now() });
    } catch {}
  });
  lineage.afterBurst(() => stop());
}

module.exports = { awaits, begin, callOf, marking, noteFailure, open, state };
