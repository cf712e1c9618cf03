// The events that one invocation of a Worker stands for. The collector's `tail_items.py` reads a
// file of trace items in the same way, and a test checks that they agree.

/** @typedef {import("../types/tail.js").TraceItem} TraceItem */

// A caller that hangs up, as at the end of many a WebSocket, is no failure of the Worker.
const NO_FAILURE = ["canceled", "responseStreamDisconnected", "unknown"];
const TRUNCATED = "Cloudflare truncated the trace of an invocation";

/**
 * @param {TraceItem} item
 * @returns {{channel?: string, event: unknown}[]}
 */
export function entriesOf(item) {
  const published = (item.diagnosticsChannelEvents ?? [])
    .filter(({ channel }) => channel.startsWith("agents:"))
    .map(({ channel, message }) => ({ channel, event: /** @type {any} */ (message) }));
  const events = published.map(({ event }) => event);
  return [...published, ...faultsOf(item, events).map((event) => ({ event }))];
}

/** @param {TraceItem} item @param {any[]} events */
function faultsOf(item, events) {
  const { outcome, eventTimestamp, cpuTime, wallTime } = item;
  const exceptions = item.exceptions ?? [];
  // A trace item knows a Durable Object's class and id; only the agent's events know its name.
  const named = events.find((event) => typeof event?.agent === "string");
  const agent = named?.agent ?? item.entrypoint ?? item.scriptName ?? undefined;
  const origin = originOf(item);
  const endedAt = [...events, ...exceptions].reduce(
    (latest, one) =>
      typeof one?.timestamp === "number" ? Math.max(latest, one.timestamp) : latest,
    eventTimestamp ? eventTimestamp + (wallTime ?? 0) : 0,
  );

  /** @param {string} type @param {object} payload @param {number} [at] */
  const fault = (type, payload, at) => ({
    type,
    agent,
    name: named?.name,
    payload: { ...payload, ...origin },
    timestamp: at || endedAt || null,
  });

  const faults = exceptions.map(({ name, message, stack, timestamp }) => {
    // The SDK carries out `destroy()` by aborting the Durable Object with this message.
    const type = message === "destroyed" && item.durableObjectId ? "worker:ended" : "worker:error";
    return fault(type, { error: `${name}: ${message}`, stack: stack ?? undefined }, timestamp);
  });
  if (outcome !== "ok" && !(outcome === "exception" && exceptions.length)) {
    // Under `wrangler dev` these are 0, which means that they were not measured.
    const times = { cpuTimeMs: cpuTime || undefined, wallTimeMs: wallTime || undefined };
    const type = NO_FAILURE.includes(outcome) ? "worker:ended" : "worker:failed";
    faults.push(fault(type, { outcome, ...times }));
  }
  if (item.truncated) {
    faults.push(fault("devtools:dropped", { count: null, reasons: { [TRUNCATED]: null } }));
  }
  return faults;
}

/** @param {TraceItem} item */
function originOf(item) {
  /** @type {{request?: {method: string, url: string}, rpcMethod?: string}} */
  const { request, rpcMethod } = item.event ?? {};
  return {
    script: item.scriptName ?? undefined,
    durableObjectId: item.durableObjectId ?? undefined,
    // A query often holds a credential.
    request: request ? `${request.method} ${request.url.split("?")[0]}` : undefined,
    rpcMethod: rpcMethod ?? undefined,
  };
}
