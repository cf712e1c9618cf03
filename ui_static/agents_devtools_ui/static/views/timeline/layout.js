/** Give each span a row in its lane: below its parent, and clear of what overlaps it. */

/** @typedef {import("../../core/api.js").Row} Row */
/**
 * @typedef {object} Lane
 * @property {string} instance
 * @property {number} top
 * @property {number} height
 * @property {number} barsTop
 * @property {Row[]} spans Each with its `row`, and when the `next` in that row starts.
 * @property {Row[]} marks
 * @property {Row[]} density Only where there are too many spans to draw each.
 * @property {number} hidden Spans in view that are not drawn one by one.
 */

export const ROW = 20;
export const TITLE = 20;
export const MARKS = 14;

/**
 * @param {string[]} instances
 * @param {{spans: Row[], marks: Row[], density: Row[]}} data
 * @returns {Lane[]}
 */
export function layOut(instances, data) {
  const [spans, marks, density] = [data.spans, data.marks, data.density].map((rows) =>
    Map.groupBy(rows, (row) => row.instance),
  );
  // Zooming in leaves fewer lanes with spans, and so more room for each.
  const mostRows = Math.max(Math.floor(60 / Math.max(spans.size, 1)), 10);
  let top = 0;
  return instances.map((instance) => {
    const packed = pack(spans.get(instance) ?? [], mostRows);
    const buckets = density.get(instance) ?? [];
    const hidden = Math.max(
      buckets.reduce((sum, bucket) => sum + bucket.spans, 0) - packed.length,
      0,
    );
    const rows = packed.reduce((most, span) => Math.max(most, span.row + 1), 0);
    const barsTop = top + TITLE + MARKS + (hidden ? ROW : 0);
    const height = barsTop - top + rows * ROW + 6;
    const lane = { instance, top, height, barsTop, spans: packed, hidden };
    top += height;
    return { ...lane, marks: marks.get(instance) ?? [], density: hidden ? buckets : [] };
  });
}

/** @param {Row[]} spans @param {number} mostRows */
function pack(spans, mostRows) {
  const end = (/** @type {Row} */ span) => span.end ?? Infinity;
  const ids = new Set(spans.map((span) => span.span_id));
  // Where rows run out, it is the short ones that go without.
  const length = (/** @type {Row} */ span) => Math.min(end(span) - span.start, 1e15);
  const inOrder = spans.toSorted((a, b) => length(b) - length(a) || a.seq - b.seq);
  const children = Map.groupBy(inOrder, (span) =>
    ids.has(span.parent_id) ? span.parent_id : null,
  );
  /** @type {Row[][]} */
  const rows = [];
  /** @type {Row[]} */
  const placed = [];
  // A whole tree is placed before the next, which keeps children next to their parent.
  const waiting = (children.get(null) ?? []).map((span) => ({ span, row: 0 })).reverse();
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const { span } = next;
    let { row } = next;
    while (rows[row]?.findLast((other) => other.start < end(span) && span.start < end(other)))
      row++;
    if (row >= mostRows) continue;
    rows[row] ??= [];
    rows[row].push(Object.assign(span, { row }));
    placed.push(span);
    const below = children.get(span.span_id) ?? [];
    children.delete(span.span_id);
    waiting.push(...below.map((child) => ({ span: child, row: row + 1 })).reverse());
  }
  for (const row of rows) {
    row?.sort((a, b) => a.start - b.start);
    for (let n = 1; n < row?.length; n++) row[n - 1].next = row[n].start;
  }
  return placed;
}
