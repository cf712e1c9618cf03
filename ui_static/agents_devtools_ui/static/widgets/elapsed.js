/** How long a step has taken, or has run so far. */

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { feed, horizon, isLive } from "../core/feed.js";
import { duration, isTime, millis, UNKNOWN } from "../core/format.js";
import { t } from "../core/i18n.js";

/** In a file or the past, time stands at the last event on show. */
let stopped = { key: "", ms: /** @type {number | null} */ (null) };

export async function findTheTime() {
  const key = `${feed.generation} ${horizon()}`;
  if (isLive() || key === stopped.key || feed.connection !== "connected") return;
  const [{ ms }] = await read("horizon", { until: horizon(), at: null });
  stopped = { key, ms };
  tick();
}

/** @param {import("../core/api.js").Row} row a span or a run */
export function timeOf({ status, duration_ms: took, start, started_at: startedAt }) {
  const began = start ?? startedAt;
  if (status !== "running" || !isTime(began)) return duration(took);
  const since = millis(began);
  return h("span.elapsed", { "data-since": since, title: t("elapsed") }, soFar(since));
}

export const present = () => (isLive() ? Date.now() : stopped.ms);

/** @param {number} since */
function soFar(since) {
  const now = present();
  if (now === null || now < since) return UNKNOWN; // the agent's clock may be ahead of ours
  return `${now - since < 1000 ? "0 s" : duration(Math.floor((now - since) / 1000) * 1000)}…`;
}

function tick() {
  for (const one of document.querySelectorAll("[data-since]"))
    one.textContent = soFar(Number(one.getAttribute("data-since")));
}

setInterval(() => isLive() && !document.hidden && tick(), 500);
