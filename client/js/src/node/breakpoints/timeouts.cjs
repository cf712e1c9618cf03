// Keep a pause from tripping the timeouts of its own request.
//
// An SDK times out by aborting a signal from a timer. If a pause has fallen into that timer's time,
// the abort is dropped and the timer starts again, so the SDK can still clear it.

const { AsyncResource, executionAsyncId, executionAsyncResource } = require("node:async_hooks");
const { setTimeout } = require("node:timers"); // a test runner may fake the global one
const { promiseHooks } = require("node:v8");
const { before } = require("../observe.cjs");

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const TIMED_OUT = "The operation was aborted due to timeout"; // as Node says it

/**
 * @typedef {object} Pause
 * @property {number} began As an async id, since a timer has one and they only grow.
 * @property {number} ended
 */

/** @type {WeakMap<AbortSignal, Pause[]>} */
const pauses = new WeakMap();
/** @type {WeakMap<AbortSignal, Set<AbortSignal>>} The signals whose abort is passed on to each. */
const sources = new WeakMap();
/** @type {WeakMap<object, number>} When each timer last started again. */
const restarted = new WeakMap();
/** @type {AbortSignal[]} */
let heard = [];
let heardIn = 0;

const moment = () => new AsyncResource("agents-devtools").asyncId();

function install() {
  const { prototype } = AbortController;
  const { abort } = prototype;
  prototype.abort = function (...given) {
    if (!restartsTimer(this)) Reflect.apply(abort, this, given);
  };

  // Node's own would abort past any controller.
  const { timeout } = AbortSignal;
  AbortSignal.timeout = (ms) => {
    if (!(Number.isInteger(ms) && ms >= 0 && ms <= LONGEST_TIMER_MS)) return timeout(ms);
    const controller = new AbortController();
    setTimeout(() => controller.abort(new DOMException(TIMED_OUT, "TimeoutError")), ms).unref();
    return Reflect.apply(ownSignal, controller, []);
  };

  const { any } = AbortSignal;
  if (any) AbortSignal.any = (signals) => derived(any(signals), signals);

  // An SDK passes its caller's signal on by a listener, whose effect cannot be seen. But the next
  // controller that it uses, before any `await`, is the one that the listener aborts.
  const ownSignal = /** @type {() => AbortSignal} */ (
    Object.getOwnPropertyDescriptor(prototype, "signal")?.get
  );
  Object.defineProperty(prototype, "signal", {
    get() {
      return derived(Reflect.apply(ownSignal, this, []), takeHeard());
    },
  });
  before(AbortSignal.prototype, "addEventListener", ([type], signal) => {
    if (type !== "abort") return;
    heard = [...takeHeard(), signal];
    heardIn = executionAsyncId();
  });
  promiseHooks.onBefore(takeHeard);
}

/** The signals that the code which is running now has just begun to listen to. */
function takeHeard() {
  const signals = heard.splice(0);
  return heardIn === executionAsyncId() ? signals : [];
}

/** @param {AbortSignal} signal @param {Iterable<AbortSignal>} from */
function derived(signal, from) {
  for (const one of from) sources.set(signal, (sources.get(signal) ?? new Set()).add(one));
  return signal;
}

/** @param {AbortController} controller */
function restartsTimer(controller) {
  try {
    const timer = /** @type {any} */ (executionAsyncResource());
    if (typeof timer.refresh !== "function" || timer._repeat) return false;
    // A timer that was set during the pause is no timeout. It may tell Escape from an arrow key.
    const [set, since] = [executionAsyncId(), restarted.get(timer) ?? 0];
    const known = pauses.get(controller.signal);
    if (!known?.some(({ began, ended }) => set < began && since < ended)) return false;
    restarted.set(timer.refresh().unref(), moment());
    return true;
  } catch {
    return false;
  }
}

/**
 * Begin a pause for these signals, and for all that lead to them.
 * @param {AbortSignal[]} signals
 * @returns {() => void} It ends the pause.
 */
function suspend(signals) {
  const pause = { began: moment(), ended: Number.POSITIVE_INFINITY };
  const all = new Set(signals);
  for (const signal of all) {
    pauses.set(signal, [...(pauses.get(signal) ?? []), pause]);
    for (const source of sources.get(signal) ?? []) all.add(source);
  }
  return () => {
    pause.ended = moment();
  };
}

module.exports = { install, suspend, takeHeard };
