/** The commands that run the agent again. The page only ever offers their text. */

import { read, request, scope } from "../core/api.js";
import { h } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { copyButton } from "../widgets/controls.js";
import { replayedNote } from "../widgets/replayed.js";
import { section, shellWord } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {"COMMAND" | "FILE" | "ID" | "TOOLS"} Blank */
/** @typedef {string | {blank: Blank}} Word Shell text, or what the user has to fill in. */

/** A recording may come from anyone, and no quoting is safe in every shell and terminal. */
const PLAIN_NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_ .:/@+-]{0,199}$/u;

/** @type {{key: string, source: Row} | null} */
let latest = null;

/** What `rerunSections` needs, or null if there is nothing to replay. @param {Row} row a span */
export async function rerunPlace(row) {
  if (!isCall(row) && row.kind !== "tool" && row.parent_id !== null) return null;
  const [place] = await read("replay_place", { seq: row.first_seq });
  if (!place.calls) return null;
  // An open span is described again with each event, and the answer takes a look at every session.
  const key = `${feed.generation} ${row.first_seq}`;
  if (latest?.key === key) return { ...place, ...latest.source };
  const query = new URLSearchParams({ dataset: scope().dataset ?? "", sender: row.sender ?? "" });
  latest = { key, source: await request(`api/replay-source?${query}`) };
  return { ...place, ...latest.source };
}

const isCall = (/** @type {Row} */ row) => row.kind === "llm" && Boolean(row.request);

/** @param {Row} row @param {Row} place */
export function rerunSections(row, place) {
  const isTapped = row.instance.startsWith("tap/");
  // The id of a sender under `run --tap` begins with that of its launch.
  const isTap = isTapped && !/^[0-9a-f_][0-9a-f]{23}$/.test(row.sender ?? "");
  const { before, file, exported, hint } = sourceOf(place.files);
  // The recorded command line is only for the eye: it names no venv, and is cut short.
  /** @type {Word[]} */
  const command = isTap || place.has_command ? [] : ["--", { blank: "COMMAND" }];
  const tapTools = isTapped && place.has_tools;
  /** @param {Word[]} flags */
  const replay = (flags) => [
    ...before,
    [isTap ? "agents-devtools tap --replay" : "agents-devtools replay", file, ...flags, ...command],
  ];
  const hints = [hint, isTap && t("rerun.stopTap"), tapTools && t("rerun.tapTools")];
  const allTools = tapTools ? ["--live-tools all"] : [];
  const tools = isTapped ? [] : place.within_tools;
  const flags = tools.length > 0 ? ["--live-tools", toolList(tools)] : allTools;
  const pausing =
    !isTapped &&
    (isCall(row) || place.was_seen_to_run) &&
    offer(t("rerun.break"), replay(["--break", callName(row.span_id), ...flags]), [
      t(isCall(row) ? "rerun.breakCall" : "rerun.breakTool"),
      tools.length > 0 && t("rerun.breakWithin", { n: tools.length }),
      ...hints,
    ]);
  if (isCall(row))
    return [
      pausing,
      offer(t("rerun.title"), replay(["--live-from", callName(row.span_id), ...flags]), [
        t("rerun.explained", { n: place.replaced }),
        tools.length > 0 && t("rerun.within", { n: tools.length }),
        ...hints,
      ]),
    ];
  if (row.parent_id !== null) return pausing;
  const saving = [...exported, "--run", name(row.run_id), "-o run.ndjson"];
  return [
    pausing,
    offer(t("rerun.whole"), replay(allTools), [!isTapped && t("rerun.offline"), ...hints]),
    offer(t("rerun.export"), [...tokenLines(place.files), saving], []),
  ];
}

/** @param {string} text @returns {Word} */
const name = (text) => (PLAIN_NAME.test(text) ? shellWord(text) : { blank: "ID" });

/** A short number would mean the call at that place. @param {string} id @returns {Word} */
const callName = (id) => (/^\d{1,6}$/.test(id) ? { blank: "ID" } : name(id));

/** @param {(string | null)[]} tools @returns {Word} */
function toolList(tools) {
  const isExact = tools.every((one) => one && one !== "all" && PLAIN_NAME.test(one));
  return isExact ? shellWord(tools.join(",")) : { blank: "TOOLS" };
}

/** @param {string[]} files */
const isFromCollector = (files) => files.length === 0 && !scope().dataset;

/** The shell asks for the token, so it is neither shown nor in the shell's history.
 * @param {string[]} files @returns {Word[][]} */
function tokenLines(files) {
  const isAsked = isFromCollector(files) && document.body.dataset.token;
  return isAsked ? [["printf 'Token: ' && read -rs token"]] : [];
}

/**
 * The one `file` that a replay reads, the lines `before` it that make it, and the start of an export.
 * @param {string[]} files
 * @returns {{before: Word[][], file: Word, exported: Word[], hint: string | false}}
 */
function sourceOf(files) {
  const asking = tokenLines(files);
  /** @type {Word[]} */
  const sources = isFromCollector(files)
    ? ["--url", shellWord(location.origin + location.pathname.replace(/\/$/, ""))]
    : files.map((one) => (/[\p{C}\\\ufffd]/u.test(one) ? { blank: "FILE" } : shellWord(one)));
  if (sources.length === 0) sources.push({ blank: "FILE" });
  const token = asking.length > 0 ? ['AGENTS_DEVTOOLS_TOKEN="$token"'] : [];
  const exported = [...token, "agents-devtools export", ...sources];
  const hint = asking.length > 0 && t("rerun.token");
  if (sources.length === 1) return { before: [], file: sources[0], exported, hint };
  // The shell names the file, so each run of these lines has a new one.
  const before = [...asking, ["copy=$(mktemp)"], [...exported, '--format ndjson -o "$copy"']];
  return { before, file: '"$copy"', exported, hint };
}

/** @param {string} title @param {Word[][]} lines @param {(string | false)[]} sentences */
function offer(title, lines, sentences) {
  const textOf = (/** @type {Word} */ one) => (typeof one === "string" ? one : one.blank);
  const text = lines.map((line) => line.map(textOf).join(" ")).join(" &&\n");
  const blanks = new Set(lines.flat().flatMap((one) => (typeof one === "string" ? [] : one.blank)));
  const shown = lines.flatMap((line, n) => [
    n > 0 && " &&\n",
    line.flatMap((one, place) => [
      place > 0 && " ",
      h(typeof one === "string" ? "span" : "var", null, textOf(one)),
    ]),
  ]);
  const said = sentences.filter(Boolean).join(" ");
  return section(
    title,
    [
      said && h("p.dim", null, said),
      h("pre.rerun", null, shown),
      [...blanks].map((blank) => h("p.dim.blank", null, t(`rerun.blank.${blank}`))),
    ],
    copyButton(() => text),
  );
}

/** What a re-run has done to a span. @param {Row} row */
export function rerunNotes(row) {
  const { fault, replay_of: number, replay_reply: flaw } = row.attributes ?? {};
  return [
    row.replayed &&
      h(
        "p.callout.quiet",
        null,
        number === undefined ? replayedNote(row) : t("rerun.replayed", { n: number }),
      ),
    row.replayed &&
      flaw &&
      h("p.callout.warn", null, t(flaw === "cut" ? "rerun.cut" : "rerun.redacted")),
    typeof fault === "string" && h("p.callout.warn", null, t("rerun.fault", { fault })),
  ];
}
