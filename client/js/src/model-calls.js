// Report the model calls that an agent makes by `fetch`, under its instance and its current work.

import { sdk } from "#base";
import { withoutContent } from "./no-content-calls.js";
import { Outbox } from "./outbox.js";
import { Exchange, newId, now } from "./wire/exchange.cjs";
import { watching } from "./wire/fetch.cjs";
import { Work } from "./work.js";

const QUEUE_CHARACTERS = 8_000_000; // each request repeats its whole conversation

/** @type {WeakMap<object, ModelCalls>} By hook, and by agent for a hook that another one wraps. */
const reporters = new WeakMap();
/** @type {Map<string, WireOutbox>} */
const outboxes = new Map();
let isWatching = false;

/** It stops for good once the collector turns out to have no `/wire`. */
class WireOutbox extends Outbox {
  get isUnwanted() {
    return this.fault === "status 404";
  }

  get hasWork() {
    return !this.isUnwanted && super.hasWork;
  }
}

/** Wrap the global `fetch`, once. Throws if the runtime refuses. */
export function watchFetch() {
  if (isWatching || !sdk) return;
  const { currentAgent } = sdk;
  const real = globalThis.fetch;
  const watched = watching(real, (request) => {
    const agent = currentAgent();
    return reporterOf(agent)?.begin(agent, request);
  });
  /** @this {unknown} @param {Parameters<typeof globalThis.fetch>} given */
  function fetch(...given) {
    return Reflect.apply(reporterOf(currentAgent()) ? watched : real, this, given);
  }
  globalThis.fetch = fetch;
  isWatching = true;
}

/** @param {any} agent */
function reporterOf(agent) {
  try {
    const reporter = agent && (reporters.get(agent) ?? reporters.get(agent.observability));
    return reporter?.isWanted ? /** @type {ModelCalls} */ (reporter) : undefined;
  } catch {
    return undefined; // a getter of the agent's must not fail its request
  }
}

export class ModelCalls {
  #sdk;
  #work;
  #outbox;
  #dispatch;
  #hasContent;

  /**
   * @param {import("./work.js").Sdk} sdk
   * @param {object} hook
   * @param {import("./outbox.js").Settings} settings
   * @param {(outbox: Outbox) => () => void} timerFor
   * @param {boolean} hasContent
   */
  constructor(sdk, hook, settings, timerFor, hasContent) {
    const key = JSON.stringify(settings);
    this.#outbox =
      outboxes.get(key) ??
      new WireOutbox({ ...settings, isWire: true, maxCharacters: QUEUE_CHARACTERS });
    outboxes.set(key, this.#outbox);
    this.#sdk = sdk;
    this.#work = new Work(sdk);
    this.#dispatch = timerFor(this.#outbox);
    this.#hasContent = hasContent;
    reporters.set(hook, this);
    watchFetch();
  }

  get isWanted() {
    return !this.#outbox.isUnwanted;
  }

  /** @param {import("../types/client.js").AgentEvent} event One of the SDK's. */
  see(event) {
    this.#work.see(event);
    const agent = this.#sdk.currentAgent();
    if (agent && agent.constructor.name === event.agent && agent.name === event.name) {
      this.#meet(agent);
    }
    if (!this.#outbox.hasWork) return;
    if (event.type === "destroy") this.#outbox.sendAndForget();
    this.#dispatch();
  }

  /** @param {any} agent @param {import("./wire/exchange.cjs").Request} request */
  begin(agent, request) {
    this.#meet(agent);
    const source = { agent: agent.constructor.name, name: agent.name };
    const spanId = newId();
    const span = { spanId, runId: spanId, ...this.#work.place(`${source.agent}/${source.name}`) };
    /** @param {import("./wire/exchange.cjs").Entry} entry */
    const report = (entry) => {
      if (!this.isWanted) return;
      this.#outbox.put({ ...entry, ...source });
      this.#dispatch();
    };
    return new Exchange(request, {
      span,
      report: this.#hasContent ? report : withoutContent(report),
    });
  }

  /**
   * An agent is not told of its eviction. So its next object says that it has started, and the
   * collector then knows that the calls of the last one are over.
   * @param {any} agent
   */
  #meet(agent) {
    if (reporters.has(agent)) return;
    reporters.set(agent, this);
    const source = { agent: agent.constructor.name, name: agent.name };
    if (this.isWanted) {
      this.#outbox.put({ type: "worker:started", ...source, payload: {}, timestamp: now() });
    }
  }
}
