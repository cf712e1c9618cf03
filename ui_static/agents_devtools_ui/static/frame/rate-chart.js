/** Events a second over the last minute. It rests when it is flat or the tab is hidden. */

import { cssValue, h, prepareCanvas } from "../core/dom.js";
import { feed, onFeed } from "../core/feed.js";
import { t } from "../core/i18n.js";

const SECONDS = 60;
const WIDTH = 120;
const HEIGHT = 20;

const canvas = /** @type {HTMLCanvasElement} */ (h("canvas", { "aria-hidden": true }));
const figure = h("span");
export const rateChart = h("div.rate", { "data-own": true, title: t("rate.hint") }, canvas, figure);

/** @type {Map<number, number>} Events by the second in which they arrived. */
const arrivals = new Map();
let counted = { id: "", total: 0 };
let isScheduled = false;

const thisSecond = () => Math.floor(performance.now() / 1000);

onFeed(() => {
  const status = feed.status;
  if (!status || status.files) return;
  const total = status.events + status.lag + (status.discarded ?? 0);
  const second = thisSecond();
  if (status.id === counted.id && total > counted.total) {
    arrivals.set(second, (arrivals.get(second) ?? 0) + total - counted.total);
  }
  counted = { id: status.id, total };
  for (const old of arrivals.keys()) if (old < second - SECONDS) arrivals.delete(old);
  schedule(0);
});

/** A frame never comes while the tab is hidden. @param {number} delay */
function schedule(delay) {
  if (isScheduled) return;
  isScheduled = true;
  setTimeout(() => requestAnimationFrame(paint), delay);
}

function paint() {
  isScheduled = false;
  const now = thisSecond();
  const rates = Array.from({ length: SECONDS }, (_, n) => arrivals.get(now - SECONDS + 1 + n) ?? 0);
  const peak = Math.max(...rates);
  const context = prepareCanvas(canvas, WIDTH, HEIGHT);
  context.fillStyle = cssValue("line");
  context.fillRect(0, HEIGHT - 1, WIDTH, 1);
  context.fillStyle = cssValue("accent");
  rates.forEach((rate, n) => {
    const height = rate && Math.max((rate / peak) * HEIGHT, 2);
    context.fillRect((n * WIDTH) / SECONDS, HEIGHT - height, WIDTH / SECONDS - 0.5, height);
  });
  figure.textContent = t("rate", { n: rates[SECONDS - 2] });
  if (peak > 0) schedule(500);
}
