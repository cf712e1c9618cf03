/** An event in the inspector. */

import { read, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, instanceName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { href } from "../core/route.js";
import { copyButton, facts, table } from "../widgets/controls.js";
import { mark } from "../widgets/status.js";
import { HOME_TABS, jsonSection, links, section } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */

const KNOWN_FIELDS = ["type", "agent", "name", "payload", "timestamp"];

/** @param {number} seq @returns {Promise<import("./inspector.js").Details | null>} */
export async function describe(seq) {
  const [row] = await read("event", { seq, at: null });
  if (!row) return null;
  const { event } = row.envelope;
  const about = { seq, instance: row.instance, subject: row.subject, at: null };
  const hasState = row.type === "state:update" && event.payload?.snapshot !== undefined;
  const [related, [state]] = await Promise.all([
    row.subject !== null || row.channel === "agents:message" ? read("related", about) : [],
    hasState ? read("state_changes", about) : [],
  ]);
  const unknown = Object.entries(event).filter(([field]) => !KNOWN_FIELDS.includes(field));
  return {
    isFinal: true,
    title: [row.level !== "info" && mark(row.level), row.type],
    body: (folds) => [
      facts([
        [t("time"), dateTime(row.ts)],
        [t("instance"), instanceName(row.instance)],
        [t("channel"), row.channel],
        [t("event"), [`#${seq} `, copyButton(() => stringify(row.envelope), t("copyJson"))]],
      ]),
      links(row.instance, [{ tab: "stream" }, ...targets(related)]),
      state && stateChanges(state),
      jsonSection(t("payload"), event.payload, folds),
      unknown.length > 0 && jsonSection(t("otherFields"), Object.fromEntries(unknown), folds),
    ],
  };
}

/** @param {Row[]} related */
function targets(related) {
  /** @type {Map<string, import("../core/route.js").Changes>} */
  const byTab = new Map([["timeline", {}]]);
  for (const { kind, first_seq, run_id } of related) {
    const sel = `${kind === "turn" ? "span" : kind}:${first_seq}`;
    if (sel.startsWith("span")) byTab.set("runs", { sel, run: run_id });
    if (kind === "turn") byTab.set("recovery", { sel });
    byTab.set(HOME_TABS[kind] ?? "timeline", { sel });
  }
  return [...byTab].map(([tab, changes]) => ({ tab, ...changes }));
}

/** @param {Row} state */
function stateChanges({ earlier, changes }) {
  const since = h(
    "a",
    { href: href({ sel: `event:${earlier}` }) },
    t("state.since", { seq: `${earlier}` }),
  );
  const cell = (/** @type {boolean} */ isThere, /** @type {unknown} */ value) =>
    isThere ? stringify(value).slice(0, 500) : "";
  const rows = changes
    .slice(0, 100)
    .map((/** @type {Row} */ change) =>
      h(
        "tr",
        null,
        h("td.json-key", null, change.key),
        h("td", null, h("del", null, cell(change.was_there, change.before))),
        h("td", null, h("ins", null, cell(change.is_there, change.after))),
      ),
    );
  const content = rows.length
    ? table("changes", [t("state.key"), t("state.before"), t("state.after")], rows)
    : h("p.dim", null, t("state.same"));
  return section(t("state.changes"), content, since);
}
