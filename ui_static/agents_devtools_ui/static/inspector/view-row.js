/** An incident, a schedule or a connection in the inspector. */

import { read } from "../core/api.js";
import { t } from "../core/i18n.js";
import { badge, scheduleBadge } from "../widgets/status.js";
import { HOME_TABS, itsEvents, jsonSection, links } from "./parts.js";

/** @param {number} seq @param {string} kind @returns {Promise<import("./inspector.js").Details | null>} */
export async function describe(seq, kind) {
  const [row] = Object.hasOwn(HOME_TABS, kind) ? await read(kind, { seq }) : [];
  if (!row) return null;
  const id = row[`${kind}_id`];
  const shown = Object.entries(row).filter(
    ([key, value]) => value !== null && !key.endsWith("_seq"),
  );
  return {
    title: [kind === "schedule" ? scheduleBadge(row) : badge(row.status), row.callback ?? id],
    body: (folds) => [
      links(row.instance, [
        itsEvents(row, id),
        { tab: "timeline", sel: `event:${row.first_seq}` },
        { tab: HOME_TABS[kind] },
        row.run_id && { tab: "runs", run: row.run_id, sel: null },
      ]),
      jsonSection(t("inspector.row", { view: `${kind}s` }), Object.fromEntries(shown), folds),
    ],
  };
}
