/** A provider's request, taken apart for editing and put together again. */

import { write } from "./exact-json.js";
import { Part } from "./part.js";
import { roleOf } from "./pieces.js";

/** @typedef {import("../../core/api.js").Row} Row */

const SYSTEM_NAMES = ["system", "instructions", "systemInstruction", "system_instruction"];
const TOOL_NAMES = ["tools", "toolConfig", "functions"];
/** @type {Record<string, [name: string, empty: unknown]>} Chat and Ollama have a message for it. */
const NEW_SYSTEM = {
  anthropic: ["system", ""],
  bedrock: ["system", [{ text: "" }]],
  gemini: ["systemInstruction", { parts: [{ text: "" }] }],
  interactions: ["system_instruction", ""],
  responses: ["instructions", ""],
};

export class RequestDraft {
  /** @param {Row} original @param {Row} draft @param {Row} about */
  constructor(original, draft, { api, history }) {
    this.original = original;
    this.api = api;
    const member = (/** @type {string} */ name) => new Part(original[name], draft[name]);
    const systemName =
      SYSTEM_NAMES.find((name) => (original[name] ?? draft[name]) != null) ?? NEW_SYSTEM[api]?.[0];
    const isList = Array.isArray(original[history]) && Array.isArray(draft[history]);
    const promptName = isList
      ? null
      : [history, "prompt", "inputText"].find((one) => original[one]);
    this.model = typeof original.model === "string" ? member("model") : null;
    this.system = systemName ? member(systemName) : null;
    /** What stands for the messages where they are no list. */
    this.prompt = promptName ? member(promptName) : null;
    this.messages = isList ? paired(original[history], draft[history]) : null;
    this.history = history;
    this.members = /** @type {[string, Part][]} */ ([
      ["model", this.model],
      [systemName, this.system],
      [promptName, this.prompt],
    ]).filter(([, part]) => part);
    const own = [...this.members.map(([name]) => name), isList && history];
    const group = (/** @type {(name: string) => boolean} */ has) => {
      const [before, after] = [original, draft].map((one) =>
        Object.fromEntries(Object.entries(one).filter(([name]) => has(name))),
      );
      const part = new Part(before, after);
      part.showJson();
      return part;
    };
    this.tools = group((name) => TOOL_NAMES.includes(name));
    this.settings = group((name) => !TOOL_NAMES.includes(name) && !own.includes(name));
  }

  get parts() {
    const members = this.members.map(([, part]) => part);
    return [...members, ...(this.messages ?? []), this.tools, this.settings];
  }

  get value() {
    const messages = this.messages?.map((one) => one.value).filter((one) => one !== undefined);
    return {
      // These keep the members in order. One that stays undefined is not written.
      ...Object.fromEntries(Object.keys(this.original).map((name) => [name, undefined])),
      ...Object.fromEntries(this.members.map(([name, part]) => [name, part.value])),
      ...(messages && { [this.history]: messages }),
      ...this.tools.value,
      ...this.settings.value,
    };
  }

  addSystem() {
    if (this.system) this.system.set(NEW_SYSTEM[this.api]?.[1] ?? "");
    else this.messages?.unshift(new Part(undefined, { role: "system", content: "" }));
    return this.system ?? this.messages?.[0];
  }

  /** @param {"user" | "assistant"} role */
  addMessage(role) {
    const isStep = this.api === "interactions" && !this.original[this.history][0]?.role;
    const part = new Part(undefined, emptyMessage(this.api, role, isStep));
    this.messages?.push(part);
    return part;
  }
}

/** @param {string} api @param {string} role @param {boolean} isStep */
function emptyMessage(api, role, isStep) {
  const ofGoogle = role === "user" ? role : "model";
  const content = [{ type: "text", text: "" }];
  if (isStep) return { type: role === "user" ? "user_input" : "model_output", content };
  if (api === "interactions") return { role: ofGoogle, content };
  if (api === "gemini") return { role: ofGoogle, parts: [{ text: "" }] };
  return { role, content: api === "bedrock" ? [{ text: "" }] : "" };
}

/** Each message of a stored draft with the one that it was made from. @param {any[]} before @param {any[]} after */
function paired(before, after) {
  if (before === after) return before.map((one) => new Part(one, one));
  const [old, now] = [before, after].map((list) => list.map((one) => write(one)));
  const parts = [];
  let [i, j] = [0, 0];
  while (i < old.length || j < now.length) {
    const [nextOld, nextNow] = nextMatch(old, now, i, j);
    while (i < nextOld || j < nextNow) {
      const surplus = nextOld - i - (nextNow - j);
      const areBoth = i < nextOld && j < nextNow;
      const isEdit = areBoth && (surplus === 0 || roleOf(before[i]) === roleOf(after[j]));
      if (isEdit) parts.push(new Part(before[i++], after[j++]));
      else if (surplus > 0) parts.push(new Part(before[i++], undefined));
      else parts.push(new Part(undefined, after[j++]));
    }
    if (i < old.length) parts.push(new Part(before[i++], after[j++]));
  }
  return parts;
}

/** The nearest places from `i` and `j` at which the lists are equal, or else their ends.
 * @param {string[]} old @param {string[]} now @param {number} i @param {number} j */
function nextMatch(old, now, i, j) {
  for (let far = 0; far < old.length - i + now.length - j; far++)
    for (let n = 0; n <= far && i + n < old.length; n++)
      if (old[i + n] === now[j + far - n]) return [i + n, j + far - n];
  return [old.length, now.length];
}
