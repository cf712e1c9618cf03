/** Draw the timeline's canvases. */

import { cssValue, prepareCanvas } from "../../core/dom.js";
import { day, duration, instanceName, timeOfDay } from "../../core/format.js";
import { t } from "../../core/i18n.js";
import { selected } from "../../core/route.js";
import { SHAPES, tone } from "../../widgets/status.js";
import { MARKS, ROW, TITLE } from "./layout.js";
import { DAY } from "./scale.js";

/** @typedef {import("../../core/api.js").Row} Row */
/**
 * What is in view: from `start` to `end` in the scale's units, across `width` pixels.
 * @typedef {{scale: import("./scale.js").Scale, start: number, end: number, width: number, now: number}} Window
 */
/** @typedef {{x: number, y: number, width: number, height: number, span?: Row, mark?: Row}} Target */

const OVERVIEW = 30;
const AXIS = 22;
const TICK_SPACING = 110;

/** @param {Window} view @param {number} ms */
export function xOf(view, ms) {
  return ((view.scale.units(ms) - view.start) / (view.end - view.start)) * view.width;
}

/** @param {HTMLCanvasElement} canvas @param {Window} view @param {number} height */
function begin(canvas, view, height) {
  const context = prepareCanvas(canvas, view.width, height);
  context.font = `11px ${cssValue("sans")}`;
  context.textBaseline = "middle";
  /** @type {Record<string, string>} */
  const colours = {};
  const use = (/** @type {string} */ name) => {
    colours[name] ??= cssValue(name);
    context.fillStyle = colours[name];
    return context;
  };
  return { context, use };
}

/** @param {Window} view */
function ticksOf(view) {
  return view.scale.ticks(
    view.start,
    view.end,
    ((view.end - view.start) / view.width) * TICK_SPACING,
  );
}

/**
 * The overview of all the data, and below it the axis of what is in view.
 * @param {HTMLCanvasElement} canvas @param {Window} whole @param {Window} view @param {Row[]} buckets
 */
export function paintHead(canvas, whole, view, buckets) {
  const { context, use } = begin(canvas, view, OVERVIEW + AXIS);
  const [left, right] = [view.start, view.end].map((units) => xOf(whole, view.scale.time(units)));
  use("active-soft").fillRect(left, 0, Math.max(right - left, 2), OVERVIEW);
  const peak = buckets.reduce((most, bucket) => Math.max(most, bucket.events), 1);
  for (const { ms, events, has_error } of buckets) {
    const height = 3 + Math.sqrt(events / peak) * (OVERVIEW - 12);
    use("faint").fillRect(xOf(whole, ms) - 1, OVERVIEW - height, 2, height);
    if (has_error) use("error").fillRect(xOf(whole, ms) - 1.5, 2, 3, 4);
  }
  for (const x of [left, right - 1]) use("accent").fillRect(x, 0, 1, OVERVIEW);
  use("line").fillRect(0, OVERVIEW, view.width, 1);
  context.fillRect(0, OVERVIEW + AXIS - 1, view.width, 1);
  const folds = view.scale.folds.map(({ from, to }) => {
    const [left, right] = [xOf(view, from) + 4, xOf(view, to) - 4];
    const label = duration(to - from).replace(/^(\d+ \w+) .*/, "$1");
    const room = right - left - context.measureText(label).width;
    use("hover").fillRect(left, OVERVIEW + 1, right - left, AXIS - 2);
    if (room > 0) use("dim").fillText(label, left + room / 2, OVERVIEW + AXIS / 2 + 1);
    return [left, right];
  });
  const { times, step } = ticksOf(view);
  let free = -Infinity;
  let today = day(Date.now());
  for (const ms of times) {
    const x = xOf(view, ms);
    const time = step >= DAY ? "" : timeOfDay(ms, step < 1000);
    const label = day(ms) === today && time ? time : `${day(ms)} ${time}`;
    const end = x + context.measureText(label).width + 8;
    if (x < free || end > view.width || folds.some(([from, to]) => x < to && end > from)) continue;
    today = day(ms);
    use("line").fillRect(x, OVERVIEW + 5, 1, AXIS - 5);
    use("dim").fillText(label, x + 4, OVERVIEW + AXIS / 2 + 1);
    free = end;
  }
}

/**
 * @param {HTMLCanvasElement} canvas @param {Window} view @param {import("./layout.js").Lane[]} lanes
 * @returns {Target[]} What can be pointed at.
 */
