/** Lines of the user's code, as links that open their editor. */

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { store, stored } from "../core/storage.js";

/** @type {Record<string, string>} */
const EDITORS = {
  "VS Code": "vscode://file{path}:{line}",
  Cursor: "cursor://file{path}:{line}",
  PyCharm: "pycharm://open?file={path}&line={line}",
  Zed: "zed://file{path}:{line}",
  Windsurf: "windsurf://file{path}:{line}",
  VSCodium: "vscodium://file{path}:{line}",
};
const PLACE = /^(.+?):(\d+)(?: in (.*))?$/s;
// Not a network share, which a stranger's recording could use to make the editor call out.
const LOCAL = /^(\/(?![/\\])|[A-Za-z]:[/\\])/;
const IN_A_SENTENCE = /(?<= at )((?:\/|[A-Za-z]:\\)[^\n"]{1,500}?:\d+)(?= in )/;

const editor = () => Object.keys(EDITORS).find((name) => name === stored("editor")) ?? "VS Code";

/** @param {string} path @param {string} line */
function address(path, line) {
  const parts = path.toWellFormed().replace(/^\//, "").split(/[/\\]/);
  const encoded = parts.map((part) => encodeURIComponent(part).replace(/^(\w)%3A$/, "$1:"));
  return EDITORS[editor()].replace("{line}", line).replace("{path}", () => `/${encoded.join("/")}`);
}

/** @param {string} place `path:line`, perhaps with ` in function` */
export function location(place) {
  const [, path, line, name] = PLACE.exec(place) ?? [];
  if (!path) return h("span.location", null, place);
  const label = `${path.split(/[/\\]/).at(-1)}:${line}`;
  const link = LOCAL.test(path)
    ? h(
        "a",
        { href: address(path, line), title: path, "data-path": path, "data-line": line },
        label,
      )
    : h("span", { title: path }, label);
  return h("span.location", null, link, name && h("span.dim", null, ` ${name}`));
}

/** A finding's words, with the line that they name as a link. @param {string} text */
export function withLocations(text) {
  return text.split(IN_A_SENTENCE).map((part, n) => (n % 2 ? location(part) : part));
}

/** @param {string} place @param {string | null} [text] */
export function sourceLine(place, text) {
  return h("div.source-line", null, location(place), text && h("code", null, text));
}

export function editorChoice() {
  /** @param {Event} event */
  const onchange = (event) => {
    store("editor", /** @type {HTMLSelectElement} */ (event.target).value);
    for (const link of document.querySelectorAll("a[data-line]")) {
      const { path = "", line = "" } = /** @type {HTMLElement} */ (link).dataset;
      link.setAttribute("href", address(path, line));
    }
  };
  const options = Object.keys(EDITORS).map((name) =>
    h("option", { selected: name === editor() }, name),
  );
  return h("select.editor", { "aria-label": t("editor"), title: t("editor"), onchange }, options);
}
