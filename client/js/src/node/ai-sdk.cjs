// Watch the tools of the AI SDK, as a telemetry integration. `registerTelemetry` adds to this list,
// which also a bundled copy of the SDK reads.

const { now } = require("../wire/exchange.cjs");
const lineage = require("./lineage.cjs");
const { ownFrames } = require("./stacks.cjs");
const tools = require("./tools.cjs");

const LIST = "AI_SDK_TELEMETRY_INTEGRATIONS";
const MOST_REMEMBERED = 10_000;

/** @type {Map<string, import("./lineage.cjs").Origin>} By the id of a `generateText` or the like. */
const origins = new Map();
/** @type {Map<string, {tool: import("./tools.cjs").Tool, at: number}>} Their results come later. */
const finished = new Map();

/** @type {WeakMap<object, import("./tools.cjs").Tool>} */
const started = new WeakMap();

/** @template T @param {Map<string, T>} map @param {string} key @param {T} value */
function remember(map, key, value) {
  if (map.set(key, value).size > MOST_REMEMBERED) map.delete(map.keys().next().value ?? "");
}

const integration = {
  // The SDK reads this as the user calls it. Later, `streamText` has no line of theirs on the stack.
  get executeLanguageModelCall() {
    const origin = { frames: ownFrames() };
    return (/** @type {any} */ { callId, execute }) => {
      remember(origins, callId, origin);
      return lineage.within({ origin }, execute);
    };
  },

  executeTool(/** @type {any} */ { callId, toolCallId, toolCall, execute }) {
    if (!toolCall) return execute();
    const asker = origins.get(callId)?.last;
    const asked = { name: toolCall.toolName, callId: toolCallId, input: toolCall.input, asker };
    return tools.ifAllowed(asked, () => {
      const tool = tools.begin(asked);
      const running = tools.inside(tool, execute);
      running.then(
        () => remember(finished, `${callId} ${toolCallId}`, { tool, at: now() }),
        (/** @type {unknown} */ error) => tool.threw(error),
      );
      return running;
    });
  },

  onToolExecutionEnd(/** @type {any} */ { callId, toolCall, toolOutput }) {
    const key = `${callId} ${toolCall?.toolCallId}`;
    const { tool, at } = finished.get(key) ?? {};
    finished.delete(key);
    tool?.returned(toolOutput?.output, at);
  },

  // Version 6 has only these two.
  onToolCallStart(/** @type {any} */ { toolCall }) {
    const { toolName: name, toolCallId: callId, input } = toolCall;
    started.set(toolCall, tools.begin({ name, callId, input, asker: lineage.context().call }));
  },

  onToolCallFinish(/** @type {any} */ { toolCall, success, output, error }) {
    if (success) started.get(toolCall)?.returned(output);
    else started.get(toolCall)?.threw(error);
  },
};

function install() {
  const value = [
    .../** @type {any} */ (globalThis[/** @type {never} */ (LIST)] ?? []),
    integration,
  ];
  Object.defineProperty(globalThis, LIST, { value, writable: true, configurable: true });
}

module.exports = { install };
