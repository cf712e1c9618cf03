import assert from "node:assert/strict";
import { test } from "node:test";
import { tail } from "agents-devtools/tail";
import { event, listen } from "./support.js";

/** @param {unknown[]} messages */
function item(...messages) {
  const diagnosticsChannelEvents = messages.map((message) => ({ channel: "agents:rpc", message }));
  return { outcome: "ok", eventTimestamp: event("").timestamp, diagnosticsChannelEvents };
}

test("an invocation without events costs no request", async (t) => {
  const { endpoint, requests } = await listen(t);
  await tail([item()], { AGENTS_DEVTOOLS_URL: endpoint });
  assert.deepEqual(requests, []);
});

test("invocations at the same time each end with their events delivered once", async (t) => {
  const { endpoint, events } = await listen(t, 503);
  const invocations = Array.from({ length: 20 }, async (_, n) => {
    await tail([item(event("rpc", n))], { AGENTS_DEVTOOLS_URL: endpoint });
    assert.equal(events.filter(({ payload }) => payload === n).length, 1);
  });
  await Promise.all(invocations);
});

test("a failure is logged without the token, and a later invocation makes up for it", async (t) => {
  const { endpoint, events } = await listen(t, 401, 401, 401);
  const warn = t.mock.method(console, "warn", () => {});
  const env = { AGENTS_DEVTOOLS_URL: endpoint, AGENTS_DEVTOOLS_TOKEN: "open-sesame" };
  await tail([item(event("rpc"))], env);
  await tail([item()], env);
  assert.deepEqual(
    warn.mock.calls.map((call) => call.arguments),
    [["agents-devtools cannot reach its collector: status 401"]],
  );
  assert.deepEqual(events, [event("rpc")]);
});

test("a bad message or item costs only itself, and is counted", async (t) => {
  const { endpoint, events } = await listen(t);
  const items = [item(null, event("rpc")), /** @type {any} */ (null), item(event("rpc:error"))];
  await tail(items, { AGENTS_DEVTOOLS_URL: endpoint });
  assert.deepEqual(events.slice(0, 2), [event("rpc"), event("rpc:error")]);
  assert.deepEqual(events[2].payload.reasons, { unreadable: 1, "unreadable trace item": 1 });
});
