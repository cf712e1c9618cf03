// The thread that sends a Node process's entries to the collector. `delivery.cjs` starts it.

import { createRequire } from "node:module";
import { parentPort, workerData } from "node:worker_threads";
import { Outbox } from "../outbox.js";
import { newId, now } from "../wire/exchange.cjs";

const require = createRequire(import.meta.url); // importing `node:http` would load all of `fetch`

const LINGER_MS = 10;
const TICK_MS = 1_000;
const PING_MS = 150;
const REPLY_MS = 60_000; // a long history takes the collector a while

const { endpoint, token, launch, progress, agent } = workerData;
const outbox = new Outbox({
  endpoint,
  token,
  isWire: true,
  maxBatch: 1_000,
  maxQueue: 200_000,
  maxCharacters: 128 * 2 ** 20,
  process: {
    sender: launch + newId(),
    hello: { agent, pid: process.pid, hooked: ["fetch"] },
    post,
  },
});

/** @type {import("node:http").Agent | undefined} */
let connection;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
let isSending = false;
let isExiting = false;

parentPort?.on("message", (entry) => {
  if (entry !== "flush") return put(entry);
  isExiting = true;
  outbox.notBefore = 0;
  signal();
  ping();
  deliver();
});

// The collector learns from a tick that the process is alive, and has had nothing else to say.
setInterval(() => {
  if (!outbox.hasWork) put({ type: "wire:tick", payload: {}, timestamp: now() });
}, TICK_MS);

/** @param {object} entry */
function put(entry) {
  try {
    outbox.put({ ...entry, agent, name: "main" });
  } catch {
    outbox.countLoss("unreadable");
  }
  timer ??= setTimeout(deliver, LINGER_MS);
}

async function deliver() {
  clearTimeout(timer);
  timer = undefined;
  if (isSending) return;
  isSending = true;
  while (outbox.hasWork && performance.now() >= outbox.notBefore) {
    if ((await outbox.send(REPLY_MS)) && isExiting) signal();
  }
  isSending = false;
  if (isExiting) signal(-1);
  else if (outbox.hasWork) timer ??= setTimeout(deliver, outbox.notBefore - performance.now());
}

/** Tell the exiting thread to go on waiting, or with -1 to stop. */
function signal(value = progress[0] + 1) {
  if (progress[0] >= 0) Atomics.store(progress, 0, value);
  Atomics.notify(progress, 0);
}

/** A collector that is busy with a batch still answers a datagram. See its `web/pings.py`. */
function ping() {
  const { hostname, port } = new URL(endpoint);
  const family = hostname.startsWith("[") ? "udp6" : "udp4";
  /** @type {import("node:dgram").Socket | undefined} */
  let socket;
  setInterval(() => {
    socket ??= /** @type {import("node:dgram").Socket} */ (
      require("node:dgram")
        .createSocket(family, () => signal())
        .on("error", () => {})
    );
    socket.send("agents-devtools?", Number(port) || 80, hostname.replace(/^\[|\]$/g, ""));
  }, PING_MS);
}

/**
 * As `fetch`, but on one connection that stays open, so that the collector sees the process die.
 * @param {string} url @param {any} init
 * @returns {Promise<import("../outbox.js").Answer>}
 */
function post(url, { method, headers, body, signal }) {
  /** @type {typeof import("node:http")} */
  const { Agent, request } = require(url.startsWith("https:") ? "node:https" : "node:http");
  connection ??= new Agent({ keepAlive: true, maxSockets: 1 });
  return new Promise((resolve, reject) => {
    const asked = request(url, { method, headers, signal, agent: connection }, (response) => {
      const status = response.statusCode ?? 0;
      const get = (/** @type {string} */ name) => `${response.headers[name] ?? ""}`;
      response.on("error", reject).resume();
      response.on("end", () => resolve({ ok: status < 300, status, headers: { get } }));
    });
    asked.on("error", reject).end(body);
  });
}
