/** Fetch what is in view, at the resolution of its pixels. */

import { read } from "../../core/api.js";
import { millis } from "../../core/format.js";
import { selected, selection } from "../../core/route.js";
import { findLastSigns } from "../../widgets/elapsed.js";
import { layOut } from "./layout.js";

/** @typedef {import("./paint.js").Window} Window */

const MOST_SPANS = 1500;
const BUCKET_PIXELS = 4;
const MARGIN = 0.1; // fetched on either side, so that a small pan shows no blank

/** @param {Window} view */
function bucketMicros({ start, end, width }) {
  return Math.max(Math.round(((end - start) / width) * BUCKET_PIXELS * 1000), 1);
}

/** @param {Window} view @param {number} margin */
export function timesOf({ scale, start, end }, margin = 0) {
  const extra = (end - start) * margin;
  return { from: Math.max(scale.time(start - extra), 0), to: scale.time(end + extra) };
}

/** @param {Window} whole */
export function fetchOverview(whole) {
  return read("timeline_overview", { pixel_us: bucketMicros(whole) });
}

/** @param {Window} view @param {string[]} lanes */
export async function fetchLanes(view, lanes) {
  const asked = { ...timesOf(view, MARGIN), lanes, pixel_us: bucketMicros(view) };
  const fetchSpans = async () => {
    const density = await read("timeline_density", asked);
    const total = density.reduce((sum, bucket) => sum + bucket.spans, 0);
    const shortest = total > MOST_SPANS ? asked.pixel_us / 1000 : -1e15;
    const wanted = { shortest, limit: MOST_SPANS, selected: selected("span") ?? 0 };
    const spans = total ? await read("timeline_spans", { ...asked, ...wanted }) : [];
    await findLastSigns(spans);
    for (const span of spans) span.end = span.alive_until ?? span.end;
    return { density, spans };
  };
  const [marks, { density, spans }] = await Promise.all([
    read("timeline_marks", asked),
    fetchSpans(),
  ]);
  return layOut(lanes, { spans, marks, density });
}

/** Where and when the selection is, if it is something that the timeline draws. */
export async function locateSelection() {
  const chosen = selection();
  if (chosen?.kind !== "span" && chosen?.kind !== "event") return null;
  const [row] = await read(`locate_${chosen.kind}`, { seq: chosen.seq });
  return (
    row && { instance: row.instance, start: millis(row.start), end: millis(row.end ?? row.start) }
  );
}
