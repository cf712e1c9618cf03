import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { devtools } from "agents-devtools/client";
import { event, listen, until } from "./support.js";

const NEVER_MS = 1e9;

test("a full batch goes at once, and batches are numbered without a gap", async (t) => {
  const { endpoint, requests, events } = await listen(t);
  const hook = devtools({ endpoint, maxBatch: 3, flushIntervalMs: NEVER_MS });
  for (let n = 0; n < 7; n++) hook.emit(event("rpc", n));
  await until(() => events.length === 7);
  assert.deepEqual(
    events.map(({ payload }) => payload),
    [0, 1, 2, 3, 4, 5, 6],
  );
  const { sender } = requests[0].batch;
  assert.deepEqual(
    requests.map(({ batch }) => ({ ...batch, events: batch.events.length })),
    [3, 3, 1].map((size, place) => ({
      v: 1,
      sender,
      first: place * 3,
      isolate: true,
      events: size,
    })),
  );
});

test("batches fit the collector's limits whatever the options", async (t) => {
  const { endpoint, requests, events } = await listen(t);
  const hook = devtools({ endpoint, maxBatch: Infinity, maxQueue: Infinity });
  for (let n = 0; n < 6000; n++) hook.emit(event("rpc"));
  for (let n = 0; n < 3; n++) hook.emit(event("rpc", "한".repeat(900_000)));
  await until(() => events.length === 6003);
  for (const { body, batch } of requests) {
    assert(batch.events.length <= 5000 && Buffer.byteLength(body) < 5 * 2 ** 20);
  }
});

for (const fault of /** @type {const} */ ([500, 401, 302, "hang"])) {
  test(`after ${fault} the same bytes are sent again`, async (t) => {
    const { endpoint, requests, events } = await listen(t, fault);
    const hook = devtools({ endpoint, flushIntervalMs: 0 });
    hook.emit(event("first"));
    await until(() => requests.length);
    hook.emit(event("second"));
    await until(() => events.length === 2);
    assert.equal(requests[1].body, requests[0].body);
    assert.deepEqual(events, [event("first"), event("second")]);
  });
}

test("a full queue keeps the newest and reports the rest", async (t) => {
  const { endpoint, events } = await listen(t);
  const hook = devtools({ endpoint, maxQueue: 2 });
  for (let n = 0; n < 10; n++) hook.emit(event("rpc", n));
  await until(() => events.length);
  assert.deepEqual(
    events.map(({ payload }) => payload),
    [8, 9, { count: 8, reasons: { "queue full": 8 } }],
  );
});

test("the queue is bounded in size too, and every event is accounted for", async (t) => {
  const { endpoint, events } = await listen(t);
  const hook = devtools({ endpoint });
  for (let n = 0; n < 20; n++) hook.emit(event("rpc", "x".repeat(900_000)));
  hook.emit(event("rpc", "\0".repeat(900_000)));
  await until(() => events.length === 5);
  const report = events.find(({ type }) => type === "devtools:dropped");
  assert.deepEqual(report.payload, { count: 17, reasons: { "queue full": 16, "too large": 1 } });
});

test("a refused batch is reported, with the losses that it carried", async (t) => {
  const { endpoint, events } = await listen(t, 413);
  const hook = devtools({ endpoint, maxQueue: 2 });
  for (let n = 0; n < 3; n++) hook.emit(event("rpc"));
  await until(() => events.length);
  const reasons = { "refused with status 413": 2, "queue full": 1 };
  assert.deepEqual(events[0].payload, { count: 3, reasons });
});

/** @param {string} endpoint */
function emitAndEnd(endpoint) {
  const source = `
    import { devtools } from "agents-devtools/client";
    const hook = devtools({ endpoint: "${endpoint}", flushIntervalMs: ${NEVER_MS} });
    hook.emit(${JSON.stringify(event("last"))});
    process.exitCode = 7;`;
  const options = { cwd: import.meta.dirname, timeout: 60_000 };
  const ended = promisify(execFile)("node", ["--input-type=module", "-e", source], options);
  return assert.rejects(ended, { code: 7, stdout: "", stderr: "" });
}

test("a Node process ends without waiting for the timer, and its events arrive", async (t) => {
  const { endpoint, events } = await listen(t);
  await emitAndEnd(endpoint);
  assert.deepEqual(events, [event("last")]);
});

for (const fault of /** @type {const} */ ([503, "hang"])) {
  test(`at exit a collector that answers ${fault} is not tried again`, async (t) => {
    const { endpoint, requests } = await listen(t, fault, fault);
    await emitAndEnd(endpoint);
    assert(requests.length <= 1);
  });
}
