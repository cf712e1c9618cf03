// Take the content out of a model call before it leaves the Worker.
//
// Nothing is translated here. Each body keeps its own format, with only the members listed below,
// and the collector reads it as it would the whole. What cannot be parsed is not sent.

import { classOf, kept, word, words } from "./no-content.js";

/** @typedef {import("./wire/exchange.cjs").Entry} Entry */

const MOST_WAITING = 8_000_000; // characters of a body or a frame that is not complete yet
const TEXT = {};
const TERMS = {
  ...words("model speed"),
  service_tier: orWord(words("type")),
  serviceTier: orWord(words("type")),
  performanceConfig: words("latency"),
  prompt_cache_options: words("ttl"),
};
const NAMED = words("name");
const TOOL = { ...words("name type"), function: NAMED, functionDeclarations: NAMED };
const REQUEST = {
  ...TERMS,
  ...words("temperature top_p max_tokens max_completion_tokens max_output_tokens"),
  tools: TOOL,
  toolConfig: { tools: { toolSpec: NAMED } },
};

const WORDS_IN_USAGE = /^(type|model|modality|speed|inference_geo|service_?tier|traffic_?type)$/i;
const BLOCK = {
  ...words("type id name call_id tool_use_id status execution"),
  text: TEXT,
  thinking: TEXT,
  action: words("type"),
  error: TEXT,
  to: words("model"),
  trigger: words("category"),
};
const SAID = {
  ...words("type role stop_reason"),
  content: TEXT,
  text: TEXT,
  refusal: TEXT,
  thinking: TEXT,
  reasoning: TEXT,
  reasoning_content: TEXT,
  tool_calls: { ...words("index id type"), function: NAMED },
  stop_details: words("category"),
};
const ERROR = { message: TEXT };
/** @type {Record<string, import("./no-content.js").Shape>} */
const WHOLE = {
  ...TERMS,
  ...words(`id type object status background modelVersion prompt_cache_retention
    stop_reason stopReason done done_reason prompt_eval_count eval_count
    prompt_token_count generation_token_count inputTextTokenCount`),
  usage: figures,
  usageMetadata: figures,
  usage_breakdown: figures,
  tool_usage: figures,
  meta: { billed_units: figures },
  x_groq: { usage: figures, usage_breakdown: figures, error: ERROR },
  error: ERROR,
  stop_details: words("category"),
  incomplete_details: words("reason"),
  promptFeedback: words("blockReason"),
  content: blocks,
  output: blocks,
  steps: blocks,
  choices: {
    ...words("index finish_reason native_finish_reason"),
    text: TEXT,
    delta: SAID,
    message: SAID,
    usage: figures,
    error: ERROR,
  },
  candidates: {
    ...words("index finishReason"),
    content: { parts: { text: TEXT, thought: word, functionCall: NAMED } },
    // Each distinct query is billed.
    groundingMetadata: { webSearchQueries: (all) => [...new Set(all)].map((_, n) => `${n}`) },
  },
};
// A frame of a stream may hold a whole reply, or a part of one.
const REPLY = {
  ...WHOLE,
  ...words("index output_index event_type"),
  message: WHOLE,
  response: WHOLE,
  interaction: WHOLE,
  delta: SAID,
  content_block: BLOCK,
  item: BLOCK,
  step: BLOCK,
};

/**
 * For the entries of one exchange.
 * @param {(entry: Entry) => void} report
 * @returns {(entry: Entry) => void}
 */
export function withoutContent(report) {
  const body = new ReplyBody();
  return ({ type, payload, timestamp }) => {
    if (type === "wire:request") {
      const { text, bytes, ...rest } = payload;
      payload = { ...rest, text: request(text ?? bytes), hasContent: false };
    } else if (type === "wire:response") {
      body.isLines = payload.contentType.includes("ndjson");
    } else if (type === "wire:chunks") {
      const chunks = /** @type {[number, string][]} */ (payload.chunks);
      payload = { ...payload, chunks: chunks.map(([at, text]) => [at, body.feed(text)]) };
    } else {
      const { id, size, error } = payload;
      const last = { id, offset: size, size, chunks: [[timestamp, body.finish()]] };
      if (size) report({ type: "wire:chunks", payload: last, timestamp });
      payload = { ...payload, error: error && classOf(error) };
    }
    report({ type, payload, timestamp });
  };
}

/** The names of its other members tell the collector its format. @param {string} [text] */
function request(text = "") {
  const given = parsed(text);
  if (!given || Array.isArray(given)) return undefined;
  const names = Object.keys(given).filter((name) => /^\w{1,40}$/.test(name));
  const empty = Object.fromEntries(names.map((name) => [name, null]));
  const lifetime = /"ttl": ?"1h"/.test(text) && { ttl: "1h" }; // a cache that costs more
  return JSON.stringify({ ...empty, ...kept(given, REQUEST), ...lifetime });
}

/** Server-sent events and JSON lines are passed on frame by frame, and other JSON at its end. */
class ReplyBody {
  isLines = false;
  #waiting = "";
  #isTooLong = false;
  /** @type {boolean | undefined} */
  #isWhole;

  /** @param {string} text */
  feed(text) {
    this.#isTooLong ||= this.#waiting.length > MOST_WAITING;
    this.#waiting = this.#isTooLong ? "" : this.#waiting + text;
    if (/\S/.test(text)) this.#isWhole ??= !this.isLines && /^\s*[[{]/.test(text);
    if (this.#isWhole || !text.includes("\n")) return "";
    const frames = this.#waiting.split(this.isLines ? "\n" : /\r?\n\r?\n/);
    this.#waiting = frames.pop() ?? "";
    return frames.map(this.isLines ? line : sseFrame).join("");
  }

  finish() {
    const rest = this.#waiting;
    if (!this.#isWhole) return this.isLines ? line(rest) : sseFrame(rest);
    return line(rest) || rest.split("\n").map(line).join("");
  }
}

/** @param {string} text */
function line(text) {
  const value = parsed(text);
  return value ? `${JSON.stringify(kept(value, REPLY))}\n` : "";
}

/** @param {string} frame */
function sseFrame(frame) {
  const data = (frame.match(/(?<=^data:).*/gm) ?? []).join("\n").trim();
  const json = data === "[DONE]" ? `${data}\n` : line(data);
  // The collector reads no other name.
  const name = /^event: ?error$/m.test(frame) ? "event: error\n" : "";
  return json || name ? `${name}data: ${json || '"..."\n'}\n` : "";
}

/** An object or a list, or else undefined. @param {string} text */
function parsed(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Only a list has typed blocks. An object there would be the model's own. @param {unknown} value */
function blocks(value) {
  return kept(value, Array.isArray(value) ? BLOCK : TEXT);
}

/** @param {import("./no-content.js").Shape} shape */
function orWord(shape) {
  return (/** @type {unknown} */ value) => word(value) ?? kept(value, shape);
}

/** All the numbers of a usage, since any of them may be billed. @param {any} value @returns {any} */
function figures(value, name = "") {
  if (typeof value === "string") {
    return WORDS_IN_USAGE.test(name) || /^\d+$/.test(value) ? word(value) : undefined;
  }
  if (!value || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((item) => figures(item));
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, figures(one, key)]));
}
