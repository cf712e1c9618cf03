// Watch the function tools of the OpenAI Agents SDK, from its event `agent_tool_start`. Its traces
// would not do, since many programs switch them off.

const { pathToFileURL } = require("node:url");
const lineage = require("./lineage.cjs");
const { callSites, ownFrames } = require("./stacks.cjs");
const tools = require("./tools.cjs");

// The SDK sets this as it loads, and the stack then shows where it is installed.
const PROVIDER = Symbol.for("openai.agents.core.traceProvider");
const OF_THE_SDK = /^(.*[\\/]@openai[\\/]agents-core[\\/]dist[\\/]).*(\.m?js)$/;

/** @type {WeakSet<object>} */
const wrapped = new WeakSet();

function install() {
  Object.defineProperty(globalThis, PROVIDER, {
    configurable: true,
    get() {},
    set(value) {
      Object.defineProperty(globalThis, PROVIDER, { value, writable: true, configurable: true });
      try {
        const [, folder, ending] = callSites(3).map(sdkFileOf).find(Boolean) ?? [];
        if (folder) load(`${folder}run${ending}`).then(hook, () => {});
      } catch {}
    },
  });
}

/** @param {NodeJS.CallSite} site */
function sdkFileOf(site) {
  return OF_THE_SDK.exec(site.getFileName() ?? "");
}

/** The very copy that the program is loading, once it has finished. @param {string} file */
async function load(file) {
  await undefined;
  if (file.endsWith(".js")) return require(file);
  return import(file.startsWith("file:") ? file : pathToFileURL(file).href);
}

/** @param {any} sdk */
function hook({ Runner }) {
  const { emit, run } = Runner?.prototype ?? {};
  if (!emit || !run) return;
  const hooks = {
    /** @param {any[]} given */
    emit(...given) {
      if (given[0] === "agent_tool_start") watch(given[3]);
      return Reflect.apply(emit, this, given);
    },
    // A streamed run goes on with none of the user's lines on the stack.
    /** @param {any[]} given */
    run(...given) {
      const origin = { frames: ownFrames() };
      return lineage.within({ origin }, () => Reflect.apply(run, this, given));
    },
  };
  for (const [name, value] of Object.entries(hooks)) {
    Reflect.defineProperty(Runner.prototype, name, { value, writable: true, configurable: true });
  }
}

/** @param {any} definition */
function watch(definition) {
  const invoke = definition?.invoke;
  if (typeof invoke !== "function" || wrapped.has(invoke)) return;
  /** @this {any} @param {any[]} given */
  function watched(...given) {
    const [, text, details] = given;
    const { origin, call } = lineage.context();
    const callId = details?.toolCall?.callId;
    const name = this?.name ?? definition.name;
    const asked = { name, callId, input: parsed(text), asker: origin?.last ?? call };
    const body = () => Reflect.apply(invoke, this, given);
    return callId === undefined ? body() : tools.ifAllowed(asked, () => run(asked, body));
  }
  wrapped.add(watched);
  Reflect.set(definition, "invoke", watched);
}

/**
 * The SDK turns a tool's exception into a text that does not even name it. So the exception is
 * taken from the promises that the SDK itself awaits inside `invoke`.
 * @param {import("./tools.cjs").Asked} asked @param {() => any} body
 */
function run(asked, body) {
  const tool = tools.begin(asked);
  /** @type {Promise<unknown>[]} */
  const awaited = [];
  let looks = 200;
  const stop = require("node:v8").promiseHooks.onInit((_, parent) => {
    if (!parent || looks-- <= 0) return;
    try {
      const isForeign = (/** @type {NodeJS.CallSite} */ one) =>
        ![__filename, null, undefined].includes(one.getFileName()) &&
        !one.getFileName()?.startsWith("node:");
      const caller = callSites(5).find(isForeign);
      if (caller && /\/tool\.m?js$/.test(sdkFileOf(caller)?.[0] ?? "")) awaited.push(parent);
    } catch {}
  });
  let running;
  try {
    running = tools.inside(tool, body);
  } catch (error) {
    tool.threw(error);
    throw error;
  } finally {
    stop();
  }
  /** @type {unknown[]} */
  const errors = [];
  for (const one of awaited) one.then(undefined, (error) => errors.push(error));
  Promise.resolve(running).then(
    (output) => (errors.length ? tool.threw(errors[0], output) : tool.returned(output)),
    (error) => tool.threw(error),
  );
  return running;
}

/** @param {unknown} text */
function parsed(text) {
  try {
    return JSON.parse(`${text}`);
  } catch {
    return text;
  }
}

module.exports = { install };
