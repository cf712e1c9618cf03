/** Choose the session or the file to compare with. */

import { h } from "../../core/dom.js";
import { feed } from "../../core/feed.js";
import { t } from "../../core/i18n.js";
import { go, param } from "../../core/route.js";
import { isSession, listSessions, nameOf } from "../../widgets/sessions.js";

/** @typedef {import("../../core/api.js").Row} Row */

/** The newest ones, and the chosen one however old it is. @returns {Promise<Row[]>} */
export async function otherSessions() {
  const [shown, chosen] = [param("file") ?? feed.status?.session, param("withFile") ?? ""];
  /** @type {Row[]} */
  const found = (await listSessions({ limit: "30" })).sessions;
  if (isSession(chosen) && !found.some((one) => one.id === chosen))
    found.push(...(await listSessions({ ids: chosen })).sessions);
  return found.filter((one) => one.id !== shown && one.recording === "kept" && one.runs !== 0);
}

/** @param {Row[]} sessions @param {string} label of the choice of none */
export function sessionChooser(sessions, label) {
  const chosen = param("withFile");
  const onchange = (/** @type {any} */ event) => go({ with: null, withFile: event.target.value });
  const option = (/** @type {Row} */ one) =>
    h("option", { key: one.id, value: one.id, selected: one.id === chosen }, nameOf(one));
  return (
    sessions.length > 0 &&
    h(
      "select.of-session",
      { "aria-label": label, onchange },
      h(
        "option",
        { value: "", selected: !isSession(chosen) },
        isSession(chosen) ? t("compare.noSession") : label,
      ),
      sessions.map(option),
    )
  );
}
