// Hold a tool of the AI SDK.

const { isGeneratorFunction } = require("node:util").types;
const relay = require("../relay.cjs");
const tools = require("../tools.cjs");

/**
 * What the tool's `execute` is to return. The SDK looks at once whether it comes in parts.
 * @param {Function} real @param {unknown} self @param {any[]} given
 * @param {import("../tools.cjs").Tool} tool @param {import("../tools.cjs").Held} held
 */
function inPlaceOf(real, self, given, tool, held) {
  const [input, options] = given;
  const isInParts = isGeneratorFunction(real);
  /** @param {object} [edits] */
  async function run(edits) {
    const edited = edits ? given.with(0, { ...input, ...edits }) : given;
    const result = tools.inside(tool, () => Reflect.apply(real, self, edited));
    if (isInParts || !result?.[Symbol.asyncIterator]) return { value: await result };
    let value; // it is too late to pass the parts on, and the last one is the result
    for await (value of result);
    return { value };
  }
  const result = () => held(tool, { run, signal: options?.abortSignal }).then(tools.answer);
  return isInParts ? partsOf(result) : result();
}

/** @param {() => Promise<any>} result */
async function* partsOf(result) {
  const value = await result();
  if (value?.[Symbol.asyncIterator]) yield* value;
  else yield value;
}

/**
 * For a tool whose `execute` cannot be replaced. It can only be run as it is, or fail.
 * @param {import("../tools.cjs").Asked} asked
 * @param {() => Promise<unknown>} execute
 * @param {import("../tools.cjs").Held} held
 */
async function around(asked, execute, held) {
  const tool = tools.begin(asked);
  const run = () => tools.inside(tool, execute).then(() => ({}));
  let outcome = await held(tool, { run });
  if ("value" in outcome) {
    outcome = { error: relay.refused(`The tool ${asked.name} cannot be given a result.`) };
  }
  tool.end(outcome);
  if ("error" in outcome) throw outcome.error;
}

module.exports = { around, inPlaceOf };
