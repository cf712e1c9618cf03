/** The texts within a message, in the form of any provider, and a line for each thing that is no text. */

import { isObject, keyName, write } from "./exact-json.js";

/** @typedef {(string | number)[]} Path */
/**
 * @typedef {object} Piece
 * @property {string} text
 * @property {Path} [path] Where the text is. With none, only the JSON can change it.
 * @property {string} [label]
 * @property {boolean} [isImage] The text is then its data URL.
 */

const HOLDERS = ["content", "parts", "text", "output", "result", "toolResult", "tool_calls"];
const BRIEF = 300;

/** @param {any} value @param {Path} [path] @returns {Piece[]} */
export function piecesOf(value, path = []) {
  if (typeof value === "string") return [{ text: value, path }];
  if (Array.isArray(value)) return value.flatMap((one, n) => piecesOf(one, [...path, n]));
  if (!isObject(value)) return [];
  // A signature covers these, so an edit of the text would be refused.
  if (/thinking|reasoning|thought/.test(value.type) || value.thought || value.reasoningContent) {
    const text = value.thinking ?? value.text ?? value.reasoningContent?.reasoningText?.text;
    return [{ label: value.type ?? "thinking", text: brief(text ?? "") }];
  }
  const called = callIn(value, path) ?? imageIn(value);
  if (called) return [called];
  const answered = ["functionResponse", "function_response"].find((name) => value[name]?.response);
  if (answered) return membersOf(value[answered].response, [...path, answered, "response"]);
  const held = HOLDERS.filter((name) => value[name] != null);
  if (held.length === 0) return "role" in value ? [] : [other(value)];
  const images = Array.isArray(value.images) ? value.images : []; // Ollama's
  return [
    ...held.flatMap((name) => piecesOf(value[name], [...path, name])),
    ...images.map(() => ({ label: "image", text: "" })),
  ];
}

/** The arguments of a tool, or the members of its result. @param {any} value @param {Path} [path] @returns {Piece[]} */
export function membersOf(value, path = []) {
  if (!isObject(value)) return piecesOf(value, path);
  return Object.entries(value).map(([name, one]) =>
    typeof one === "string"
      ? { label: keyName(name), text: one, path: [...path, name] }
      : { label: keyName(name), text: brief(one) },
  );
}

/** @param {unknown} value */
function brief(value) {
  const text = typeof value === "string" ? value : write(value);
  return text.length > BRIEF ? `${text.slice(0, BRIEF).toWellFormed()}…` : text;
}

/** @param {Record<string, any>} value @returns {Piece} */
function other({ type, ...rest }) {
  return { label: typeof type === "string" ? type : undefined, text: brief(rest) };
}

/** @param {Record<string, any>} value @param {Path} path @returns {Piece | null} */
function callIn(value, path) {
  const holder = ["function", "functionCall", "function_call", "toolUse"].find((one) => value[one]);
  const call = holder ? value[holder] : value;
  const name = ["arguments", "args", "input"].find((one) => call[one] != null);
  if (typeof call.name !== "string" || !(name || holder)) return null;
  const [label, given] = [`${call.name}()`, name ? call[name] : {}];
  if (!name || typeof given !== "string") return { label, text: brief(given) };
  return { label, text: given, path: [...path, ...(holder ? [holder] : []), name] };
}

/** @param {Record<string, any>} value @returns {Piece | null} */
function imageIn(value) {
  const url = value.image_url?.url ?? value.image_url;
  const source = value.source ?? value.inlineData ?? value.inline_data ?? value;
  const type = value.image?.format
    ? `image/${value.image.format}`
    : (source.media_type ?? source.mimeType ?? source.mime_type);
  const data = value.image?.source?.bytes ?? source.data;
  const text =
    typeof url === "string" ? url : typeof data === "string" ? `data:${type};base64,${data}` : "";
  return text.startsWith("data:image/") ? { text, isImage: true } : null;
}

/** Who speaks. Several providers send a tool's result as the user's. @param {any} message */
export function roleOf(message) {
  const blocks = [message?.content, message?.parts].find(Array.isArray) ?? [];
  const isResult = (/** @type {any} */ one) =>
    /_result$/.test(one?.type) ||
    one?.toolResult ||
    one?.functionResponse ||
    one?.function_response;
  if (message?.role === "user" && blocks.length > 0 && blocks.every(isResult)) return "tool";
  const role = typeof message === "string" ? "user" : (message?.role ?? message?.type ?? "?");
  return role === "user_input" ? "user" : String(role);
}
