// Know, in any async function, which model call came before it and which tool or request it is in.
//
// AsyncLocalStorage passes a value only down to what a function starts. A call begins deep inside
// an SDK, and must also pass back up to the loop that awaited it. So each promise is stamped with
// its context. The microtasks that run together after a reply were caused by that reply, and those
// of them that waited since before the call take it as their latest.

/**
 * @typedef {import("./calls.cjs").Call} Call
 * @typedef {object} Scope
 * @property {import("./tools.cjs").Tool} [tool]
 * @property {{last?: Call}} [request] One that a server is answering.
 * @typedef {object} Origin One call of a framework's function, which may make many model calls.
 * @property {import("./stacks.cjs").Frame[]} frames
 * @property {Call} [last]
 * @property {(name: string, via: string) => boolean} [serves] Whether its hook can answer for a tool.
 * @typedef {{call?: Call, scope?: Scope, origin?: Origin, isInFetch?: boolean}} Context
 */

// Taken now, before a test runner fakes them.
const { queueMicrotask, setImmediate } = globalThis;
const { nextTick } = process;

/** @type {Context | undefined} */
let current;
/** @type {Context | undefined} The context that the running microtask was stamped with. */
let own;
/** @type {Call | undefined} What caused the microtasks that are running now. */
let cause;
/** @type {Context | undefined} For a promise that was awaited before the hooks were on. */
let unstamped;
/** @type {Call | undefined} The cause, until the event loop has come round. */
let recent;
/** @type {(() => void)[]} */
const afterwards = [];
let isOn = false;
let isInBurst = false;
let isMixed = false; // two conversations are running, so neither is known to be the cause
let isFresh = false; // the cause has no known past, so it may be the next call of any loop

class Any {
  /** @param {object} object */
  constructor(object) {
    // biome-ignore lint/correctness/noConstructorReturn: so that the subclass adds its field to it
    return object;
  }
}

/** A private field is faster than a WeakMap, and `console.log` does not show it. */
class Stamp extends Any {
  #context = current;

  /** @param {object} promise */
  static of(promise) {
    return #context in promise ? promise.#context : undefined;
  }
}

function start() {
  if (isOn) return;
  isOn = true;
  require("node:v8").promiseHooks.createHook({
    init(promise) {
      if (current) new Stamp(promise);
    },
    before(promise) {
      current = own = Stamp.of(promise);
      if (current?.call !== cause && !isMixed) reconcile();
    },
    after() {
      current = unstamped;
      own = undefined;
    },
  });
  // OpenAI's `stream` and `runTools` put their request off by a timer with no delay.
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply(real, self, given) {
      const [context, callback] = [current, given[0]];
      if (context && given[1] === 0 && typeof callback === "function") {
        /** @this {unknown} @param {unknown[]} values */
        given[0] = function (...values) {
          enter(context);
          return Reflect.apply(callback, this, values);
        };
      }
      return Reflect.apply(real, self, given);
    },
  });
}

function reconcile() {
  const call = current?.call;
  if (!cause || (current && current.scope !== cause.scope)) {
    if (call) causedBy(call);
  } else if (!current) {
    current = unstamped;
  } else if (!call || isFresh || follows(cause, call)) {
    current = { ...current, call: cause };
  } else {
    causedBy(follows(call, cause) ? call : undefined);
  }
}

/** @param {Call} later @param {Call} earlier */
function follows(later, earlier) {
  /** @type {Call | undefined} */
  let call = later;
  while (call && call.depth > earlier.depth) call = call.previous;
  return call === earlier;
}

/** @param {Call | undefined} call */
function causedBy(call) {
  isMixed = !call;
  isFresh = false;
  cause = recent = call;
  unstamped = call && !call.scope?.tool ? { call, scope: call.scope } : undefined;
  beginBurst();
}

function beginBurst() {
  if (isInBurst) return;
  isInBurst = true;
  // A tick that a microtask asks for runs after the last of them.
  queueMicrotask(endBurstSoon);
}

function endBurstSoon() {
  nextTick(endBurst);
}

function endBurst() {
  cause = current = unstamped = undefined;
  isInBurst = isMixed = isFresh = false;
  while (afterwards.length) afterwards.pop()?.();
  if (recent) setImmediate(forget);
}

function forget() {
  if (!isInBurst) recent = undefined;
}

/** The caller of `call` is about to go on. @param {Call} call */
function resume(call) {
  const isOther = cause && cause !== call && cause.scope === call.scope && !follows(call, cause);
  if (isMixed || (isOther && cause?.isAnswering)) return causedBy(undefined);
  causedBy(call);
  isFresh = !call.previous;
  current = { call, scope: call.scope, origin: current?.origin };
}

/**
 * Run `work` with a part of the context replaced.
 * @template T @param {Context} changes @param {() => T} work
 */
function within(changes, work) {
  start();
  const outer = current;
  current = { ...outer, ...changes };
  try {
    return work();
  } finally {
    current = outer;
  }
}

/** Use this context for the rest of the callback. @param {Context} context */
function enter(context) {
  start();
  current = context;
  beginBurst();
}

module.exports = {
  /** @param {() => void} work */
  afterBurst: (work) => afterwards.push(work),
  context: () => current ?? {},
  /** The call whose conversation has just been running, if that is known. */
  recent: () => current?.call ?? recent,
  /** Whether what runs now has waited for this call since before it began. @param {Call} call */
  isCallerOf: (call) => current?.call === call && own?.call !== call && !own?.isInFetch,
  enter,
  resume,
  start,
  within,
};
