// The hook: `override observability = devtools()`.

import { defaultBase } from "#base";
import { flushTimer } from "./flush-timer.js";
import { outboxFor } from "./outbox.js";
import { snapshot } from "./snapshot.js";

/**
 * @typedef {import("../types/client.js").AgentEvent} AgentEvent
 * @typedef {import("../types/client.js").DevtoolsOptions} Options
 */

const LONGEST_INTERVAL_MS = 2 ** 31 - 1; // a longer timer fires at once
const OFF = /^\s*(0|false|no|off)\s*$/i; // as for the Python client

/** @type {typeof import("../types/client.js").devtools} */
export function devtools(options) {
  const base = options?.base === undefined ? defaultBase : options.base;
  /** @type {((event: AgentEvent) => void) | undefined} */
  let record;
  try {
    record = recorder(options ?? {});
  } catch (error) {
    console.warn(`agents-devtools is off: ${error}`);
  }
  return {
    emit(event) {
      // Neither's fault may reach the agent, or cost the other its event.
      try {
        base?.emit(event);
      } catch {}
      try {
        record?.(event);
      } catch {}
    },
  };
}

/** @param {Options} options */
function recorder(options) {
  const env = globalThis.process?.env ?? {};
  if (!(options.enabled ?? !OFF.test(env.AGENTS_DEVTOOLS ?? ""))) return;
  const outbox = outboxFor({
    endpoint: options.endpoint ?? env.AGENTS_DEVTOOLS_URL,
    token: options.token ?? env.AGENTS_DEVTOOLS_TOKEN,
    maxBatch: atLeast(1, options.maxBatch) ?? 50,
    maxQueue: atLeast(1, options.maxQueue) ?? 10_000,
  });
  const dispatch = flushTimer(
    outbox,
    Math.min(atLeast(0, options.flushIntervalMs) ?? 250, LONGEST_INTERVAL_MS),
    atLeast(1, options.maxFailures) ?? 5,
  );
  let isReading = false;

  return (/** @type {AgentEvent} */ event) => {
    // A getter, toJSON or captureState that emits would otherwise never end.
    if (isReading) return outbox.countLoss("emitted while another event was read");
    isReading = true;
    try {
      outbox.put(withSnapshot(event, options.captureState));
    } catch {
      outbox.countLoss("unreadable");
    }
    isReading = false;
    // The SDK aborts the Durable Object right after `destroy`, before any timer of ours.
    if (event?.type === "destroy") outbox.sendAndForget();
    dispatch();
  };
}

/** @param {AgentEvent} event @param {Options["captureState"]} captureState */
function withSnapshot(event, captureState) {
  if (!captureState || event.type !== "state:update") return event;
  let state;
  try {
    state = snapshot(captureState());
  } catch {
    state = "<unreadable>";
  }
  return { ...event, payload: { .../** @type {object} */ (event.payload), snapshot: state } };
}

/** @param {number} least @param {unknown} value */
function atLeast(least, value) {
  return typeof value === "number" && value >= least ? value : undefined;
}
