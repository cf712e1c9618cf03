// Which fiber or task the running code is part of. A chat turn is one or the other.
//
// The SDK has no public way to ask, and time does not tell, since an RPC may overlap a turn. So two
// of its inner functions are wrapped. If a release drops them, each call is a run of its own.

import { AsyncLocalStorage } from "node:async_hooks";

/**
 * @typedef {object} Sdk
 * @property {() => any} currentAgent
 * @property {any} prototype That of `Agent`.
 * @property {any} context The storage behind `getCurrentAgent`.
 */

const BEGINS = ["fiber:run:started", "task:attempt:started"];
const ENDS = /^(fiber:run|task):(completed|failed|cancelled|waiting)$/;
const TURN = "__cf_internal_chat_turn";

/** @type {AsyncLocalStorage<string>} The id of the fiber or task. */
const storage = new AsyncLocalStorage();
let followsFibers = false;

/** The open fibers and tasks of one hook. */
export class Work {
  /** @type {Map<string, boolean>} Whether each is a chat turn, by its instance and id. */
  #open = new Map();
  #context;

  /** @param {Sdk} sdk */
  constructor(sdk) {
    this.#context = sdk.context;
    followFibers(sdk.prototype);
  }

  /** @param {any} event */
  see({ type, agent, name, payload }) {
    const begins = BEGINS.includes(type);
    if (!begins && !ENDS.test(type)) return;
    const key = `${agent}/${name}/${payload.fiberId ?? payload.runId}`;
    if (begins) this.#open.set(key, `${payload.fiberName ?? payload.definition}`.startsWith(TURN));
    else this.#open.delete(key);
    if (type === "task:attempt:started") followTask(this.#context, payload.runId);
  }

  /**
   * The fields that put a span beneath the current work. There are none once that has ended.
   * @param {string} instance
   */
  place(instance) {
    const id = storage.getStore();
    const isTurn = this.#open.get(`${instance}/${id}`);
    if (id === undefined || isTurn === undefined) return;
    return { runId: id, parentId: id, conversationId: isTurn ? instance : undefined };
  }
}

/** @param {any} prototype */
function followFibers(prototype) {
  const real = prototype._runFiberInternal;
  if (followsFibers || typeof real !== "function") return;
  followsFibers = true;
  /** @param {string} id @param {unknown[]} rest */
  prototype._runFiberInternal = function (id, ...rest) {
    return storage.run(id, () => real.call(this, id, ...rest));
  };
}

/**
 * After the event of a task's start, the SDK enters the agent's context for its handler before it
 * awaits anything. Only that one entry is wrapped.
 * @param {any} context @param {string} id
 */
function followTask(context, id) {
  if (!context || Object.hasOwn(context, "run")) return;
  const restore = () => delete context.run;
  context.run = (/** @type {unknown[]} */ ...given) => {
    restore();
    return storage.run(id, () => context.run(...given));
  };
  queueMicrotask(restore);
}
