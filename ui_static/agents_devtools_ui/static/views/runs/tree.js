/** A run's spans as a tree, with what the waterfall draws: self time, retries, the critical path. */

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
    Object.assign(top, { depth: 0, isCritical: !top.isMissing });
    const waiting = [top];
    for (let node = waiting.pop(); node; node = waiting.pop()) {
      ordered.push(node);
      node.children = node.children.filter((/** @type {Row} */ child) => child.depth === undefined);
      analyse(node);
      for (const child of node.children.toReversed())
        waiting.push(Object.assign(child, { depth: node.depth + 1, parent: node }));
    }
  }
  countRetries(nodes);
  return ordered;
}

/** @param {Row} node */
function analyse(node) {
  /** @type {Row[]} */
  const children = node.children;
  if (typeof node.duration_ms === "number") {
    // Children can overlap, so what they cover is a union and not a sum.
    let [covered, reached] = [0, node.start];
    for (const child of children) {
      const end = Math.min(child.end ?? node.end, node.end);
      covered += Math.max(end - Math.max(child.start, reached), 0);
      reached = Math.max(reached, end);
    }
    node.self_ms = Math.max(node.duration_ms - covered, 0);
  }
  if (!node.isCritical) return;
  // Walk back from the end: each time, the child that finished last is what was waited for.
  const endOf = (/** @type {Row} */ span) => span.end ?? Number.MAX_VALUE;
  let bound = Infinity;
  for (const child of children.toSorted((a, b) => endOf(b) - endOf(a) || b.start - a.start)) {
    if (endOf(child) <= bound + 1) {
      child.isCritical = true;
      bound = child.start;
    }
  }
}

/** A call is a retry when the one before it of that name had failed. @param {Row[]} inOrder */
function countRetries(inOrder) {
  /** @type {Map<string, Row>} */
  const latest = new Map();
  for (const node of inOrder) {
    const key = `${node.kind} ${node.name}`;
    const before = latest.get(key);
    const hadFailed =
      before && ["error", "interrupted"].includes(before.status) && before.end <= node.start + 1;
    if (hadFailed) node.retry = (before.retry ?? 0) + 1;
    latest.set(key, node);
  }
}

/** The sub-agent or tool within which a span ran, if any. @param {Row} node */
export function delegateOf(node) {
  let agent = null;
  for (let above = node.parent; above; above = above.parent) {
    if (above.kind === "agent") agent ??= above;
    if (above.kind === "tool") return agent ?? above;
  }
  return null;
}
