/** Spans and events on a time axis, with a lane for each instance. */

import { read, scope } from "../core/api.js";
import { h, patch } from "../core/dom.js";
import { feed, horizon, isLive } from "../core/feed.js";
import { clock, duration } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { Refresher } from "../core/refresher.js";
import { adjust, go, numberParam, param, selected } from "../core/route.js";
import { button, emptyState, toggle } from "../widgets/controls.js";
import { offsetPager, skipOf } from "../widgets/pager.js";
import { fetchLanes, fetchOverview, locateSelection, timesOf } from "./timeline/data.js";
import { watchDrag, watchLanes } from "./timeline/gestures.js";
import { paintHead, paintLanes, xOf } from "./timeline/paint.js";
import { Scale } from "./timeline/scale.js";
import { createSummary } from "./timeline/summary.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("./timeline/paint.js").Window} Window */

const LANES = 16;
const PADDING = 0.015;
const NARROWEST_MS = 0.05;
const LONG_SILENCE_MS = 3_600_000;

/** @param {() => void} redraw @returns {import("../main.js").View} */
export function create(redraw) {
  const element = h("div.timeline");
  const canvas = (/** @type {string} */ label) =>
    /** @type {HTMLCanvasElement} */ (h("canvas", { role: "img", "aria-label": label }));
  const [head, body] = [canvas(t("timeline.overview")), canvas(t("timeline.lanes"))];
  const tip = h("div.tip", { hidden: true });
  const chart = h("div.lanes", { "data-own": true, tabindex: 0 }, head, body, tip);
  const summary = createSummary(() => ({ ...timesOf(inView()), now: whole().now }));
  /** @type {Row} */
  let extent = { first: null };
  /** @type {{names: Row[], overview: Row[], lanes: import("./timeline/layout.js").Lane[]}} */
  const shown = { names: [], overview: [], lanes: [] };
  /** @type {import("./timeline/paint.js").Target[]} */
  let targets = [];
  let [fetchedFor, revealed, summarised] = ["", "", ""];

  const overview = new Refresher(async () => {
    if (extent.first !== null) shown.overview = await fetchOverview(whole());
    paint();
  }, 200);

  /** @returns {Window} */
  function whole() {
    const now = extent.has_running && isLive() ? Math.max(Date.now(), extent.last) : extent.last;
    const gaps =
      now - extent.last > LONG_SILENCE_MS ? [...extent.gaps, [extent.last, now]] : extent.gaps;
    const scale = new Scale(extent.first, now, param("unfold") ? [] : gaps);
    const padding = scale.length * PADDING;
    return {
      scale,
      now,
      start: -padding,
      end: scale.length + padding,
      width: chart.clientWidth || 800,
    };
  }

  /** @returns {Window} */
  function inView() {
    const [all, from, to] = [whole(), numberParam("from"), numberParam("to")];
    if (from === null || to === null || to <= from) return all;
    return { ...all, start: all.scale.units(from), end: all.scale.units(to) };
  }

  /** @param {number} start @param {number} end in units */
  function show(start, end) {
    const all = whole();
    const size = Math.max(end - start, NARROWEST_MS);
    const left = Math.min(Math.max(start, all.start), all.end - size);
    const [from, to] = [left, left + size].map((units) => all.scale.time(units).toFixed(3));
    adjust(size >= all.end - all.start ? { from: null, to: null } : { from, to });
    paint();
  }

  function zoom(/** @type {number} */ factor, place = 0.5) {
    const { start, end } = inView();
    const pivot = start + (end - start) * place;
    show(pivot - (pivot - start) * factor, pivot + (end - pivot) * factor);
  }

  function pan(/** @type {number} */ share) {
    const { start, end } = inView();
    show(start + (end - start) * share, end + (end - start) * share);
  }

  function paint() {
    if (extent.first === null || !chart.isConnected) return;
    const view = inView();
    paintHead(head, whole(), view, shown.overview);
    targets = paintLanes(body, view, shown.lanes);
  }

  const targetAt = (/** @type {MouseEvent} */ { offsetX: x, offsetY: y }) =>
    targets.findLast(
      (to) => x >= to.x - 2 && x <= to.x + to.width + 2 && y >= to.y && y <= to.y + to.height,
    );

  /** Select something that is in view already. @param {string | null} sel */
  function choose(sel, navigate = go) {
    revealed = sel ?? "";
    navigate({ sel });
  }

  watchLanes(body, {
    zoom,
    pan,
    click(event) {
      const { span, mark } = targetAt(event) ?? {};
      choose((span && `span:${span.seq}`) ?? (mark && `event:${mark.seq}`) ?? null);
    },
  });
  const overviewUnits = (/** @type {number} */ place) =>
    whole().start + (whole().end - whole().start) * place;
  watchDrag(head, {
    move: (from, to) => show(overviewUnits(Math.min(from, to)), overviewUnits(Math.max(from, to))),
    click(event) {
      const { start, end, width } = inView();
      pan((overviewUnits(event.offsetX / width) - (start + end) / 2) / (end - start));
    },
  });
  body.addEventListener("pointermove", (event) => {
    const target = targetAt(event);
    tip.hidden = !target;
    body.style.cursor = target ? "pointer" : "";
    if (!target) return;
    tip.textContent = describe(target);
    tip.style.top = `${event.clientY + 16}px`;
    tip.style.left = `${Math.min(event.clientX + 8, innerWidth - tip.offsetWidth - 8)}px`;
  });
  body.addEventListener("pointerleave", () => tip.setAttribute("hidden", ""));
  new ResizeObserver(() => chart.isConnected && redraw()).observe(element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  setInterval(() => extent.has_running && isLive() && !document.hidden && paint(), 100);

  async function revealSelection() {
    const place = param("sel") === revealed ? null : await locateSelection();
    revealed = param("sel") ?? "";
    if (!place) return;
    const isItsLane = (/** @type {Row} */ lane) => lane.instance === place.instance;
    if (!shown.names.some(isItsLane)) {
      const lane = (await read("timeline_lanes", { skip: 0 })).findIndex(isItsLane);
      if (lane >= 0) skipOf("lanes").jumpTo(lane - (lane % LANES));
    }
    const view = inView();
    const [left, right] = [xOf(view, place.start), xOf(view, place.end)];
    const isTooSmall = place.end > place.start && right - left < 3;
    if (right >= 0 && left <= view.width && !isTooSmall) return;
    const [start, end] = [view.scale.units(place.start), view.scale.units(place.end)];
    const margin = end > start ? (end - start) * 2 : (view.end - view.start) / 2;
    show(start - margin, end + margin);
  }

  function toolbar() {
    const { from, to } = timesOf(inView());
    const { skip, turnTo } = skipOf("lanes");
    return h(
      "div.toolbar",
      null,
      button("−", () => zoom(2), { "aria-label": t("timeline.out"), title: t("timeline.out") }),
      button("+", () => zoom(0.5), { "aria-label": t("timeline.in"), title: t("timeline.in") }),
      toggle(t("timeline.fit"), param("from") === null, () => go({ from: null, to: null })),
      toggle(t("timeline.fold"), !param("unfold"), () => go({ unfold: !param("unfold") })),
      h("span.window", null, duration(to - from)),
      h("span.hint.dim.clipped", null, t("timeline.hint")),
      offsetPager(skip, LANES, shown.names[0]?.total ?? 0, turnTo),
    );
  }

  async function refresh() {
    const { skip, jumpTo } = skipOf("lanes");
    const data = [feed.generation, horizon(), feed.status?.refreshes];
    const wanted = JSON.stringify([data, scope(), skip, param("unfold")]);
    const isNewData = wanted !== fetchedFor;
    if (isNewData) {
      const lanes = read("timeline_lanes", { limit: LANES, skip });
      [[extent], shown.names] = await Promise.all([read("timeline_extent"), lanes]);
      if (skip > 0 && shown.names.length === 0) return jumpTo(0);
    }
    if (extent.first === null) return patch(element, emptyState(t("timeline.untimed")));
    patch(element, toolbar(), chart, summary.element);
    await revealSelection();
    shown.lanes = await fetchLanes(
      inView(),
      shown.names.map((lane) => lane.instance),
    );
    fetchedFor = wanted;
    paint();
    if (isNewData) overview.soon();
    const summarising = JSON.stringify([scope(), param("from"), param("to")]);
    if (summarising !== summarised) summary.refresher.now();
    else summary.refresher.soon();
    summarised = summarising;
  }

  /** @param {number} offset */
  function selectNeighbour(offset) {
    const spans = shown.lanes.flatMap((lane) => lane.spans);
    const place = spans.findIndex((span) => span.seq === selected("span"));
    const next = spans[place < 0 ? 0 : place + offset];
    if (next) choose(`span:${next.seq}`, adjust);
  }

  /** @type {Record<string, () => void>} */
  const keys = {
    w: () => zoom(0.7),
    s: () => zoom(1 / 0.7),
    a: () => pan(-0.15),
    d: () => pan(0.15),
    0: () => adjust({ from: null, to: null }),
    j: () => selectNeighbour(1),
    k: () => selectNeighbour(-1),
  };
  Object.assign(keys, { "+": keys.w, "-": keys.s, ArrowLeft: keys.a, ArrowRight: keys.d });

  /** @param {KeyboardEvent} event */
  function onKey({ key }) {
    const isOurs = Object.hasOwn(keys, key) && extent.first !== null;
    if (isOurs) keys[key]();
    return isOurs;
  }

  return { element, refresh, onKey };
}

/** @param {import("./timeline/paint.js").Target} target */
function describe({ span, mark }) {
  if (span)
    return [span.name, span.kind, word("status", span.status), duration(span.duration_ms)].join(
      " · ",
    );
  return `${clock(mark?.ms)} · ${mark?.events === 1 ? mark.type : t("count.events", { n: mark?.events })}`;
}
