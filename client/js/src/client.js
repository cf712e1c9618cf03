// The hook: `override observability = devtools()`.

import { defaultBase, sdk } from "#base";
import { flushTimer } from "./flush-timer.js";
import { ModelCalls, watchFetch } from "./model-calls.js";
import { eventWithoutContent } from "./no-content.js";
import { outboxFor } from "./outbox.js";
import { snapshot } from "./snapshot.js";

/**
 * @typedef {import("../types/client.js").AgentEvent} AgentEvent
 * @typedef {import("../types/client.js").DevtoolsOptions} Options
 */

const LONGEST_INTERVAL_MS = 2 ** 31 - 1; // a longer timer fires at once
const OFF = /^\s*(0|false|no|off)\s*$/i; // as for the Python client
const LOOPBACK = /^(https?:\/\/)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$)/i;

// A provider's client keeps the `fetch` that it was made with, often before any agent exists.
try {
  if (isOnByDefault()) watchFetch();
} catch {}

/** @type {typeof import("../types/client.js").devtools} */
export function devtools(options) {
  const base = options?.base === undefined ? defaultBase : options.base;
  /** @type {((event: AgentEvent) => void) | undefined} */
  let record;
  /** @type {import("../types/client.js").Observability} */
  const hook = {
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
  try {
    record = recorder(hook, options ?? {});
  } catch (error) {
    console.warn(`agents-devtools is off: ${error}`);
  }
  return hook;
}

function isOnByDefault() {
  return !OFF.test(globalThis.process?.env?.AGENTS_DEVTOOLS ?? "");
}

/** @param {object} hook @param {Options} options */
function recorder(hook, options) {
  const env = globalThis.process?.env ?? {};
  if (!(options.enabled ?? isOnByDefault())) return;
  const settings = {
    endpoint: options.endpoint ?? env.AGENTS_DEVTOOLS_URL,
    token: options.token ?? env.AGENTS_DEVTOOLS_TOKEN,
    maxBatch: atLeast(1, options.maxBatch) ?? 50,
    maxQueue: atLeast(1, options.maxQueue) ?? 10_000,
  };
  const intervalMs = Math.min(atLeast(0, options.flushIntervalMs) ?? 250, LONGEST_INTERVAL_MS);
  /** @param {import("./outbox.js").Outbox} one */
  const timerFor = (one) => flushTimer(one, intervalMs, atLeast(1, options.maxFailures) ?? 5);
  const outbox = outboxFor(settings);
  const dispatch = timerFor(outbox);
  const isNear = LOOPBACK.test(settings.endpoint || "localhost");
  const hasContent = (options.captureContent ?? isNear) === true; // a variable's "false" is truthy
  const calls = sdk && new ModelCalls(sdk, hook, settings, timerFor, hasContent);
  let isReading = false;

  return (/** @type {AgentEvent} */ event) => {
    // A getter, toJSON or captureState that emits would otherwise never end.
    if (isReading) return outbox.countLoss("emitted while another event was read");
    isReading = true;
    try {
      const shown = hasContent ? event : eventWithoutContent(event);
      outbox.put(withSnapshot(shown, options.captureState));
    } catch {
      outbox.countLoss("unreadable");
    }
    isReading = false;
    // The SDK aborts the Durable Object right after `destroy`, before any timer of ours.
    if (event?.type === "destroy") outbox.sendAndForget();
    dispatch();
    calls?.see(event);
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
