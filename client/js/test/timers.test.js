// When requests are made, on a simulated clock. In a Durable Object, a timer or a request that is
// still pending holds off hibernation.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { devtools } from "agents-devtools/client";
import { outboxes } from "../src/outbox.js";
import { event } from "./support.js";

/** @param {import("node:test").TestContext} t */
function simulate(t) {
  const world = {
    now: 1,
    /** @type {Set<{at: number, run: () => void}>} */
    timers: new Set(),
    /** @type {{at: number, first: number, types: string[]}[]} */
    requests: [],
    /** @type {(signal: AbortSignal) => Promise<Response>} */
    answer: refuse,
    /** @param {number} ms */
    async pass(ms) {
      for (const end = world.now + ms; world.now < end; world.now += 50) {
        for (const timer of [...world.timers]) {
          if (timer.at <= world.now && world.timers.delete(timer)) timer.run();
        }
        await setImmediate();
      }
    },
  };
  /** @type {Record<string, (...values: any[]) => unknown>} */
  const globals = {
    setTimeout(run, ms) {
      const timer = { at: world.now + ms, run };
      world.timers.add(timer);
      return timer;
    },
    clearTimeout: (timer) => world.timers.delete(timer),
    fetch(_, { body, signal }) {
      const { first, events } = JSON.parse(body);
      const types = events.map((/** @type {any} */ one) => one.event.type);
      world.requests.push({ at: world.now, first, types });
      return world.answer(signal);
    },
  };
  for (const name in globals) t.mock.method(/** @type {any} */ (globalThis), name, globals[name]);
  t.mock.method(performance, "now", () => world.now);
  t.after(() => outboxes.clear());
  return world;
}

const accept = async () => new Response(null, { status: 204 });
const refuse = () => Promise.reject(new TypeError("fetch failed"));
/** @param {AbortSignal} signal @returns {Promise<Response>} */
const hang = (signal) => new Promise((_, reject) => signal.addEventListener("abort", reject));

test("no timer is set before an event, or left after its delivery", async (t) => {
  const world = simulate(t);
  world.answer = accept;
  const hook = devtools();
  assert.equal(world.timers.size, 0);
  hook.emit(event("rpc"));
  await world.pass(300);
  assert.deepEqual([world.requests.length, world.timers.size], [1, 0]);
});

for (const answer of [refuse, hang]) {
  test(`with a collector that does ${answer.name}, nothing is pending after 9 s`, async (t) => {
    const world = simulate(t);
    world.answer = answer;
    devtools({ maxFailures: Infinity }).emit(event("rpc"));
    await world.pass(9000);
    assert(world.requests.length > 1);
    assert.equal(world.timers.size, 0);
  });
}

test("after maxFailures it rests, and a new event brings the old ones along", async (t) => {
  const world = simulate(t);
  const hook = devtools({ maxFailures: 2 });
  hook.emit(event("old"));
  await world.pass(20_000);
  assert.equal(world.requests.length, 2);
  hook.emit(event("later"));
  await world.pass(20_000);
  assert.equal(world.requests.length, 3);
  world.answer = accept;
  hook.emit(event("new"));
  await world.pass(300);
  const delivered = world.requests.slice(3).flatMap(({ types }) => types);
  assert.deepEqual(delivered, ["old", "later", "new"]);
});

test("a busy agent backs off, and does not keep an idle one's timer going", async (t) => {
  const world = simulate(t);
  const [idle, busy] = [devtools({ maxFailures: Infinity }), devtools()];
  idle.emit(event("idle"));
  for (let step = 0; step < 200; step++) {
    busy.emit(event("busy"));
    await world.pass(100);
    if (world.now > 9000) assert(world.timers.size <= 1);
  }
  assert(world.requests.length < 15);
});

test("Retry-After is honoured", async (t) => {
  const world = simulate(t);
  world.answer = async () => new Response(null, { status: 429, headers: { "retry-after": "20" } });
  const hook = devtools();
  for (let second = 0; second < 25; second++) {
    hook.emit(event("rpc"));
    await world.pass(1000);
  }
  const [first, second, ...more] = world.requests;
  assert(second.at - first.at >= 20_000);
  assert.deepEqual(more, []);
});

test("a collector that refuses everything is not asked for ever", async (t) => {
  const world = simulate(t);
  world.answer = async () => new Response(null, { status: 400 });
  devtools().emit(event("rpc"));
  await world.pass(9000);
  assert.deepEqual(
    world.requests.map(({ types }) => types),
    [["rpc"], ["devtools:dropped"]],
  );
});

test("destroy is sent before any timer runs", (t) => {
  const world = simulate(t);
  const hook = devtools();
  hook.emit(event("rpc"));
  hook.emit(event("destroy"));
  assert.deepEqual(world.requests[0].types, ["rpc", "destroy"]);
});

test("destroy does not wait for a request that is under way, and shares its numbers", async (t) => {
  const world = simulate(t);
  world.answer = () => new Promise((resolve) => setTimeout(resolve, 200)).then(accept);
  const hook = devtools({ flushIntervalMs: 0 });
  hook.emit(event("rpc"));
  await world.pass(50);
  hook.emit(event("destroy"));
  await world.pass(1000);
  hook.emit(event("connect"));
  await world.pass(300);
  assert.deepEqual(
    world.requests.map(({ first, types }) => [first, ...types]),
    [
      [0, "rpc"],
      [0, "rpc", "destroy"],
      [0, "rpc", "destroy"],
      [2, "connect"],
    ],
  );
});

test("what an aborted agent left behind goes with another agent's event", async (t) => {
  const world = simulate(t);
  world.answer = () => new Promise(() => {});
  devtools().emit(event("rpc"));
  await world.pass(300);
  world.timers.clear();
  world.answer = accept;
  devtools().emit(event("connect"));
  await world.pass(5000);
  const delivered = world.requests.slice(1).flatMap(({ types }) => types);
  assert.deepEqual(delivered, ["rpc", "connect"]);
});

test("a hook that agents share survives the loss of its timer", async (t) => {
  const world = simulate(t);
  world.answer = accept;
  const hook = devtools();
  hook.emit(event("first"));
  world.timers.clear();
  await world.pass(2000);
  hook.emit(event("second"));
  await world.pass(300);
  assert.deepEqual(world.requests[0].types, ["first", "second"]);
});
