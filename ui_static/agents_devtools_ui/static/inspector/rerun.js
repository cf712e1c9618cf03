/** The command that runs the agent again up to a model call. The page only ever offers its text. */

import { h } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { copyButton } from "../widgets/controls.js";
import { section, shellWord } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */

/** @param {Row} row a span @param {Row} place its row of `replay_place` */
export function rerunSection(row, { number, command }) {
  const files = feed.status?.files ?? [feed.status?.recording];
  const file = files.length === 1 && files[0];
  const flags = `--replay ${file ? shellWord(file) : '"$fork"'} --live-from ${number}`;
  const lines = [
    // The shell names the file, so each run of these lines has a new one.
    !file && "fork=$(mktemp)",
    !file &&
      `agents-devtools export --url ${shellWord(location.origin)} --format ndjson -o "$fork"`,
    row.instance.startsWith("tap/")
      ? `agents-devtools tap ${flags}`
      : `agents-devtools run ${flags} -- ${command ? requoted(command) : "COMMAND"}`,
  ];
  const text = lines.filter(Boolean).join(" &&\n");
  return section(
    t("rerun.title"),
    [h("p.dim", null, t("rerun.explained", { n: number })), h("pre.rerun", null, text)],
    copyButton(() => text),
  );
}

/** A recorded command line quotes only for the eye, and may come from anyone. @param {string} command */
function requoted(command) {
  const words = [...command.matchAll(/(["'])((?:\\.|(?!\1).)*)\1(?= |$)|\S+/g)];
  const unescaped = (/** @type {string} */ text) =>
    text.replace(/\\(.)/g, (_, sign) => (sign === "n" ? "\n" : sign));
  return words
    .map(([word, quote, inside]) => shellWord(quote ? unescaped(inside) : word))
    .join(" ");
}

/** What a re-run has done to a call. @param {Row} row */
export function rerunNotes({ replayed, attributes }) {
  const { fault, replay_of: number, replay_reply: flaw } = attributes ?? {};
  return [
    replayed && h("p.callout.quiet", null, t("rerun.replayed", { n: number ?? "?" })),
    replayed &&
      flaw &&
      h("p.callout.warn", null, t(flaw === "cut" ? "rerun.cut" : "rerun.redacted")),
    typeof fault === "string" && h("p.callout.warn", null, t("rerun.fault", { fault })),
  ];
}
