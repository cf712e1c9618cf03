// Find what can abort a request: the signals that lead to its own, and the code that set it up.
//
// An SDK passes its caller's signal on by a listener, whose effect cannot be seen. So this goes by
// what is done together, in one stretch of code with no `await` in it.

const { executionAsyncId } = require("node:async_hooks");
const { promiseHooks } = require("node:v8");
const { before } = require("../observe.cjs");

/**
 * @typedef {object} Stretch
 * @property {number} id
 * @property {AbortSignal[]} heard They have got a listener, for a controller that is still to come.
 * @property {object} [request] The last one that it has made by `node:http`.
 */

/** @type {WeakMap<object, Set<object>>} What leads to each signal or request. */
const sources = new WeakMap();
/** @type {Stretch | undefined} */
let current;

function install() {
  promiseHooks.onBefore(() => {
    current = undefined;
  });
  const { any } = AbortSignal;
  if (any) AbortSignal.any = (signals) => link(any(signals), signals);
  before(AbortSignal.prototype, "addEventListener", ([type], signal) => {
    if (type !== "abort") return;
    const { heard, request } = stretch();
    if (request)
      link(request, [signal]); // node-fetch listens once it has made its request
    else heard.push(signal);
  });
  const { get } = Object.getOwnPropertyDescriptor(AbortController.prototype, "signal") ?? {};
  Object.defineProperty(AbortController.prototype, "signal", {
    get() {
      const signal = get?.call(this);
      const here = stretch();
      return link(signal, [...here.heard.splice(0), ...(sources.has(signal) ? [] : [here])]);
    },
  });
}

function stretch() {
  const id = executionAsyncId();
  if (current?.id !== id) current = { id, heard: [] };
  return current;
}

/** @template {object} T @param {T} target @param {Iterable<object>} from */
function link(target, from) {
  for (const one of from) sources.set(target, (sources.get(target) ?? new Set()).add(one));
  return target;
}

/** @param {object} request One of `node:http`, as it is made. @param {AbortSignal} [signal] */
function noteRequest(request, signal) {
  const here = Object.assign(stretch(), { request });
  link(request, [here, ...here.heard.splice(0), ...(signal ? [signal] : [])]);
}

/** These, and all that leads to them. @param {object[]} targets */
function leadingTo(targets) {
  const all = new Set(targets);
  for (const target of all) for (const source of sources.get(target) ?? []) all.add(source);
  return all;
}

module.exports = { install, leadingTo, noteRequest, stretch };
