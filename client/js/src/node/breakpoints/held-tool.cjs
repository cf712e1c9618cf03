// A tool that `--break` holds before it runs, or when it throws.

const { describe, isCancellation } = require("../../wire/exchange.cjs");
const relay = require("../relay.cjs");
const { servedBy } = require("../results.cjs");
const line = require("./line.cjs");

/**
 * @typedef {import("../tools.cjs").Outcome} Outcome
 * @typedef {object} Body What a framework's hook can do with a tool.
 * @property {(edits?: object) => Promise<Outcome>} run With these arguments changed.
 * @property {AbortSignal} [signal]
 * @property {(error: Error) => Outcome} [caught] If the framework would not let an error out.
 */

/**
 * Pause and run it as often as the relay says. Never rejects.
 * @param {import("../tools.cjs").Asked} asked
 * @param {import("../relay.cjs").Verdict} verdict
 * @param {import("../tools.cjs").Tool} tool
 * @param {Body} body
 * @returns {Promise<Outcome>}
 */
async function outcomeOf(asked, verdict, tool, { run, signal, caught }) {
  const waiter = {
    span: { spanId: tool.id, runId: tool.runId },
    canEdit: Boolean(asked.via),
    signal,
    timed: [...(signal ? [signal] : []), ...line.timedAround(asked.asker)],
  };
  /** @type {Outcome | undefined} */
  let failed;
  /** @type {object | undefined} */
  let edits;
  try {
    for (;;) {
      if (verdict.hold) {
        const last = await line.wait(verdict.hold, waiter);
        verdict = last?.answer ?? relay.verdictIfGone(Boolean(failed));
      }
      tool.marks = { ...tool.marks, ...verdict.marks };
      if (failed && verdict.goes_on) return failed;
      if (verdict.error) {
        const error = new Error(verdict.error);
        return caught?.(error) ?? { error };
      }
      if (!verdict.may_run) {
        if (!verdict.result) throw relay.refused(verdict.text);
        tool.isServed = !verdict.is_given;
        return servedBy(verdict.result);
      }
      if (Object.keys(verdict.arguments ?? {}).length) edits = { ...edits, ...verdict.arguments };
      const outcome = await run(edits).catch((error) => ({ error }));
      if (!verdict.stops_on_error || !("error" in outcome)) return outcome;
      if (isCancellation(outcome.error)) return outcome;
      failed = outcome;
      const input = edits ? { ...Object(asked.input), ...edits } : asked.input;
      verdict = await relay.verdictFor({ ...asked, input }, describe(outcome.error));
    }
  } catch (error) {
    return { error };
  }
}

module.exports = { outcomeOf };
