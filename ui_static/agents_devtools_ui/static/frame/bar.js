/** The top bar: the connection, the counts and the actions. */

import { read } from "../core/api.js";
import { byId, h, patch } from "../core/dom.js";
import { feed, horizon } from "../core/feed.js";
import { count } from "../core/format.js";
import { LANGUAGES, language, t } from "../core/i18n.js";
import { go, href, param } from "../core/route.js";
import { store, stored } from "../core/storage.js";
import { button, closeMenu, facts } from "../widgets/controls.js";
import { hrefOfList } from "../widgets/sessions.js";
import { badge } from "../widgets/status.js";
import { exportMenu } from "./export.js";
import { pickFile } from "./files.js";
import { togglePause } from "./playback.js";
import { rateChart } from "./rate-chart.js";
import { noteFilled, tab } from "./tabs.js";

/** @type {import("../core/api.js").Row} */
let totals = { events: 0, errors: 0 };

export async function refreshTotals() {
  [totals] = await read("totals");
  noteFilled(totals.filled);
  drawBar();
}

export function drawBar() {
  const isFile = Boolean(feed.status?.files);
  const lag = feed.status?.lag ?? 0;
  const errors = href({ tab: "stream", errors: true, channels: null, q: null });
  patch(
    byId("bar"),
    h("h1", null, "agents-devtools"),
    h("span.connection", { role: "status" }, connection(isFile)),
    !isFile && rateChart,
    h(
      "div.counts",
      null,
      h("span.events", null, t("count.events", { n: totals.events })),
      totals.errors > 0 && h("a.errors", { href: errors }, t("count.errors", { n: totals.errors })),
      losses(),
      h("span.lag", { title: t("count.lag.hint") }, t("count.lag", { n: lag })),
      shippingLag("archive"),
      shippingLag("forward"),
    ),
    h(
      "div.actions",
      null,
      !isFile && button(t(param("at") === null ? "pause" : "resume"), togglePause),
      !isFile && button(t("clear"), clear, { title: t("clear.hint") }),
      h(
        "a.button",
        { href: hrefOfList(), "aria-current": (tab() === "sessions" && "page") || null },
        t("sessions"),
      ),
      button(t("open"), pickFile),
      exportMenu(drawBar),
      languageChoice(),
    ),
  );
}

/** @param {"archive" | "forward"} kind */
function shippingLag(kind) {
  const shipping = feed.status?.shipping?.[kind];
  if (!shipping) return null;
  const title = t("shipping.hint", { to: shipping.to });
  return h(`span.shipping.${kind}`, { title }, t(`shipping.${kind}`, { n: shipping.lag }));
}

function clear() {
  go({ after: horizon(), sel: null, run: null, from: null, to: null });
}

/** @param {boolean} isFile */
function connection(isFile) {
  if (feed.connection === "refused") return badge("error", t("connection.refused"));
  if (feed.connection === "away") return badge("error", t("connection.away"));
  if (feed.connection === "connecting") return badge("pending", t("connection.connecting"));
  if (feed.status?.isFollowing)
    return h("span", { title: t("logs.following.hint") }, badge("file", t("logs.following")));
  if (isFile)
    return badge("file", t(feed.status?.shows ? "connection.session" : "connection.file"));
  return param("at") === null
    ? badge("active", t("connection.live"))
    : badge("waiting", t("connection.paused"));
}

function losses() {
  const missing = totals.missing ?? 0;
  // The unreadable lines of a recording are among the missing events.
  const skipped = Math.max((feed.status?.skipped.count ?? 0) - (totals.unreadable ?? 0), 0);
  const unloadable = feed.status?.unloadable ?? 0;
  const bodies = totals.refused_bodies ?? 0;
  // A loss of unknown size counts as one event, at least.
  const uncounted = totals.uncounted_drops ?? 0;
  const dropped = (totals.dropped ?? 0) + uncounted;
  const lost = dropped + (totals.refused ?? 0) + missing + skipped + unloadable + bodies;
  const where = facts([
    [t("lost.client"), `${uncounted ? "≥ " : ""}${count(dropped)}`],
    [t("lost.refused"), count(totals.refused ?? 0)],
    [t("lost.bodies"), bodies > 0 && count(bodies)],
    [t("lost.missing"), missing > 0 && count(missing)],
    [t("lost.skipped"), skipped > 0 && count(skipped)],
    [t("lost.unloadable"), unloadable > 0 && count(unloadable)],
    [t("lost.ring"), !feed.status?.files && count(feed.status?.evicted ?? 0)],
  ]);
  const reports = href({
    tab: "stream",
    channels: "agents:devtools",
    instance: null,
    errors: null,
    q: null,
  });
  return h(
    "details.menu.losses",
    null,
    h(
      lost ? "summary.count.warn" : "summary.count",
      null,
      t(bodies || uncounted ? "count.lostAtLeast" : "count.lost", { n: lost }),
    ),
    h(
      "div.popup",
      null,
      where,
      lost > skipped + unloadable && h("a", { href: reports }, t("lost.reports")),
    ),
  );
}

/** A change of language reloads the page, which loses the focus. */
export function refocusLanguage() {
  if (stored("choosing-language", "tab")) byId("language").focus();
  store("choosing-language", false, "tab");
}

function languageChoice() {
  /** @param {Event} event */
  const onchange = (event) => {
    store("language", /** @type {HTMLSelectElement} */ (event.target).value);
    store("choosing-language", true, "tab");
    location.reload();
  };
  const options = Object.entries(LANGUAGES).map(([value, name]) =>
    h("option", { value, selected: value === language, lang: value }, name),
  );
  return h("select", { id: "language", "aria-label": t("language"), onchange }, options);
}

addEventListener("click", ({ target }) => {
  const clicked = /** @type {Element} */ (target);
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(clicked) || clicked.closest("button, a")) closeMenu(menu);
  }
});
