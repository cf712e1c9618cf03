// Hand entries to a thread that sends them. It starts with the first one, never holds the process,
// and goes on while the program's own thread is blocked.

const { basename, extname, join } = require("node:path");

const OFF = /^\s*(0|false|no|off)\s*$/i; // as for the Python client
const LONGEST_COMMAND = 500;
const FIRST_SIGN_MS = 3_000; // the thread may not have started yet
const SILENCE_MS = 700;
const DELIVERY_MS = 60_000;
// A launcher, or a name that says nothing.
const NO_NAME = /node_modules(?![\\/]\.bin)|[\\/](index|main|app|server|cli|start)\.\w+$/;

const { env, execArgv, hrtime } = process;
const settings = {
  endpoint: env.AGENTS_DEVTOOLS_URL,
  token: env.AGENTS_DEVTOOLS_TOKEN,
  launch: env._AGENTS_DEVTOOLS_LAUNCH,
};
const folder = process.cwd();
const isOn = Boolean(settings.launch) && !OFF.test(env.AGENTS_DEVTOOLS ?? "");

/** @type {import("node:worker_threads").Worker | undefined} */
let thread;
/** @type {Int32Array} The thread counts its signs of life in it, and sets it to -1 when it is done. */
let progress;
let hasFailed = false;
let giveUp = (/** @type {string} */ _why) => {};

/** Never throws. @param {import("../wire/exchange.cjs").Entry} entry */
function report(entry) {
  if (!isOn || hasFailed) return;
  try {
    thread ??= start();
    thread.postMessage(entry);
  } catch (error) {
    if (!thread) fail(error);
  }
}

function start() {
  const { Worker } = require("node:worker_threads");
  progress = new Int32Array(new SharedArrayBuffer(4));
  const workerData = { ...settings, progress, agent: programName() };
  // With none of the program's flags and variables, so with none of its loaders or proxies.
  const options = { workerData, execArgv: [], env: {}, stdout: true, stderr: true };
  const started = new Worker(join(__dirname, "sender.js"), options);
  started.on("error", fail).unref();
  return started;
}

/** @param {unknown} error */
function fail(error) {
  hasFailed = true;
  giveUp(`Its sending thread failed (${String(error).slice(0, 200)}).`);
}

/** Wait until all is delivered, for as long as the collector shows that it is alive. */
function flush() {
  if (!thread || hasFailed) return;
  thread.postMessage("flush");
  const began = hrtime.bigint();
  for (let seen = 0; seen >= 0; seen = Atomics.load(progress, 0)) {
    const isSilent = Atomics.wait(progress, 0, seen, seen ? SILENCE_MS : FIRST_SIGN_MS);
    if (isSilent === "timed-out" || Number(hrtime.bigint() - began) / 1e6 > DELIVERY_MS) return;
  }
}

function programName() {
  const script = process.argv[1] ?? "node";
  return NO_NAME.test(script)
    ? env.npm_package_name || basename(folder) || "node"
    : basename(script, extname(script));
}

/** @type {{command: string} | undefined} */
let about;

function aboutProcess() {
  if (!about) {
    const start = join(folder, "/");
    const words = ["node", ...execArgv, ...process.argv.slice(1)].map((word) => {
      const short = word.startsWith(start) ? word.slice(start.length) : word;
      return /\s/.test(short) ? JSON.stringify(short) : short;
    });
    about = { command: words.join(" ").slice(0, LONGEST_COMMAND) };
  }
  return about;
}

module.exports = {
  aboutProcess,
  flush,
  isOn,
  /** @param {(why: string) => void} handler */
  onFault(handler) {
    giveUp = handler;
  },
  report,
};
