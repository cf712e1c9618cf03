// Keep a pause from tripping the timeouts of its own request.
//
// An SDK times out by aborting a signal from a timer. If a pause has fallen into that timer's time,
// the abort is dropped and the timer starts again, so the SDK can still clear it.

const { AsyncResource, executionAsyncId, executionAsyncResource } = require("node:async_hooks");
const timers = require("node:timers"); // a test runner may fake the global ones
const { callSites } = require("../stacks.cjs");
const links = require("./links.cjs");

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const TIMED_OUT = "The operation was aborted due to timeout"; // as Node says it
// The timers of these packages fail a call by themselves, so their whole callback has to wait.
const FAILS_BY_ITSELF = /node_modules[\\/](axios|follow-redirects|@openai[\\/]agents-core)[\\/]/;

/** @type {WeakMap<object, {began: number, ended: number}[]>} By signal, or by stretch of code. */
const pauses = new WeakMap();
/** @type {WeakMap<object, number>} When each timer last started again. */
const restarted = new WeakMap();

/** Time is told in async ids, since each timer has one and they only grow. */
const moment = () => new AsyncResource("agents-devtools").asyncId();

function install() {
  links.install();
  const { abort } = AbortController.prototype;
  AbortController.prototype.abort = function (...given) {
    if (!restartsTimer(this?.signal)) Reflect.apply(abort, this, given);
  };

  // Node's own would abort past any controller.
  const { timeout } = AbortSignal;
  AbortSignal.timeout = (ms) => {
    if (!(Number.isInteger(ms) && ms >= 0 && ms <= LONGEST_TIMER_MS)) return timeout(ms);
    const controller = new AbortController();
    const timeOut = () => controller.abort(new DOMException(TIMED_OUT, "TimeoutError"));
    timers.setTimeout(timeOut, ms).unref();
    return controller.signal;
  };

  globalThis.setTimeout = new Proxy(setTimeout, {
    apply(real, self, given) {
      const [callback, ms] = given;
      if (ms > 0 && typeof callback === "function" && FAILS_BY_ITSELF.test(caller())) {
        const stretch = links.stretch();
        given[0] = (/** @type {any[]} */ ...values) =>
          restartsTimer(stretch) || callback(...values);
      }
      return Reflect.apply(real, self, given);
    },
  });
}

/** The file that has called `setTimeout`, which lineage.cjs wraps too. */
function caller() {
  try {
    const files = callSites(6).map((site) => site.getFileName() ?? "");
    return files.find((file) => !/[\\/](lineage|stacks|timeouts)\.cjs$/.test(file)) ?? "";
  } catch {
    return "";
  }
}

/** Restart the timer that is firing now, if `target` was paused in its time. @param {object} target */
function restartsTimer(target) {
  const timer = /** @type {any} */ (executionAsyncResource());
  if (!pauses.has(target) || typeof timer.refresh !== "function" || timer._repeat) return false;
  // A timer that was set during the pause is no timeout. It may tell Escape from an arrow key.
  const [set, since] = [executionAsyncId(), restarted.get(timer) ?? 0];
  if (!pauses.get(target)?.some(({ began, ended }) => set < began && since < ended)) return false;
  restarted.set(timer.refresh().unref(), moment());
  return true;
}

/**
 * Begin a pause for these signals and requests.
 * @param {object[]} timed
 * @returns {() => void} It ends the pause.
 */
function suspend(timed) {
  const pause = { began: moment(), ended: Number.POSITIVE_INFINITY };
  for (const one of links.leadingTo(timed)) pauses.set(one, [...(pauses.get(one) ?? []), pause]);
  return () => {
    pause.ended = moment();
  };
}

module.exports = { install, suspend };
