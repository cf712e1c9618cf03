// When a hook sends. Each has a timer of its own, which runs only for a short while after its own
// latest event, so that no agent is kept awake by a dead collector or by a busy neighbour.

import { outboxes, REPLY_MS } from "./outbox.js";

const PATIENCE_MS = 5_000; // a pending timer or request puts off a Durable Object's hibernation
const RECHECK_MS = 100;
const OVERDUE_MS = 1_000;
const EXIT_MS = 2_000;

let watchesExit = false;
let exitDeadline = 0;

/**
 * @param {import("./outbox.js").Outbox} outbox
 * @param {number} flushIntervalMs
 * @param {number} maxFailures
 * @returns {() => void} To call after each event.
 */
export function flushTimer(outbox, flushIntervalMs, maxFailures) {
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  // A time and not a flag: if agents share a hook, its timer may have died with one of them.
  let busyUntil = 0;
  let isLingering = false;
  let deadline = 0;
  let triesLeft = maxFailures;

  /** @param {number} delayMs */
  function deliverIn(delayMs) {
    clearTimeout(timer);
    timer = setTimeout(deliver, delayMs);
    timer.unref?.();
    busyUntil = performance.now() + delayMs + OVERDUE_MS;
  }

  async function deliver() {
    isLingering = false;
    try {
      do {
        if (!outbox.hasWork || performance.now() < outbox.notBefore) break;
        busyUntil = performance.now() + REPLY_MS + OVERDUE_MS;
        triesLeft--;
        if (await outbox.send()) triesLeft = maxFailures;
      } while (performance.now() < deadline);
      busyUntil = 0;
      const isInTime = Math.max(performance.now(), outbox.notBefore) < deadline;
      if (outbox.hasWork && triesLeft > 0 && isInTime) deliverIn(RECHECK_MS);
    } catch {
      // The runtime refused a timer. The next event tries again.
    }
  }

  if (!watchesExit) globalThis.process?.on?.("beforeExit", deliverAtExit);
  watchesExit = true;

  return () => {
    const now = performance.now();
    deadline = now + flushIntervalMs + PATIENCE_MS;
    triesLeft = Math.max(triesLeft, 1);
    if (now >= busyUntil || (isLingering && outbox.hasFullBatch)) {
      isLingering = !outbox.hasFullBatch;
      deliverIn(isLingering ? flushIntervalMs : 0);
    }
  };
}

/** Our timers do not hold a Node process, so what they would have sent gets one brief chance. */
function deliverAtExit() {
  for (const outbox of outboxes.values()) {
    if (!outbox.hasWork || outbox.fault) continue;
    exitDeadline ||= performance.now() + EXIT_MS;
    const leftMs = exitDeadline - performance.now();
    // Node calls again once the request is done.
    if (leftMs > 0) outbox.send(leftMs);
  }
}
