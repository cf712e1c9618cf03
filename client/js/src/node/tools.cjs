// The span of a tool that a framework's hook has shown us, and what a replay needs to serve it.

const { encode } = require("../encode.cjs");
const { isCancellation, newId, now } = require("../wire/exchange.cjs");
const calls = require("./calls.cjs");
const delivery = require("./delivery.cjs");
const lineage = require("./lineage.cjs");
const relay = require("./relay.cjs");
const { asData, servedBy } = require("./results.cjs");
const { failureBy } = require("./stacks.cjs");

/**
 * @typedef {object} Asked
 * @property {string} name
 * @property {string | undefined} callId
 * @property {unknown} input
 * @property {import("./calls.cjs").Call | undefined} asker
 * @property {string} [via] The hook that could answer in its place.
 *
 * @typedef {{value?: unknown, error?: unknown}} Outcome With both, the framework caught the error.
 * @typedef {ReturnType<typeof begin>} Tool
 * @typedef {(tool: Tool, body: import("./breakpoints/held-tool.cjs").Body) => Promise<Outcome>} Held
 */

/** A copy, since the program may go on to change the value. @param {any} value */
function copied(value) {
  return JSON.parse(encode(value) ?? "null") ?? undefined;
}

/** @param {Asked} asked @param {boolean} [isServed] */
function begin({ name, callId, input, asker, via }, isServed) {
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

  return {
    id,
    runId,
    asker,
    isServed,
    /** @type {object | undefined} What was done to it at a breakpoint. */
    marks: undefined,
    /** Never throws. @param {Outcome} outcome @param {string} [lost] Why it cannot be served. */
    end(outcome, lost) {
      const timestamp = now();
      if (asker) asker.activeAt = timestamp;
      const isCancelled = "error" in outcome && isCancellation(outcome.error);
      const hasFailed = "error" in outcome && !isCancelled;
      if (hasFailed) calls.noteFailure(asker?.id ?? id);
      const { output, ...result } = recorded(outcome);
      if (isCancelled) lost = "never came, since the tool was cancelled";
      const payload = {
        ...span,
        ...(hasFailed ? failureBy(outcome.error) : { status: isCancelled ? "cancelled" : "ok" }),
        durationMs: timestamp - began,
        output,
        reply: via && (lost ? { via, lost } : { via, ...result }),
        replayed: this.isServed || undefined,
        ...(this.marks && { attributes: this.marks }),
      };
      delivery.report({ type: "span:end", payload, timestamp });
    },
  };
}

/** A span's `output`, and the members of the protocol's `ToolResult`. @param {Outcome} outcome */
function recorded(outcome) {
  const error = "error" in outcome ? asData(outcome.error) : undefined;
  const raised = error && "data" in error ? error.data : undefined;
  if (!("value" in outcome)) {
    return { output: undefined, raised, lost: error && "lost" in error ? error.lost : undefined };
  }
  const value = asData(outcome.value);
  if ("lost" in value) return { output: copied(outcome.value), lost: value.lost };
  if (value.isPlain) return { output: value.data, isOutput: true, raised };
  return { output: copied(outcome.value), typed: value.data, raised };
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
 * In a re-run, go on only once the relay has said what the tool gets. If it gets nothing, the
 * promise is rejected. With `held`, a breakpoint has yet to decide.
 * @template T @param {Asked} asked @param {(served?: Outcome, held?: Held) => T} start
 */
function whenAllowed(asked, start) {
  if (!relay.isOn) return start();
  const shown = { ...asked, input: copied(asked.input) };
  return relay.verdictFor(shown).then((verdict) => {
    if (verdict.hold || verdict.stops_on_error || verdict.marks?.given) {
      const { outcomeOf } = require("./breakpoints/held-tool.cjs");
      return start(undefined, (tool, body) => outcomeOf(shown, verdict, tool, body));
    }
    if (verdict.result) return start(servedBy(verdict.result));
    if (!verdict.may_run) throw relay.refused(verdict.text);
    return start();
  });
}

/** What the tool did when it was recorded. @param {Outcome} served */
async function answer(served) {
  if ("value" in served) return served.value;
  throw served.error;
}

module.exports = { answer, begin, inside, whenAllowed };
