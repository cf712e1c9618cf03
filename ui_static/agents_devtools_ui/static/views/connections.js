/** Sockets: how long each lived, and how it ended. */

import { read } from "../core/api.js";
import { h, patch } from "../core/dom.js";
import { isLive } from "../core/feed.js";
import { clock, duration, instanceName, millis } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { href, selected } from "../core/route.js";
import { howToFill } from "../frame/tabs.js";
import { emptyState, selectable, table } from "../widgets/controls.js";
import { Pager } from "../widgets/pager.js";
import { badge, cause, tone } from "../widgets/status.js";

/** @typedef {import("../core/api.js").Row} Row */

/** @returns {import("../main.js").View} */
export function create() {
  const element = h("div.connections.scrolls");
  const pager = new Pager("connections", 80);
  /** @type {Row[]} */
  let rows = [];
  let latest = 0;

  function draw() {
    if (rows.length === 0)
      return patch(
        element,
        emptyState(t("connections.none"), t("connections.hint"), howToFill("connections")),
      );
    const now = isLive() ? Math.max(Date.now(), latest) : latest;
    const lives = rows.map((row) => {
      const end = millis(
        row.closed_at ?? row.lost_at ?? (row.status === "open" ? now : row.opened_at),
      );
      return [millis(row.opened_at ?? end), end];
    });
    const first = Math.min(...lives.flat());
    const width = Math.max(...lives.flat()) - first || 1;
    const headings = [
      t("status"),
      t("connection"),
      t("connections.opened"),
      t("connections.life"),
      `>${t("duration")}`,
      t("connections.close"),
    ];
    const drawn = rows.map((row, n) => socket(row, lives[n], first, width));
    patch(element, table("sockets", headings, drawn), pager.controls());
  }

  setInterval(() => {
    if (
      element.isConnected &&
      !document.hidden &&
      isLive() &&
      rows.some((row) => row.status === "open")
    )
      draw();
  }, 1000);

  async function refresh() {
    const [page, [last]] = await Promise.all([pager.rows(selected("connection")), read("latest")]);
    rows = page;
    latest = millis(last.ts ?? 0);
    draw();
  }

  return { element, refresh };
}

/** @param {Row} row @param {number[]} life @param {number} first @param {number} width */
function socket(row, [start, end], first, width) {
  const sel = `connection:${row.first_seq}`;
  const state = row.abnormal ? "abnormal" : row.status;
  const style = `margin-left:${((start - first) / width) * 99}%;width:${((end - start) / width) * 99}%`;
  return h(
    "tr",
    selectable(sel, row.first_seq === selected("connection")),
    h("td", null, row.status === "refused" ? badge(state, t("status.refused")) : badge(state)),
    h(
      "td.identity",
      null,
      h("a.clipped", { href: href({ sel }), title: row.connection_id }, row.connection_id),
      h("span.clipped.dim", null, instanceName(row.instance)),
    ),
    h("td.time", null, clock(row.status === "refused" ? row.closed_at : row.opened_at)),
    h("td.life", null, h(`i.${tone(state)}`, { style, "data-status": row.status })),
    h(
      "td.figure",
      null,
      row.status === "open" ? `≥ ${duration(end - start)}` : duration(row.duration_ms),
    ),
    h("td.ending", null, ending(row)),
  );
}

/** @param {Row} row */
function ending({ status, close_code: code, reason, abnormal }) {
  if (status === "lost") return t("connections.lost");
  if (status === "unknown") return t("connections.unknown");
  const meaning = code >= 4000 && code < 5000 ? t("code.application") : word("code", code, "");
  return [
    code !== null && h("span", null, h("strong", null, code), ` ${meaning}`),
    abnormal === null && status === "closed" && h("span", null, t("connections.unseen")),
    reason && h("span.dim", null, cause(reason)),
  ];
}
