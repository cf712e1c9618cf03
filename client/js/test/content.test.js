import assert from "node:assert/strict";
import { test } from "node:test";
import { withoutContent } from "../src/no-content-calls.js";
import { event, until } from "./support.js";

const realFetch = globalThis.fetch;
const { devtools } = await import("agents-devtools/client");

test("under Node the hook leaves fetch to `agents-devtools run`", () => {
  devtools();
  assert.equal(globalThis.fetch, realFetch);
});

/**
 * The payload that would be posted. No request is made.
 * @param {import("node:test").TestContext} t @param {object} options @param {any} given
 */
async function posted(t, options, given) {
  const { mock } = t.mock.method(globalThis, "fetch", async () => new Response());
  devtools({ ...options, flushIntervalMs: 0 }).emit(given);
  await until(() => mock.callCount());
  mock.restore();
  return JSON.parse(String(mock.calls[0].arguments[1]?.body)).events[0].event.payload;
}

test("content is sent by default only to loopback", async (t) => {
  const failed = event("message:error", { error: "TypeError: secret" });
  const sends = async (/** @type {object} */ options) =>
    (await posted(t, options, failed)).error !== "TypeError";
  for (const endpoint of ["localhost:1", "http://127.0.0.2/ingest", "http://[::1]:1"]) {
    assert(await sends({ endpoint }), endpoint);
  }
  for (const host of ["a.invalid", "localhost.invalid", "127.0.0.1.invalid"]) {
    assert(!(await sends({ endpoint: `https://${host}` })), host);
  }
  assert(await sends({ endpoint: "https://a.invalid", captureContent: true }));
  assert(!(await sends({ endpoint: "localhost:1", captureContent: "false" })));
});

test("without content an event keeps its ids, codes and numbers, and a snapshot", async (t) => {
  const options = { endpoint: "localhost:2", captureContent: false, captureState: () => 7 };
  const plain = { incidentId: "a:b", attempt: 2, reason: "no_progress_timeout" };
  const content = { partialText: "secret", partialParts: [{ text: "secret" }] };
  const exhausted = event("chat:recovery:exhausted", { ...plain, ...content });
  assert.deepEqual(await posted(t, options, exhausted), plain);
  assert.deepEqual(await posted(t, options, event("state:update")), { snapshot: 7 });
});

/** What is sent of a reply that arrives a character at a time. */
function filtered(/** @type {string} */ contentType, /** @type {string} */ body) {
  let sent = "";
  const report = withoutContent(({ payload }) => {
    for (const [, text] of payload.chunks ?? []) sent += text;
  });
  report({ type: "wire:response", payload: { contentType }, timestamp: 0 });
  for (const text of body) {
    report({ type: "wire:chunks", payload: { chunks: [[0, text]] }, timestamp: 0 });
  }
  report({ type: "wire:end", payload: { size: body.length }, timestamp: 0 });
  return sent;
}

test("frames are filtered however they are cut, and what cannot be parsed is not sent", () => {
  const frame = '{"model":"m","message":{"content":"secret"},"secret":1}';
  const safe = '{"model":"m","message":{"content":"..."}}\n';
  assert.equal(filtered("application/x-ndjson", `${frame}\nsecret\n${frame}`), safe + safe);
  assert.equal(filtered("application/json", `${frame}\n${frame}`), safe + safe);
  const stream = `: secret\r\nevent: secret\r\ndata: ${frame}\r\n\r\ndata: secret\n\ndata: {"model":"sec`;
  assert.equal(filtered("text/event-stream", stream), `data: ${safe}\n`);
  assert.equal(filtered("text/html", "<p>secret</p>"), "");
  assert.equal(filtered("application/json", '{"output":{"name":"secret"}}'), '{"output":{}}\n');
});
