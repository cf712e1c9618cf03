// The span of a tool that a framework's hook has shown us.

const { encode } = require("../encode.cjs");
const { isCancellation, newId, now } = require("../wire/exchange.cjs");
const calls = require("./calls.cjs");
const delivery = require("./delivery.cjs");
const lineage = require("./lineage.cjs");
const relay = require("./relay.cjs");
const { failureBy } = require("./stacks.cjs");

/**
 * @typedef {import("./calls.cjs").Call} Call
 * @typedef {{name: string, callId: string | undefined, input: unknown, asker: Call | undefined}} Asked
 * @typedef {ReturnType<typeof begin>} Tool
 */

/** A copy, since the program may go on to change the value. @param {any} value */
function copied(value) {
  return JSON.parse(encode(value) ?? "null") ?? undefined;
}

/** @param {Asked} asked */
function begin({ name, callId, input, asker }) {
  const outer = lineage.context().scope?.tool;
  /** @type {string} */
  const id = newId();
  /** @type {string} */
  const runId = outer?.runId ?? id;
  /** @type {Record<string, unknown>} */
  const span = { spanId: id, runId, parentId: outer?.id, name, kind: "tool", askedBy: asker?.id };
  const began = now();
  const start = { input: copied(input), attributes: { tool_call_id: callId } };
  delivery.report({ type: "span:start", payload: { ...span, ...start }, timestamp: began });
  let hasEnded = false;

  /** @param {object} ending */
  function end(ending, timestamp = now()) {
    if (hasEnded) return;
    hasEnded = true;
    if (asker) asker.activeAt = timestamp;
    const payload = { ...span, durationMs: timestamp - began, status: "ok", ...ending };
    delivery.report({ type: "span:end", payload, timestamp });
  }

  return {
    id,
    runId,
    asker,
    /** @param {unknown} output @param {number} [at] */
    returned: (output, at) => end({ output: copied(output) }, at),
    /** @param {unknown} error @param {unknown} [output] What the model is told of it. */
    threw(error, output) {
      if (isCancellation(error)) return end({ status: "cancelled" });
      calls.noteFailure(asker?.id ?? id);
      end({ ...failureBy(error), output: copied(output) });
    },
  };
}

/**
 * Run a tool's body, and have the model calls that it makes stand beneath it.
 * @template T @param {Tool} tool @param {() => T} body
 */
function inside(tool, body) {
  const scope = { ...lineage.context().scope, tool };
  return lineage.within({ scope, call: undefined, origin: undefined }, body);
}

/**
 * In a re-run, start the tool only once the relay has allowed it.
 * @template T @param {Asked} asked @param {() => T} start
 */
function ifAllowed(asked, start) {
  return relay.isOn ? relay.allow({ ...asked, input: copied(asked.input) }).then(start) : start();
}

module.exports = { begin, ifAllowed, inside };
