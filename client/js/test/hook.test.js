import assert from "node:assert/strict";
import { subscribe } from "node:diagnostics_channel";
import { test } from "node:test";
import { devtools } from "agents-devtools/client";
import { event, listen, until } from "./support.js";

test("by default an event is also published on the SDK's channel", () => {
  /** @type {unknown[]} */
  const heard = [];
  subscribe("agents:schedule", (message) => heard.push(message));
  const queued = event("queue:create");
  devtools({ enabled: false }).emit(queued);
  devtools({ enabled: false, base: null }).emit(event("queue:error"));
  assert.equal(heard.length, 1);
  assert.equal(heard[0], queued);
});

test("base gets the very event, and only the collector gets the snapshot", async (t) => {
  const { endpoint, events } = await listen(t);
  const base = { emit: t.mock.fn() };
  const hook = devtools({ endpoint, base, captureState: () => ({ basket: [1] }) });
  const update = Object.freeze(event("state:update", Object.freeze({})));
  hook.emit(update);
  hook.emit(event("rpc"));
  await until(() => events.length === 2);
  assert.equal(base.emit.mock.calls[0].arguments[0], update);
  assert.deepEqual(events, [
    event("state:update", { snapshot: { basket: "[array(1)]" } }),
    event("rpc"),
  ]);
});

test("an event is sent as it was when emitted", async (t) => {
  const { endpoint, events } = await listen(t);
  const payload = { step: 1 };
  devtools({ endpoint }).emit(event("rpc", payload));
  payload.step = 2;
  await until(() => events.length);
  assert.deepEqual(events[0].payload, { step: 1 });
});

test("a base or captureState that throws costs no event", async (t) => {
  const { endpoint, events } = await listen(t);
  const fail = () => assert.fail();
  devtools({ endpoint, base: { emit: fail }, captureState: fail }).emit(event("state:update"));
  await until(() => events.length);
  assert.deepEqual(events[0].payload, { snapshot: "<unreadable>" });
});

test("what is no event is counted", async (t) => {
  const { endpoint, events } = await listen(t);
  const hook = devtools({ endpoint });
  for (const junk of [undefined, null, 7, {}]) hook.emit(/** @type {any} */ (junk));
  await until(() => events.length);
  assert.deepEqual(events[0].payload, { count: 4, reasons: { unreadable: 4 } });
});

test("a captureState that emits does not recurse", async (t) => {
  const { endpoint, events } = await listen(t);
  const hook = devtools({ endpoint, captureState: () => hook.emit(event("state:update")) });
  hook.emit(event("state:update"));
  await until(() => events.length);
  assert.deepEqual([events.length, events[1].payload.count], [2, 1]);
});

test("an endpoint that is no URL warns once, and base still works", (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const base = { emit: t.mock.fn() };
  devtools({ endpoint: "http://", base }).emit(event("rpc"));
  assert.deepEqual([warn.mock.callCount(), base.emit.mock.callCount()], [1, 1]);
});

test("numbers that make no sense give way to the defaults", async (t) => {
  const { endpoint, events } = await listen(t);
  const options = { maxBatch: 0, maxQueue: -1, maxFailures: Number.NaN, flushIntervalMs: -5 };
  devtools({ endpoint, ...options }).emit(event("rpc"));
  await until(() => events.length);
  assert.deepEqual(events, [event("rpc")]);
});

test("the endpoint may be written in several ways", async (t) => {
  const { endpoint, requests } = await listen(t);
  const forms = [`${endpoint}/`, `${endpoint}/ingest`, endpoint.slice(7), `${endpoint}/a?token=b`];
  for (const form of forms) devtools({ endpoint: form }).emit(event("rpc"));
  await until(() => requests.length === forms.length);
  const paths = requests.map(({ path }) => path).sort();
  assert.deepEqual(paths, ["/a/ingest?token=b", "/ingest", "/ingest", "/ingest"]);
});

test("the environment gives the endpoint, the token and the switch", async (t) => {
  const { endpoint, requests, events } = await listen(t);
  const { env } = process;
  t.after(() => {
    process.env = env;
  });
  process.env = { AGENTS_DEVTOOLS_URL: endpoint, AGENTS_DEVTOOLS_TOKEN: "t", AGENTS_DEVTOOLS: "0" };
  devtools().emit(event("off"));
  process.env.AGENTS_DEVTOOLS = "False";
  devtools().emit(event("off"));
  devtools({ enabled: true }).emit(event("on"));
  await until(() => events.length);
  assert.deepEqual([events, requests[0].authorization], [[event("on")], "Bearer t"]);
});
