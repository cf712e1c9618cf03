// Write a tool's result or exception as data, and rebuild it in a replay. Nothing but JSON, dates
// and Node's own errors is ever made, so a stranger's recording runs no code.

const { withoutKeys } = require("../wire/exchange.cjs");

const TYPE = "__type__";
const LARGEST = 8 * 2 ** 20;
const ERRORS = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

class Unwritable extends Error {}

/**
 * @param {unknown} value
 * @returns {{data: unknown, isPlain: boolean} | {lost: string}} `lost` completes "a result that…".
 */
function asData(value) {
  let isPlain = value != null;
  /** @this {any} @param {string} key */
  function replace(key) {
    const one = this[key];
    if (one instanceof Date || one instanceof Error || (one === undefined && key === "")) {
      isPlain = false;
      if (one === undefined) return { [TYPE]: "js:undefined" };
      if (one instanceof Date) return { [TYPE]: "js:Date", text: one.toJSON() };
      const { name, message, stack, cause } = one;
      return { [TYPE]: "js:Error", name, message, stack, cause };
    }
    const kind = kindOf(one);
    if (kind) throw new Unwritable(`holds ${kind}, which is not plain data`);
    return one;
  }
  try {
    const text = withoutKeys(JSON.stringify(value, replace));
    return text.length > LARGEST ? { lost: "is too large" } : { data: JSON.parse(text), isPlain };
  } catch (error) {
    return { lost: error instanceof Unwritable ? error.message : "could not be read" };
  }
}

/** Empty for what JSON keeps as it is. @param {any} value */
function kindOf(value) {
  if (typeof value === "number") return Number.isFinite(value) ? "" : `${value}`;
  if (/function|symbol|bigint/.test(typeof value)) return `a ${typeof value}`;
  if (!value || typeof value !== "object" || Array.isArray(value)) return "";
  const prototype = Object.getPrototypeOf(value);
  // Not `=== Object.prototype`, since a test runner gives its files an `Object` of their own.
  const isRecord = !prototype || !Object.getPrototypeOf(prototype);
  return isRecord && !(TYPE in value) ? "" : `an object of the class ${value.constructor?.name}`;
}

/** @param {any} data @returns {any} */
function rebuilt(data) {
  if (!data || typeof data !== "object") return data;
  if (Array.isArray(data)) return data.map(rebuilt);
  if (data[TYPE] === "js:undefined") return undefined;
  if (data[TYPE] === "js:Date") return new Date(data.text ?? Number.NaN);
  if (data[TYPE] !== "js:Error") {
    return Object.fromEntries(Object.entries(data).map(([key, one]) => [key, rebuilt(one)]));
  }
  const Kind = Object.values(ERRORS).find(({ name }) => name === data.name) ?? Error;
  const error = new Kind(data.message, "cause" in data ? { cause: rebuilt(data.cause) } : {});
  return Object.assign(
    error,
    { stack: data.stack },
    Kind.name !== data.name && { name: data.name },
  );
}

/** @param {Record<string, unknown>} result A `ToolResult`. @returns {import("./tools.cjs").Outcome} */
function servedBy(result) {
  return {
    ...("value" in result && { value: result.value }),
    ...("typed" in result && { value: rebuilt(result.typed) }),
    ...("raised" in result && { error: rebuilt(result.raised) }),
  };
}

module.exports = { asData, rebuilt, servedBy };
