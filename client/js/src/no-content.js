// Take the content out of a JSON value or an event. Content can have any name, so this keeps only
// what is listed.

/**
 * What to keep of a value: a function of it, or the shapes of its members. A list is kept item by
 * item. A text in the place of an object becomes a mark, which shows only that something was said.
 * @typedef {((value: any) => unknown) | {[member: string]: Shape}} Shape
 */

const DEEPEST = 12;
const LEFT_OUT = "[left out]"; // as `export --no-content` writes it
const IS_WORD = /^[\w.:/@+=-]{0,200}$/;
const ERROR_CLASS = /^(?:[A-Z][A-Za-z0-9]{0,60})?(?:Error|Exception)(?=:|$)/;
const NAMES_IN_EVENTS = new Set(
  `id method callback fiberName definition step toolName workflowName agentType action capability
  type kind state status phase transport trigger admission recoveryKind recoveryReason`.split(
    /\s+/,
  ),
);

/** Keeps a name, a code or a number, but no sentence. @param {unknown} value */
export function word(value) {
  if (typeof value === "string") return IS_WORD.test(value) ? value : undefined;
  return value === null || typeof value !== "object" ? value : undefined;
}

/** The shape that keeps each of these members as a word. @param {string} names */
export function words(names) {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, word]));
}

/** @param {any} value @param {Shape} shape @returns {any} */
export function kept(value, shape, depth = 0) {
  if (typeof shape === "function") return shape(value);
  if (typeof value === "string") return value && "...";
  if (!value || typeof value !== "object" || depth > DEEPEST) return null;
  if (Array.isArray(value)) return value.map((item) => kept(item, shape, depth + 1));
  const names = Object.keys(value).filter((name) => Object.hasOwn(shape, name));
  return Object.fromEntries(names.map((name) => [name, kept(value[name], shape[name], depth + 1)]));
}

/** An error may quote what it failed on, so only its class is kept. @param {unknown} error */
export function classOf(error) {
  return (typeof error === "string" && ERROR_CLASS.exec(error)?.[0]) || LEFT_OUT;
}

/** @param {import("../types/client.js").AgentEvent} event */
export function eventWithoutContent({ type, agent, name, payload, timestamp = Date.now() }) {
  const given = payload && typeof payload === "object" ? Object.entries(payload) : [];
  const members = given.map(([member, value]) => [member, memberOf(type, member, value)]);
  return { type, agent, name, payload: Object.fromEntries(members), timestamp };
}

/** @param {string} type @param {string} member @param {unknown} value */
function memberOf(type, member, value) {
  if (typeof value === "object") return member === "error" && value ? LEFT_OUT : word(value);
  if (typeof value !== "string" || !value) return value;
  if (member === "error") return classOf(value);
  if (member === "url") return value.replace(/(?<=:\/\/)[^/]*@|[?#].*/gs, "");
  // The views compare the SDK's own reasons, which are codes.
  if (member === "reason") {
    return /^(task|fiber|chat):/.test(type) && /^[a-z_-]+$/.test(value) ? value : LEFT_OUT;
  }
  return NAMES_IN_EVENTS.has(member) || member.endsWith("Id") ? value : undefined;
}
