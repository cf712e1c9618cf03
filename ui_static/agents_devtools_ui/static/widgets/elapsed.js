/** How long a step has taken, or has run so far. */

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { feed, horizon, isLive } from "../core/feed.js";
import { duration, isTime, millis, UNKNOWN } from "../core/format.js";
import { t } from "../core/i18n.js";
import { isOpen } from "./status.js";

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
export function timeOf(row) {
  const { kind, inferred, duration_ms: took, start, started_at: startedAt } = row;
  const began = start ?? startedAt;
  // An inferred tool ran somewhere in the gap between two calls.
  if (inferred && kind === "tool" && took !== null) return `≤ ${duration(took)}`;
  if (took != null || !isOpen(row) || !isTime(began)) return duration(took);
  const since = millis(began);
  return h("span.elapsed", { "data-since": since, title: t("elapsed") }, soFar(since));
}

/**
 * Give each span that was cut off its `alive_until`.
 * @param {import("../core/api.js").Row[]} spans @param {string} [run] if they do not name theirs
 */
export async function findLastSigns(spans, run) {
  const cutOff = spans.filter((span) => span.status === "interrupted" && span.duration_ms === null);
  const runs = [...new Set(cutOff.map((span) => span.run_id ?? run))];
  const rows = runs.length ? await read("last_alive", { runs }) : [];
  const signs = new Map(rows.map((row) => [row.seq, row.alive_until]));
  for (const span of cutOff) span.alive_until = signs.get(span.seq);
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
