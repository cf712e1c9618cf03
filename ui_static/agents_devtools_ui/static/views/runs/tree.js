/** A run's spans as a tree. */

/** @typedef {import("../../core/api.js").Row} Row */

/**
 * Every span once, parents before children, each with `depth`, `parent` and `children`. A parent
 * that never arrived stands in as a row with `isMissing`.
 * @param {Row[]} spans
 * @returns {Row[]}
 */
export function arrange(spans) {
  /** @type {Row[]} */
  const nodes = spans.map((span) => ({ ...span, children: [] }));
  nodes.sort((a, b) => a.start - b.start || a.seq - b.seq);
  const byId = new Map(nodes.map((node) => [node.span_id, node]));
  /** @type {Row[]} */
  const roots = [];
  for (const node of nodes) {
    if (node.parent_id !== null && !byId.has(node.parent_id)) {
      const missing = {
        isMissing: true,
        span_id: node.parent_id,
        seq: -node.seq,
        start: node.start,
        children: [],
      };
      byId.set(node.parent_id, missing);
      roots.push(missing);
    }
    (byId.get(node.parent_id)?.children ?? roots).push(node);
  }
  /** @type {Row[]} */
  const ordered = [];
  // Spans that name each other as parent belong to no root, and still have to show.
  for (const top of [...roots, ...nodes]) {
    if (top.depth !== undefined) continue;
    Object.assign(top, { depth: 0 });
    const waiting = [top];
    for (let node = waiting.pop(); node; node = waiting.pop()) {
      ordered.push(node);
      node.children = node.children.filter((/** @type {Row} */ child) => child.depth === undefined);
      for (const child of node.children.toReversed())
        waiting.push(Object.assign(child, { depth: node.depth + 1, parent: node }));
    }
  }
  return ordered;
}
