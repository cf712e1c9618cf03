/** What a model call changed since the previous one of its conversation, and what that cost. */

import { h } from "../core/dom.js";
import { t, word } from "../core/i18n.js";
import { href } from "../core/route.js";
import { exchanged, markedWords, missText, partName } from "../widgets/context-words.js";
import { section } from "./parts.js";
import { pathText } from "./pointers.js";

/** @typedef {import("../core/api.js").Row} Row */

/** @type {Record<string, import("../core/i18n.js").Key>} */
const RELATIONS = {
  compacts: "changes.compaction",
  resumes: "changes.resumed",
  retries: "changes.retry",
  "side call": "changes.sideCall",
};

/** @param {Row} miss */
export function missCallout(miss) {
  return h(
    miss.is_compaction ? "div.callout.quiet" : "div.callout.warn",
    null,
    missText(miss),
    miss.text_before !== null && h("p", null, exchanged(miss.text_before, miss.text_after)),
  );
}

/**
 * @param {Row} changes
 * @param {Row | null} before For each changed message, its items in the previous request.
 * @param {Row} after The same in this one. @param {import("./pointers.js").Pointers} pointers
 */
export function changesSection(changes, before, after, pointers) {
  const { model, settings, tools, messages, counts, ...previous } = changes;
  const old = (/** @type {number} */ n) => (before?.[n] ? pathText(before[n][0]) : `#${n + 1}`);
  const own = (/** @type {number} */ n) => (after[n] ? pointers.name(after[n][0]) : `#${n + 1}`);
  /** @param {string} title @param {import("../core/dom.js").Child} content */
  const entry = (title, content) =>
    h("div.message", null, h("div.section-head.dim", null, title), h("p", null, content));
  const changed = (/** @type {Row} */ { how, kind, name, was, now, words, preview }) =>
    entry(
      [
        word("change", how),
        partName(kind, name),
        was != null &&
          (how === "moved" ? `${old(was)} → ${own(now)}` : now === null ? old(was) : own(now)),
      ]
        .filter(Boolean)
        .join(" · "),
      words ? markedWords(words) : kind !== "tools" && preview,
    );
  const tally = Object.entries(counts).map(([how, n]) => `${word("change", how)} ${n}`);
  const unlisted =
    previous.tool_changes -
    tools.length -
    messages.length +
    ["removed", "moved", "edited"].reduce((n, how) => n + (counts[how] ?? 0), 0);
  const relation = RELATIONS[previous.relation];
  const link = href({ sel: `span:${previous.seq}`, run: previous.run_id });
  return section(
    t("changes.title"),
    [
      relation && h("p", null, t(relation)),
      h(
        "p.dim",
        null,
        tally.length ? t("changes.messages", { list: tally.join(", ") }) : t("changes.none"),
      ),
      model && entry(t("model"), exchanged(model[0], model[1])),
      settings.map((/** @type {string[]} */ [name, before, after]) =>
        entry(name, exchanged(before, after)),
      ),
      [...tools, ...messages].map(changed),
      unlisted > 0 && h("p.dim", null, t("changes.more", { n: unlisted })),
    ],
    h("a", { href: link }, t("changes.previous")),
  );
}