export function paintLanes(canvas, view, lanes) {
  const height = lanes.reduce((sum, lane) => sum + lane.height, 0);
  const pen = begin(canvas, view, height);
  const { context, use } = pen;
  for (const ms of ticksOf(view).times) use("panel").fillRect(xOf(view, ms), 0, 1, height);
  for (const { from, to } of view.scale.folds) {
    const [left, right] = [xOf(view, from) + 4, xOf(view, to) - 4];
    use("panel").fillRect(left, 0, right - left, height);
    for (let y = 0; y < height; y += 6)
      for (const x of [left, right]) use("faint").fillRect(x, y, 1, 3);
  }
  /** @type {Target[]} */
  const targets = [];
  for (const lane of lanes) {
    use("line").fillRect(0, lane.top + lane.height - 1, view.width, 1);
    const peak = lane.density.reduce((most, bucket) => Math.max(most, bucket.spans), 1);
    for (const { ms, spans, has_error } of lane.density) {
      const tall = 3 + (spans / peak) * (ROW - 6);
      use(has_error ? "error" : "faint").fillRect(
        Math.max(xOf(view, ms), 0),
        lane.barsTop - 2 - tall,
        3,
        tall,
      );
    }
    for (const mark of lane.marks)
      targets.push(paintMark(pen, xOf(view, mark.ms), lane.top + TITLE, mark));
    for (const span of lane.spans)
      targets.push(paintSpan(pen, view, lane.barsTop + span.row * ROW, span));
    context.font = `600 12px ${cssValue("sans")}`;
    const name = instanceName(lane.instance);
    use("text").fillText(name, 10, lane.top + TITLE / 2 + 2);
    const after = context.measureText(name).width + 20;
    context.font = `11px ${cssValue("sans")}`;
    if (lane.hidden)
      use("dim").fillText(
        t("timeline.hidden", { n: lane.hidden }),
        after,
        lane.top + TITLE / 2 + 2,
      );
  }
  const chosen = targets.find(({ span, mark }) =>
    span ? span.seq === selected("span") : mark?.seq === selected("event"),
  );
  if (chosen) {
    context.strokeStyle = cssValue("text");
    context.lineWidth = 2;
    context.strokeRect(chosen.x - 1, chosen.y - 1, chosen.width + 2, chosen.height + 2);
  }
  return targets;
}

/** @param {ReturnType<typeof begin>} pen @param {number} x @param {number} y @param {Row} mark */
function paintMark({ context, use }, x, y, mark) {
  if (mark.level === "info") {
    use("faint").fillRect(x - 1, y + 3, 2, MARKS - 7);
  } else {
    context.textAlign = "center";
    use(mark.level).fillText(SHAPES[mark.level], x, y + MARKS / 2);
    context.textAlign = "left";
  }
  return { x: x - 4, y, width: 8, height: MARKS - 2, mark };
}

/** @param {ReturnType<typeof begin>} pen @param {Window} view @param {number} y @param {Row} span */
function paintSpan({ context, use }, view, y, span) {
  const kind = tone(span.status);
  const x = Math.max(xOf(view, span.start), -4);
  const width = Math.max(Math.min(xOf(view, span.end ?? view.now), view.width + 4) - x - 0.5, 2);
  const height = ROW - 3;
  use(`${kind}-bar`).fillRect(x, y, width, height);
  use(kind).fillRect(x, y, 2, height);
  const shape = kind === "ok" ? "" : `${SHAPES[kind]} `;
  const took = span.duration_ms === null ? "" : `  ${duration(span.duration_ms)}`;
  const name = `${shape}${span.name ?? span.kind}`;
  const needed = context.measureText(name + took).width + 10;
  // The label may run on past a short bar, as far as the next one.
  const room = (span.next === undefined ? view.width : xOf(view, span.next)) - x - 3;
  const [left, middle] = [Math.max(x, 0) + 5, y + height / 2 + 0.5];
  if (needed <= width) {
    use("text").fillText(name + took, left, middle);
  } else if (width + needed < room) {
    use("text").fillText(name + took, x + width + 4, middle);
  } else if (width > (shape ? 14 : 24)) {
    // Without the duration, since part of a figure would read as another figure.
    context.save();
    context.beginPath();
    context.rect(x, y, width - 2, height);
    context.clip();
    use("text").fillText(name, left, middle);
    context.restore();
  }
  return { x, y, width, height, span };
}
