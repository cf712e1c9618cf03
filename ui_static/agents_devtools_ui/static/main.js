/** Start the page, and keep each part in step with the data and the URL. */

import { byId, h } from "./core/dom.js";
import { feed, horizon, isFlooded, onFeed, startFeed } from "./core/feed.js";
import { language, t } from "./core/i18n.js";
import { Refresher } from "./core/refresher.js";
import { onRoute, param } from "./core/route.js";
import { restoreScroll } from "./core/scrolling.js";
import { drawBanners, refreshNotices } from "./frame/banners.js";
import { drawBar, refocusLanguage, refreshTotals } from "./frame/bar.js";
import { acceptDrops } from "./frame/files.js";
import { drawInstances, instances } from "./frame/instances.js";
import { listenForKeys } from "./frame/keyboard.js";
import { havePausesChanged, markTitle } from "./frame/pauses.js";
import { refreshPlayback } from "./frame/playback.js";
import { onProblems, refreshProblems } from "./frame/problems.js";
import { chooseTab, drawTabs, TABS, tab } from "./frame/tabs.js";
import { refreshInspector } from "./inspector/inspector.js";
import { findTheTime } from "./widgets/elapsed.js";

/**
 * A view's module exports `create(redraw)`, where `redraw` asks for a refresh at once.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => Promise<void>} refresh
 * @property {(event: KeyboardEvent) => boolean} [onKey] Says whether it used the key.
 */

/** @type {Map<string, View>} */
const views = new Map();
/** @type {View | undefined} */
let shown;
let revealed = "";
let dataShown = "";

/** A view's code and styles come only when it is opened. @param {string} name */
async function loadView(name) {
  const sheet = h("link", { rel: "stylesheet", href: `static/views/${name}.css` });
  const styled = new Promise((resume) => {
    sheet.onload = sheet.onerror = resume;
  });
  document.head.append(sheet);
  const [module] = await Promise.all([import(`./views/${name}.js`), styled]);
  return module.create(() => main.now());
}

async function refreshView() {
  const status = feed.status;
  if (!status) return;
  if (status.lastSeq > 0) await chooseTab();
  const isEmpty = status.lastSeq === 0 && !status.files;
  const name = isEmpty && !["sql", "sessions", "paused"].includes(tab()) ? "welcome" : tab();
  const view = views.get(name) ?? (await loadView(name));
  views.set(name, view);
  if (view !== shown) byId("view").replaceChildren(view.element);
  shown = view;
  const wanted = `${name} ${param("sel")}`;
  await view.refresh();
  restoreScroll();
  if (wanted !== revealed) {
    // A pane that follows a live run chooses its own place.
    view.element
      .querySelector(":is([data-selectable], .thread-head)[aria-current]:not([data-follows] *)")
      ?.scrollIntoView({ block: "nearest" });
  }
  revealed = wanted;
  byId("view").dataset.shows = name;
  if (document.querySelector("[data-since]")) await findTheTime();
  // Only now, so that the rules never hold up what the user came to see.
  refreshProblems();
}

let isFrameStale = false;

// The view goes first: the counts around it can follow a moment later.
const main = new Refresher(async () => {
  try {
    await refreshView();
  } finally {
    if (isFrameStale) for (const part of [playback, totals, instances]) part.now();
    isFrameStale = false;
  }
}, 10);
const inspector = new Refresher(refreshInspector, 50);
const playback = new Refresher(refreshPlayback, 200);
const totals = new Refresher(async () => {
  await Promise.all([refreshTotals(), refreshNotices()]);
}, 500);

function drawFrame() {
  drawTabs();
  const isInRun = param("run") !== null || param("withFile") !== null;
  document.body.classList.toggle("in-run", tab() === "runs" && isInRun);
  document.body.classList.toggle("in-sessions", tab() === "sessions");
  document.body.classList.toggle("in-paused", tab() === "paused");
  drawBar();
  drawBanners();
}

/** Whether the data on show differs from when this was last asked. */
function hasDataChanged() {
  const earlier = dataShown;
  const place = [horizon(), param("after"), param("at")];
  // The end of a flood counts too, since some reads have waited for it.
  dataShown = [feed.generation, feed.connection, isFlooded(), place].join();
  return dataShown !== earlier;
}

let isFrameDue = false;
let refreshesSeen = 0;

// First, so that a change of dataset is known before anything is read.
startFeed();

onFeed(() => {
  if (!isFrameDue) {
    isFrameDue = true;
    requestAnimationFrame(() => {
      isFrameDue = false;
      drawFrame();
    });
  }
  markTitle();
  if (havePausesChanged()) for (const part of [main, inspector]) part.now();
  if (feed.connection !== "connected" || !feed.status) return;
  playback.soon();
  const { refreshes, isRefreshing } = feed.status;
  const hasNewEvents = hasDataChanged();
  // Until the collector has refreshed its views, only the stream can show new events.
  const hasNewRows = refreshes !== refreshesSeen || (hasNewEvents && !isRefreshing);
  refreshesSeen = refreshes;
  const isEmpty = feed.status.lastSeq === 0; // and may have a process to greet
  if (hasNewRows || isEmpty || (hasNewEvents && tab() === "stream")) main.soon();
  if (hasNewRows) inspector.soon();
  if (hasNewEvents) for (const part of [totals, instances]) part.soon();
});

onRoute(() => {
  drawFrame();
  drawInstances();
  if (!feed.status) return;
  for (const part of [main, inspector]) part.now();
  if (hasDataChanged()) isFrameStale = true;
});

onProblems(() => {
  drawFrame();
  drawInstances();
  main.soon();
});

document.documentElement.lang = language;
byId("tabs").setAttribute("aria-label", t("views"));
acceptDrops();
listenForKeys(TABS, (event) => shown?.onKey?.(event));
drawFrame();
drawInstances();
refocusLanguage();
