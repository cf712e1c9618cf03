/** The tools that a request offers, in its own order. */

import { asText, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { copyButton } from "../widgets/controls.js";
import { jsonTree } from "../widgets/json-tree.js";
import { section } from "./parts.js";
import { pathText } from "./pointers.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */
/** @typedef {import("./pointers.js").Path} Path */
/** @typedef {{definition: any, path: Path}} Entry */

const DECLARATIONS = ["functionDeclarations", "function_declarations"];
const WRAPPERS = ["function", "custom", "toolSpec", "systemTool"];

/** Each list of tools that it has, and where. Bedrock has its own inside a setting.
 * @param {Row} request @returns {[Path, any][]} */
export function toolLists(request) {
  /** @type {[Path, any][]} */
  const lists = [
    [["tools"], request.tools],
    [["functions"], request.functions],
    [["toolConfig", "tools"], request.toolConfig?.tools],
  ];
  return lists.filter(([, list]) => typeof list === "object" && Object.keys(list ?? {}).length > 0);
}

/** @param {Row} request @param {import("./pointers.js").Pointers} pointers @param {Folds} folds */
export function toolsSection(request, pointers, folds) {
  const lists = toolLists(request);
  const entries = lists.flatMap(([path, list]) => listed(list, path)).flatMap(declared);
  const isMarker = (/** @type {Entry} */ { definition }) => definition?.cachePoint !== undefined;
  const draw = (/** @type {Entry} */ entry) =>
    pointers.mark(
      isMarker(entry)
        ? h("div.tool-marker.cache", null, `cachePoint ${stringify(entry.definition.cachePoint)}`)
        : tool(entry, pointers.within(entry.path).length > 0, folds),
      entry.path,
    );
  const byName = Object.fromEntries(lists.map(([path, list]) => [pathText(path), list]));
  return (
    lists.length > 0 &&
    section(
      t("request.tools", { n: entries.filter((one) => !isMarker(one)).length }),
      entries.map(draw),
      copyButton(() => stringify(lists.length > 1 ? byName : lists[0][1], 2)),
    )
  );
}

/** Gemini takes one item in place of a list. @param {any} list @param {Path} path @returns {Entry[]} */
function listed(list, path) {
  if (!Array.isArray(list)) return [{ definition: list, path }];
  return list.map((definition, n) => ({ definition, path: [...path, n] }));
}

/** Gemini lists many functions in one tool, which may name a tool of its own too. @param {Entry} entry */
function declared({ definition, path }) {
  const name = DECLARATIONS.find((one) => definition?.[one]);
  if (!name) return [{ definition, path }];
  return Object.entries(definition).flatMap(([key, one]) =>
    key === name
      ? listed(one, [...path, key])
      : { definition: { [key]: one }, path: [...path, key] },
  );
}

/** @param {Entry} entry @param {boolean} opensItself @param {Folds} folds */
function tool({ definition, path }, opensItself, folds) {
  const key = pathText(path);
  const given = definition?.constructor === Object ? definition : { name: stringify(definition) };
  const wrapper = WRAPPERS.find((one) => given[one]?.constructor === Object) ?? "";
  const { [wrapper]: inner, ...outer } = given;
  const { name, description, ...rest } = { ...outer, ...inner };
  const isOpen = (folds.chosen.get(`${key} open`) ?? Number(opensItself)) > 0;
  return h(
    "div.tool-definition",
    { key },
    h(
      "button.json-fold.clipped",
      { "aria-expanded": isOpen, title: key, onclick: folds.set(`${key} open`, isOpen ? 0 : 1) },
      h("strong", null, asText(name === "" ? '""' : (name ?? rest.type ?? Object.keys(rest)[0]))),
      rest.cache_control && h("span.cache", null, " cache_control"),
      !isOpen && description && h("span.dim", null, ` ${asText(description).slice(0, 200)}`),
    ),
    isOpen && [
      description && h("p", null, asText(description)),
      jsonTree(description === "" ? { description, ...rest } : rest, folds, key),
    ],
  );
}
