/** Save everything, or only what the view shows, whose size is stated first. */

import { request, scope } from "../core/api.js";
import { download, h } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t, word } from "../core/i18n.js";
import { report } from "../core/refresher.js";
import { numberParam, param } from "../core/route.js";
import { streamFilters } from "../views/stream/filters.js";
import { button } from "../widgets/controls.js";
import { tab } from "./tabs.js";

/** @type {{asked: string, events: number, things: number, leftOut: number} | null} */
let counted = null;

/** Null for a view that does not show events, or things made of them. */
function shownFilters() {
  const view = tab();
  const [start, end] = [numberParam("from"), numberParam("to")];
  if (view === "problems" && param("about") !== null)
    return { ...scope(), view: "runs", run: param("about") };
  const own = {
    stream: streamFilters(),
    runs: { run: param("run"), status: param("status"), search: param("find") },
    problems: {},
    timeline: start !== null && end !== null && start < end ? { start, end } : {},
    schedules: { callback: param("callback") },
    recovery: {},
    connections: {},
  }[view];
  return own ? { ...scope(), view, ...own } : null;
}

/** @param {object} filters */
const save = (filters) => () => {
  const name = `agents-devtools-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.ndjson`;
  download(`api/export?filters=${encodeURIComponent(JSON.stringify(filters))}`, name);
};

/** @param {() => void} redraw */
export function exportMenu(redraw) {
  const filters = shownFilters();
  const size = counted?.asked === JSON.stringify(filters) ? counted : null;
  async function count() {
    const asked = JSON.stringify(filters);
    counted = { asked, ...(await request("api/export/size", { method: "POST", body: asked })) };
    redraw();
  }
  const ontoggle = (/** @type {any} */ { target }) => {
    counted = null;
    if (target.open && filters) count().catch(report);
    redraw();
  };
  const events = (/** @type {number} */ n) => t("count.events", { n });
  const things = size?.things ? `${word("tab", filters?.view ?? "")}: ${size.things} · ` : "";
  const choice = (/** @type {HTMLElement} */ offer, /** @type {string} */ amount) => {
    offer.append(" ", h("span.dim", null, amount));
    return offer;
  };
  return h(
    "details.menu.export",
    { ontoggle },
    h("summary.button", null, t("export")),
    h(
      "div.popup",
      null,
      choice(
        button(t("export.all"), save({ dataset: param("file") })),
        events(feed.status?.events ?? 0),
      ),
      filters &&
        choice(
          button(t("export.filtered"), save(filters), { disabled: !size?.events }),
          size ? things + events(size.events) : "…",
        ),
      size &&
        size.leftOut > 0 &&
        h(
          "p.dim",
          { style: "padding:2px 10px 6px;white-space:normal" },
          t("export.leftOut", { n: size.leftOut }),
        ),
    ),
  );
}
