// Watch the function tools of the OpenAI Agents SDK, from its event `agent_tool_start`. Its traces
// would not do, since many programs switch them off.

const { pathToFileURL } = require("node:url");
const lineage = require("./lineage.cjs");
const { before } = require("./observe.cjs");
const relay = require("./relay.cjs");
const { callSites, isOwnCodeRunning, ownFrames } = require("./stacks.cjs");
const tools = require("./tools.cjs");

const VIA = "openai-agents";
// The SDK sets this as it loads, and the stack then shows where it is installed.
const PROVIDER = Symbol.for("openai.agents.core.traceProvider");
const OF_THE_SDK = /^(.*[\\/]@openai[\\/]agents-core[\\/]dist[\\/]).*(\.m?js)$/;

/** @type {WeakSet<object>} */
const wrapped = new WeakSet();

function install() {
  /** @type {unknown} */
  let provider;
  Object.defineProperty(globalThis, PROVIDER, {
    configurable: true,
    get() {
      try {
        if (provider && !lineage.context().origin) noteOrigin();
      } catch {}
      return provider;
    },
    set(value) {
      provider = value;
      try {
        const [, folder, ending] = callSites(3).map(sdkFileOf).find(Boolean) ?? [];
        const hooked = folder && load(`${folder}run${ending}`).then(hook, () => false);
        if (hooked) relay.hooks.set(VIA, hooked);
      } catch {}
    },
  });
}

/** A run asks for the provider as it begins. If it streams, the user's line is soon out of sight. */
function noteOrigin() {
  const sites = callSites();
  const isRun = (/** @type {NodeJS.CallSite} */ one) =>
    one.getFunctionName() === "run" && sdkFileOf(one);
  // Or the user's own code would go on in this context.
  if (!isOwnCodeRunning(sites) && sites.some(isRun)) {
    lineage.enter({ ...lineage.context(), origin: { frames: ownFrames(sites) } });
  }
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
  if (!Runner?.prototype.emit) return false;
  return before(Runner.prototype, "emit", ([event, , , tool]) => {
    if (event === "agent_tool_start") watch(tool);
  });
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
    const asked = { name, callId, input: parsed(text), asker: origin?.last ?? call, via: VIA };
    const body = () => Reflect.apply(invoke, this, given);
    if (callId === undefined) return body(); // the program calls it, and not the SDK
    return tools.whenAllowed(asked, (served, held) => {
      if (held)
        return runHeld(asked, held, details.signal, (edited) =>
          Reflect.apply(invoke, this, given.with(1, edited ?? text)),
        );
      if (!served) {
        const tool = tools.begin(asked);
        return run(tool, body, (outcome) => tool.end(outcome));
      }
      tools.begin(asked, true).end(served);
      return tools.answer(served);
    });
  }
  wrapped.add(watched);
  Reflect.set(definition, "invoke", watched); // a frozen tool stays inferred
}

/**
 * The SDK turns a tool's exception into a text that does not even name it. So the exception is
 * taken from the promises that the SDK itself awaits inside `invoke`.
 * @param {import("./tools.cjs").Tool} tool
 * @param {() => any} body
 * @param {(outcome: import("./tools.cjs").Outcome) => void} end
 */
function run(tool, body, end) {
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
    end({ error });
    throw error;
  } finally {
    stop();
  }
  /** @type {unknown[]} */
  const errors = [];
  for (const one of awaited) one.then(undefined, (error) => errors.push(error));
  Promise.resolve(running).then(
    (value) => end(errors.length ? { value, error: errors[0] } : { value }),
    (error) => end({ error }),
  );
  return running;
}

/**
 * @param {import("./tools.cjs").Asked} asked
 * @param {import("./tools.cjs").Held} held
 * @param {AbortSignal | undefined} signal
 * @param {(edited?: string) => any} invoke
 */
async function runHeld(asked, held, signal, invoke) {
  const tool = tools.begin(asked);
  const outcome = await held(tool, {
    signal,
    run(edits) {
      const edited = edits && JSON.stringify({ ...Object(asked.input), ...edits });
      return new Promise((end) => run(tool, () => invoke(edited), end));
    },
    // Thrown from here, it would end the run. The tool's own `errorFunction` is out of reach.
    caught: (error) => ({ value: `An error occurred while running the tool. ${error}`, error }),
  });
  tool.end(outcome);
  return tools.answer(outcome);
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
