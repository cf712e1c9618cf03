import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";

/** @typedef {import("node:test").TestContext} TestContext */

/** @param {string} type @param {unknown} [payload] */
export function event(type, payload = {}) {
  return { type, agent: "Shop", name: "east", payload, timestamp: 1_798_000_000_000 };
}

/** @param {() => unknown} condition */
export async function until(condition) {
  const deadline = Date.now() + 60_000;
  while (!condition()) {
    assert(Date.now() < deadline, "the condition never came true");
    await pause(5);
  }
}

/**
 * An HTTP server that answers with each of `statuses` in turn, and then with 204.
 * @param {TestContext} t
 * @param {(number | "hang")[]} statuses
 */
export async function listen(t, ...statuses) {
  /** @type {{path?: string, authorization?: string, body: string, batch: any}[]} */
  const requests = [];
  /** @type {any[]} */
  const events = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const batch = JSON.parse(body || "null");
    const status = statuses.shift() ?? 204;
    requests.push({ path: request.url, authorization: request.headers.authorization, body, batch });
    if (status === 204) events.push(...batch.events.map((/** @type {any} */ one) => one.event));
    if (status !== "hang") response.writeHead(status, { location: "/login" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { endpoint: `http://127.0.0.1:${port}`, requests, events };
}
