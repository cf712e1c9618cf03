// The handler of a Tail Worker: `export default { tail }`.

import { outboxFor } from "./outbox.js";
import { entriesOf } from "./trace-items.js";

const PATIENCE_MS = 10_000;
const RECHECK_MS = 50;
const TRIES = 3;

/** @type {typeof import("../types/tail.js").tail} */
export async function tail(items, env) {
  try {
    const outbox = outboxFor({
      endpoint: env?.AGENTS_DEVTOOLS_URL,
      token: env?.AGENTS_DEVTOOLS_TOKEN,
      maxBatch: 1_000,
      maxQueue: 10_000,
    });
    for (const item of items) queue(item, outbox);
    await deliver(outbox);
    // This is the Tail Worker's own log, and the only place where a wrong URL or token can show.
    if (outbox.fault) console.warn(`agents-devtools cannot reach its collector: ${outbox.fault}`);
  } catch (error) {
    console.warn(`agents-devtools is off: ${error}`);
  }
}

/**
 * @param {import("../types/tail.js").TraceItem} item
 * @param {import("./outbox.js").Outbox} outbox
 */
function queue(item, outbox) {
  try {
    for (const { event, channel } of entriesOf(item)) {
      try {
        outbox.put(event, channel);
      } catch {
        outbox.countLoss("unreadable");
      }
    }
  } catch {
    outbox.countLoss("unreadable trace item");
  }
}

/**
 * What is not delivered in time stays in the outbox, for a later invocation in this isolate.
 * @param {import("./outbox.js").Outbox} outbox
 */
async function deliver(outbox) {
  const deadline = performance.now() + PATIENCE_MS;
  let failures = 0;
  while (outbox.hasWork && failures < TRIES) {
    const now = performance.now();
    if (Math.max(now, outbox.notBefore) >= deadline) return;
    if (now < outbox.notBefore) await new Promise((resolve) => setTimeout(resolve, RECHECK_MS));
    else if (!(await outbox.send())) failures++;
  }
}
