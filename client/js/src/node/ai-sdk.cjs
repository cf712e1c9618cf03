// Watch the tools of the AI SDK, as a telemetry integration. `registerTelemetry` adds to this list,
// which also a bundled copy of the SDK reads.

const lineage = require("./lineage.cjs");
const relay = require("./relay.cjs");
const { ownFrames } = require("./stacks.cjs");
const tools = require("./tools.cjs");

const LIST = "AI_SDK_TELEMETRY_INTEGRATIONS";
const VIA = "ai-sdk";
const MOST_OPEN = 2_000;

/**
 * @typedef {import("./lineage.cjs").Origin & {tools?: any}} Operation A `generateText` or the like.
 */

/** @type {Map<string, Operation>} By the SDK's `callId`. */
const operations = new Map();
/** @type {WeakMap<object, import("./tools.cjs").Tool>} By the request, in version 6. */
const started = new WeakMap();

/** @param {string} callId */
function operationOf(callId) {
  const operation = operations.get(callId) ?? { frames: [] };
  if (operations.set(callId, operation).size > MOST_OPEN)
    forget({ callId: operations.keys().next().value });
  return operation;
}

/** @param {any} event */
function forget(event) {
  operations.delete(event?.callId);
}

/** The SDK shows us only a copy of a tool that has `args`. @param {any} definition */
function isReplaceable(definition) {
  const { value, writable } = Object.getOwnPropertyDescriptor(definition ?? {}, "execute") ?? {};
  return typeof value === "function" && Boolean(writable) && !("args" in definition);
}

const heldTools = () => require("./breakpoints/ai-sdk-tool.cjs");

const integration = {
  // The SDK reads this as the user calls it. Later, `streamText` has no line of theirs on the stack.
  get executeLanguageModelCall() {
    const frames = ownFrames();
    return (/** @type {any} */ { callId, execute }) => {
      const origin = Object.assign(operationOf(callId), { frames });
      origin.serves = (name, via) => via === VIA && isReplaceable(origin.tools?.[name]);
      return lineage.within({ origin }, execute);
    };
  },

  onStepStart(/** @type {any} */ event) {
    if (event.callId) operationOf(event.callId).tools = event.tools;
  },

  executeTool(/** @type {any} */ { callId, toolCallId, toolCall, execute }) {
    if (!toolCall) return execute();
    const { toolName: name, input } = toolCall;
    const operation = operations.get(callId);
    const definition = operation?.tools?.[name];
    const via = isReplaceable(definition) ? VIA : undefined;
    const asked = { name, callId: toolCallId, input, asker: operation?.last, via };
    return tools.whenAllowed(asked, (served, held) =>
      held && !via
        ? heldTools().around(asked, execute, held)
        : run(asked, definition, execute, served, held),
    );
  },

  onEnd: forget,
  onAbort: forget,
  onError: forget,

  // Version 6 has only these two, and no place to answer for a tool.
  onToolCallStart(/** @type {any} */ { toolCall }) {
    const { toolName: name, toolCallId: callId, input } = toolCall;
    started.set(toolCall, tools.begin({ name, callId, input, asker: lineage.context().call }));
  },

  onToolCallFinish(/** @type {any} */ { toolCall, success, output, error }) {
    started.get(toolCall)?.end(success ? { value: output } : { error });
  },
};

/**
 * The hook is not given the tool's result, and cannot supply one. So the tool's own `execute` has a
 * stand-in, only for the moment until the SDK calls it.
 * @param {import("./tools.cjs").Asked} asked
 * @param {any} definition
 * @param {() => Promise<unknown>} execute
 * @param {import("./tools.cjs").Outcome} [served]
 * @param {import("./tools.cjs").Held} [held]
 */
function run(asked, definition, execute, served, held) {
  const tool = tools.begin(asked, Boolean(served));
  const real = definition?.execute;
  const restore = () => asked.via && Reflect.set(definition, "execute", real);
  let wasEntered = false;
  /** @type {any} */
  let result;
  /** @this {unknown} @param {unknown[]} given */
  function standIn(...given) {
    restore();
    wasEntered = true;
    if (held) result = heldTools().inPlaceOf(real, this, given, tool, held);
    else result = served ? tools.answer(served) : Reflect.apply(real, this, given);
    return result;
  }
  if (asked.via) definition.execute = standIn;
  let running;
  try {
    running = tools.inside(tool, execute);
  } finally {
    restore();
  }
  if (served && !wasEntered) relay.stopBefore(asked.name, "could not be caught").catch(() => {});
  const lost = wasEntered ? undefined : "was not seen";
  running.then(
    () => {
      if (!wasEntered || result?.[Symbol.asyncIterator]) {
        return tool.end({}, lost ?? "came in parts, from a generator");
      }
      // Another kind of thenable might do its work again.
      if (typeof result?.then !== "function") tool.end({ value: result });
      else if (result instanceof Promise) result.then((value) => tool.end({ value }));
      else tool.end({}, "came from a thenable that is no promise");
    },
    (error) => tool.end({ error }, lost),
  );
  return running;
}

function install() {
  const value = [...(Reflect.get(globalThis, LIST) ?? []), integration];
  Object.defineProperty(globalThis, LIST, { value, writable: true, configurable: true });
}

module.exports = { install };
