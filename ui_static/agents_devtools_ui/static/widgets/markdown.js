/** The Markdown that models write, as DOM nodes. Markup stays text, and no image is fetched. */

import { h } from "../core/dom.js";

/** @typedef {import("../core/dom.js").Leaf} Leaf */

const FENCE = /^\s{0,3}(```|~~~)/;
const HEADING = /^#{1,6}\s+(.*)/;
const ITEM = /^(\s{0,24})(?:[-*]|(\d{1,9})[.)])\s+(.*)/;
const TABLE_RULE = /^[\s|:]*-[\s|:-]*$/;
// Stars in `**kwargs`, `*.py` and `2**8` are no emphasis. Every repeat is bounded, so that hostile text cannot make matching slow.
const INLINE =
  /`([^`\n]{1,500})`|(?<![A-Za-z\d*\\/])\*\*(?![\s*/.])((?:(?!\*\*).){1,500}?)(?<![\s\\/(,])\*\*(?![A-Za-z\d/])|(?<![\w*\\/.])\*(?![\s*/.,)])([^*\n]{1,300})(?<![\s\\/(,])\*(?![\w*/]|\.\w)|!?\[([^\]\n]{1,300})\]\((https?:\/\/[^\s)]{1,2000})\)/g;
const CELL = /((?:\\\||`[^`]{1,500}`|[^|])*)\|/gy;
const [MOST_LINES, MOST_CELLS] = [400, 20];

/** @param {string} text */
export function markdown(text) {
  const lines = text.split(/\r?\n/);
  const rest = lines.splice(MOST_LINES);
  /** @type {Leaf[]} */
  const blocks = [];
  while (lines.length) blocks.push(block(lines));
  return h("div.markdown", null, blocks, rest.length > 0 && h("p", null, rest.join("\n")));
}

/** Remove the leading lines that pass `test`. @param {string[]} lines @param {(line: string) => unknown} test */
function takeWhile(lines, test) {
  const end = lines.findIndex((line) => !test(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/** Remove one block from `lines`. @param {string[]} lines @returns {Leaf} */
function block(lines) {
  const [first, second = ""] = lines;
  if (ITEM.test(first)) return list(lines);
  if (first.includes("|") && second.includes("|") && TABLE_RULE.test(second)) return table(lines);
  if (first.startsWith(">")) {
    const quoted = takeWhile(lines, (line) => line.startsWith(">"));
    return h("blockquote", null, inline(quoted.map((line) => line.replace(/^> ?/, "")).join("\n")));
  }
  lines.shift();
  if (FENCE.test(first)) {
    const code = takeWhile(lines, (line) => !FENCE.test(line));
    lines.shift();
    return h("pre", null, code.join("\n"));
  }
  if (!first.trim()) return null;
  if (/^(-{3,}|\*{3,})$/.test(first.trim())) return h("hr");
  const heading = HEADING.exec(first);
  if (heading) return h("p.title", null, inline(heading[1]));
  const startsBlock = (/** @type {string} */ line) =>
    !line.trim() || /^[>|]/.test(line) || [FENCE, HEADING, ITEM].some((form) => form.test(line));
  return h(
    "p",
    null,
    inline([first, ...takeWhile(lines, (line) => !startsBlock(line))].join("\n")),
  );
}

/** @param {string[]} lines @returns {HTMLElement} */
function list(lines) {
  const [, indent, start] = ITEM.exec(lines[0]) ?? [];
  const items = [];
  for (let item = ITEM.exec(lines[0]); item?.[1] === indent; item = ITEM.exec(lines[0] ?? "")) {
    if (Boolean(item[2]) !== Boolean(start)) break;
    lines.shift();
    const isDeeper = (ITEM.exec(lines[0] ?? "")?.[1].length ?? 0) > indent.length;
    items.push(h("li", { value: item[2] }, inline(item[3]), isDeeper && list(lines)));
  }
  return h(start ? "ol" : "ul", { start }, items);
}

/** @param {string[]} lines */
function table(lines) {
  const [head, , ...body] = takeWhile(lines, (line) => line.includes("|"));
  const row = (/** @type {string} */ tag, /** @type {string} */ line) => {
    const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
    const cells = [...`${inner} |`.matchAll(CELL)].map(([, cell]) => cell.replaceAll("\\|", "|"));
    if (cells.length > MOST_CELLS) cells.push(cells.splice(MOST_CELLS).join("|"));
    return h(
      "tr",
      null,
      cells.map((cell) => h(tag, null, inline(cell.trim()))),
    );
  };
  return h(
    "table",
    null,
    row("th", head),
    body.map((line) => row("td", line)),
  );
}

/** @param {string} text @returns {Leaf[]} */
function inline(text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, strong, stressed, label, url] = match;
    nodes.push(text.slice(end, match.index));
    if (code) nodes.push(h("code", null, code));
    else if (strong) nodes.push(h("strong", null, inline(strong)));
    else if (stressed) nodes.push(h("em", null, stressed));
    else
      nodes.push(
        h("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, label),
      );
    end = match.index + whole.length;
  }
  return [...nodes, text.slice(end)];
}
