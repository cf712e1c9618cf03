/** A message or block of any API as it was sent. Its shape decides the look, and no member is lost. */

import { asText, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { button } from "../widgets/controls.js";
import { jsonTree, longText } from "../widgets/json-tree.js";
import { badge } from "../widgets/status.js";
import { pathText } from "./pointers.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {import("./pointers.js").Path} Path */
/** @typedef {{name: string, value: any, path: Path}} Member */
/**
 * @typedef {object} Drawing
 * @property {import("../widgets/json-tree.js").Folds} folds
 * @property {import("./pointers.js").Pointers} pointers
 * @property {number} longest How much of a text shows at first.
 */

const BLOCKS_AT_ONCE = 50;
const DEEPEST = 9;
const SHORT = 80;
const NAMES = /^(name|tool_name|id|call_id|tool_call_id|tool_use_id|toolUseId)$/;
const BLOCKS = /^(content|parts|summary|output|result|tool_calls|images)$/;
const TEXTS = /^(text|thinking|reasoning|reasoning_content|refusal)$/;
const CODE = /^(arguments|args|input|response|json|code)$/;
const THOUGHT = /thinking|reasoning|thought/i;
const CACHE = /^(cache_control|cachePoint|prompt_cache_breakpoint)$/;
const OPAQUE = /signature$|^(encrypted|redacted)_?content$|\b(data|bytes|file_data)$/i;
// Gemini puts these beside the member that names a part's kind.
const BESIDE = /^(thought|thought_?signature|\w+_?metadata|media_?resolution|cache_control)$/i;
const WRAPPERS = ["function", "reasoningText"];
const IMAGE_STARTS = { iVBOR: "png", "/9j/": "jpeg", R0lGO: "gif", UklGR: "webp" };

/** @param {unknown} value @returns {value is Row} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** One item of a history or a system prompt, or all of one that is no list.
 * @param {unknown} value @param {Path} path @param {Drawing} drawing */
export function card(value, path, drawing, isNew = false) {
  const { head, body } = contents(value, path, drawing);
  const element = h(
    isNew ? "div.message.new" : "div.message",
    { key: pathText(path) },
    h(
      "div.section-head.dim",
      null,
      h("span.kind", null, head),
      isNew && h("span.flag", null, t("messages.new")),
      h("code.place", null, drawing.pointers.name(path)),
    ),
    body,
  );
  return drawing.pointers.mark(element, path);
}

/** @param {unknown} value @param {Path} path @param {Drawing} drawing @returns {HTMLElement} */
function block(value, path, drawing) {
  const { head, body } = contents(value, path, drawing);
  const element = h("div.block", null, head.length > 0 && h("div.kind.dim", null, head), body);
  return drawing.pointers.mark(element, path);
}

/** @param {any} value @param {Path} path @param {Drawing} drawing */
function contents(value, path, drawing) {
  if (typeof value === "string")
    return { head: [], body: [h("p", null, text(value, path, drawing))] };
  if (!isObject(value) || path.length > DEEPEST || Object.keys(value).length === 0)
    return { head: [], body: [jsonTree(value, drawing.folds, pathText(path))] };
  const { kinds, members } = read(value, path);
  const isThought = kinds.some((kind) => THOUGHT.test(kind));
  const head = kinds.map((kind) => h(CACHE.test(kind) ? "strong.cache" : "strong", null, kind));
  /** @type {HTMLElement[]} */
  const body = [];
  /** @type {Member[]} */
  const others = [];
  for (const member of members) {
    const { name, value: one } = member;
    const shown = bodyOf(member, isThought, drawing);
    if (shown) body.push(...shown);
    else if (NAMES.test(name) && typeof one === "string" && one.trim() && one.length <= SHORT)
      head.push(h(name.endsWith("name") ? "code.name" : "code", { title: name }, one));
    else if ((name === "is_error" && one === true) || (name === "status" && one === "error"))
      head.push(badge("error"));
    else others.push(member);
  }
  if (others.length > 0) body.push(details(others, path, drawing));
  return { head, body };
}

/**
 * What an object is, and its members. Those of a wrapper, such as `toolUse`, count as its own.
 * @param {Row} value @param {Path} path
 */
function read(value, path) {
  const naming = ["role", "type"].filter((name) => value[name] && typeof value[name] === "string");
  const kinds = naming.map((name) => value[name]);
  if (value.thought === true) naming.push("thought");
  const names = Object.keys(value).filter((name) => !naming.includes(name));
  if (kinds.length === 0) {
    const kind = names.find((name) => !BESIDE.test(name) && !NAMES.test(name) && name !== "index");
    if (kind && !BLOCKS.test(kind)) kinds.push(kind);
  }
  /** @type {(name: string, one: any, at: Path) => Member[]} */
  const opened = (name, one, at) => {
    const isWrapper = (kinds.includes(name) || WRAPPERS.includes(name)) && !CODE.test(name);
    if (!isWrapper || !isObject(one) || at.length > DEEPEST || Object.keys(one).length === 0)
      return [{ name, value: one, path: at }];
    return Object.entries(one).flatMap(([key, inner]) => opened(key, inner, [...at, key]));
  };
  const members = names.flatMap((name) => opened(name, value[name], [...path, name]));
  return { kinds: value.thought === true ? [...kinds, "thought"] : kinds, members };
}

/** Nothing if the member is only a detail.
 * @param {Member} member @param {boolean} isThought @param {Drawing} drawing */
function bodyOf({ name, value, path }, isThought, drawing) {
  if (BLOCKS.test(name) && Array.isArray(value)) return blocks(name, value, path, drawing);
  if ((BLOCKS.test(name) || TEXTS.test(name)) && typeof value === "string") {
    const isNamed = name !== "text" && name !== "content" && !isThought && name !== "output";
    const label = isNamed && h("strong.dim", null, `${name} `);
    const tag = isThought || THOUGHT.test(name) ? "p.reasoning" : "p";
    return [h(tag, null, label, text(value, path, drawing))];
  }
  if (CODE.test(name) && (isObject(value) || (typeof value === "string" && value.trim())))
    return [h("p.call", null, text(asText(value), path, drawing))];
  return null;
}

/** @param {string} name @param {unknown[]} items @param {Path} path @param {Drawing} drawing */
function blocks(name, items, path, drawing) {
  if (items.length === 0)
    return [h("p", null, h("span.nothing", null, t("sent.emptyList", { name })))];
  const { folds, pointers } = drawing;
  const most = folds.chosen.get(pathText(path)) ?? BLOCKS_AT_ONCE;
  const shown = items.flatMap((one, n) =>
    n < most || pointers.within([...path, n]).length > 0 ? block(one, [...path, n], drawing) : [],
  );
  const more = items.length - shown.length;
  const showMore = folds.set(pathText(path), most * 3);
  return more ? [...shown, h("p", null, button(t("json.more", { n: more }), showMore))] : shown;
}

/** @param {string} value @param {Path} path @param {Drawing} drawing @returns {Child} */
function text(value, path, { folds, longest }) {
  if (value === "") return h("span.nothing", null, t("sent.emptyText"));
  const image = path.at(-2) === "images" && asImage(value);
  if (value.trim() !== "") return longText(image || value, pathText(path), folds, longest);
  const spelt = longText(stringify(value), pathText(path), folds, SHORT);
  return h("span.nothing", null, t("sent.onlySpace"), " ", h("code", null, spelt));
}

/** Most APIs take an image as bare base64. @param {unknown} value */
function asImage(value) {
  if (typeof value !== "string") return null;
  if (value.startsWith("data:image/")) return value;
  const found = Object.entries(IMAGE_STARTS).find(([start]) => value.startsWith(start));
  return found && /^[\w+/=-]{40}/.test(value) ? `data:image/${found[1]};base64,${value}` : null;
}

/** The members that are not the block's substance, in a line where they fit.
 * @param {Member[]} members @param {Path} path @param {Drawing} drawing */
function details(members, path, { folds }) {
  const detail = (/** @type {Member} */ { name, value, path: at }) => {
    const [key, spelt] = [pathText(at), asImage(value) ?? asText(value)];
    const isLong = typeof value === "object" && spelt.length > SHORT;
    const isBlank = typeof value === "string" && value.trim() === "";
    const longest = OPAQUE.test(name) ? 24 : SHORT * 3;
    return h(
      isLong ? "div.detail.whole" : CACHE.test(name) ? "span.detail.cache" : "span.detail",
      null,
      h("span.json-key", null, name),
      isLong
        ? jsonTree(value, folds, key)
        : isBlank
          ? h("span.nothing", null, stringify(value.slice(0, SHORT)))
          : longText(spelt, key, folds, longest),
    );
  };
  const flat = members.flatMap((one) =>
    one.name === "source" && isObject(one.value) && Object.keys(one.value).length > 0
      ? Object.entries(one.value).map(([key, value]) => ({
          name: `source.${key}`,
          value,
          path: [...one.path, key],
        }))
      : one,
  );
  const rest = flat.slice(BLOCKS_AT_ONCE).map(({ name, value }) => [name, value]);
  return h(
    "div.details",
    null,
    flat.slice(0, BLOCKS_AT_ONCE).map(detail),
    rest.length > 0 && jsonTree(Object.fromEntries(rest), folds, `${pathText(path)} rest`),
  );
}
