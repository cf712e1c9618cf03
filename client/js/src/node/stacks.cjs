// Tell the user's own lines from those of libraries, and write stacks as the Python client does.

const { readFileSync, statSync } = require("node:fs");
const { findSourceMap } = require("node:module");
const { dirname } = require("node:path");
const { fileURLToPath } = require("node:url");
const { describe, withoutKeys } = require("../wire/exchange.cjs");

/** @typedef {{file: string, line: number, name: string}} Frame */

const DEEPEST_CALLER = 40;
const MOST_FRAMES = 30;
const MOST_CAUSES = 16;
const MOST_PLACES = 20_000;
const LONGEST_LINE = 200;
const LARGEST_FILE = 2_000_000;
const OURS = dirname(__dirname);
const STARTED = Date.now();
const NOT_OWN = /^(node:|internal\/|wasm:|<|native$)|node_modules|[\\/]\.yarn[\\/]|\[turbopack\]/;
const PRINTED_FRAME =
  /^\s+at (async )?((?<name>.*?) \()?(?<file>.*):(?<line>\d+):(?<column>\d+)\)?$/gm;

/** @type {Map<string, {file: string, line: number, isOwn: boolean}>} Where each place was before it was compiled. */
const places = new Map();

/** @param {string | null | undefined} file */
function isOwn(file) {
  return Boolean(file && !NOT_OWN.test(file) && !pathOf(file).startsWith(OURS));
}

/** @param {string} file */
function pathOf(file) {
  return file.startsWith("file://") ? fileURLToPath(file) : file;
}

/** The stack, with the async functions that wait for it. It is not formatted, which is slow. */
function callSites(depth = DEEPEST_CALLER) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {any} */
  const holder = {};
  try {
    Error.prepareStackTrace = (_, sites) => sites;
    Error.stackTraceLimit = depth;
    Error.captureStackTrace(holder, callSites);
    return /** @type {NodeJS.CallSite[]} */ (Array.isArray(holder.stack) ? holder.stack : []);
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** The user's frames, the innermost first. Never throws. @param {NodeJS.CallSite[]} [sites] */
function ownFrames(sites) {
  /** @type {Frame[]} */
  const frames = [];
  try {
    for (const site of sites ?? callSites()) {
      const file = site.getFileName();
      if (!file || NOT_OWN.test(file) || file.startsWith(OURS)) continue;
      const place = original(file, site.getLineNumber() ?? 0, site.getColumnNumber() ?? 0);
      if (place.isOwn) frames.push({ ...place, name: nameOf(site.getFunctionName()) });
    }
  } catch {}
  return frames;
}

/** True if it is on the stack, and not only awaiting. @param {NodeJS.CallSite[]} sites */
function isOwnCodeRunning(sites) {
  return ownFrames(sites.filter((one) => !one.isAsync())).length > 0;
}

/**
 * A place in a bundle may turn out to be a library's.
 * @param {string} file @param {number} line @param {number} column
 */
function original(file, line, column) {
  const key = `${file}:${line}:${column}`;
  let place = places.get(key);
  if (!place) {
    /** @type {any} */
    const entry = isOwn(file) && findSourceMap(file)?.findEntry(line - 1, column - 1);
    const [source, at] = entry?.originalSource
      ? [entry.originalSource, entry.originalLine + 1]
      : [file, line];
    place = { file: pathOf(source), line: at, isOwn: isOwn(source) };
    if (places.size > MOST_PLACES) places.clear();
    places.set(key, place);
  }
  return place;
}

/** `Object.search [as run]` is `search`. @param {string | null | undefined} printed */
function nameOf(printed) {
  return printed?.replace(/ \[as .*/, "").replace(/^.*\./, "") || "<anonymous>";
}

/** The frames that an error prints, the innermost first. @param {any} error */
function framesOf(error) {
  try {
    const printed = typeof error?.stack === "string" ? error.stack : "";
    const message = typeof error.message === "string" ? error.message : ""; // it may quote a stack
    const rest = printed.slice(printed.indexOf(message) + message.length);
    return Array.from(rest.matchAll(PRINTED_FRAME), ({ groups = {} }) => {
      const [file, line] = [pathOf(groups.file), Number(groups.line)];
      // A bundle's frame may be printed as it is. Under tsx it is mapped already, to the same file.
      const place = original(groups.file, line, Number(groups.column));
      return { ...(place.file === file ? { file, line } : place), name: nameOf(groups.name) };
    }).filter(({ file }) => !file.startsWith(OURS));
  } catch {
    return [];
  }
}

/** A span's `stack`, and the user's lines in it as `source`. @param {Frame[]} frames */
function written(frames) {
  const outermostFirst = frames.slice(0, MOST_FRAMES).reverse();
  const text = (/** @type {Frame} */ { file, line, name }) => `${file}:${line} in ${name}`;
  const own = outermostFirst.filter(({ file }) => isOwn(file));
  return { stack: outermostFirst.map(text), source: own.map((one) => [text(one), lineAt(one)]) };
}

/** Null if the file changed after the process began, since it may not be the running code. */
function lineAt(/** @type {Frame} */ { file, line }) {
  try {
    const about = statSync(file);
    if (!about.isFile() || about.size > LARGEST_FILE || about.mtimeMs > STARTED) return null;
    const text = readFileSync(file, "utf8").split("\n")[line - 1].trim();
    return withoutKeys(text).slice(0, LONGEST_LINE) || null;
  } catch {
    return null;
  }
}

/** The fields of a span that `error` has ended. @param {any} error */
function failureBy(error) {
  const causes = [];
  const seen = [error];
  try {
    for (const one of seen) {
      const members = one instanceof AggregateError ? one.errors.slice(0, MOST_CAUSES) : [];
      for (const other of [...members, one?.cause]) {
        if (other === undefined || seen.includes(other) || seen.length > MOST_CAUSES) continue;
        seen.push(other);
        const relation = other === one.cause ? "cause" : "member";
        causes.push({ relation, error: describe(other, false), ...written(framesOf(other)) });
      }
    }
  } catch {}
  const told = { status: "error", error: describe(error, false), ...written(framesOf(error)) };
  return causes.length ? { ...told, causes } : told;
}

module.exports = { callSites, failureBy, framesOf, isOwnCodeRunning, ownFrames, written };
