/** The run's steps as a graph: repeats fold into a count, and arrows show what followed what. */

import { h, patch } from "../../core/dom.js";
import { t, word } from "../../core/i18n.js";
import { go, selected } from "../../core/route.js";
import { SHAPES, tone } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {{kind: string, name: string, spans: Row[], place: number}} Node */

const [WIDTH, NODE_WIDTH, NODE_HEIGHT, STEP] = [380, 200, 36, 56];
const MOST_NODES = 30;
const CONTAINERS = ["agent", "turn", "step", "task", "fiber"];

export function createGraph() {
  const element = h("div.graph", { "data-own": true, tabindex: 0 });

  /** @param {Row[]} tree @param {Row} run */
  function show(tree, run) {
    const spans = tree
      .filter((span) => !span.isMissing && span.kind !== "try")
      .sort((a, b) => a.start - b.start || a.seq - b.seq);
    const steps = spans.filter(
      (span) => !CONTAINERS.includes(span.kind) || (span.children.length === 0 && span.depth > 0),
    );
    const path = fold(steps);
    const root = tree.filter((span) => span.depth === 0 && !span.isMissing).slice(0, 1);
    const nodes = [...new Set(path)];
    const ending = run.status === "ok" ? t("run.answer") : word("status", run.status);
    const ends = [t("runs.prompt"), ending].map((name, n) => ({
      kind: "",
      name,
      spans: root,
      place: n * (nodes.length + 1),
    }));
    const route = [ends[0], ...path, ends[1]];
    const links = Map.groupBy(
      route.slice(1).map((to, n) => [route[n].place, to.place]),
      String,
    );
    const height = (nodes.length + 2) * STEP;
    const edges = [...links.values()]
      .filter(([[from, to]]) => from !== to)
      .map((same) => edge(same[0], same.length));
    const boxes = [box(ends[0], "start"), nodes.map((node) => box(node)), box(ends[1], run.status)];
    patch(
      element,
      h(
        "svg",
        {
          viewBox: `0 0 ${WIDTH} ${height}`,
          width: WIDTH,
          height,
          role: "group",
          "aria-label": t("run.graph"),
        },
        edges,
        ...boxes,
      ),
    );
  }

  return { element, show };
}

/** The node of each step. With too many names, a node stands for a whole kind. @param {Row[]} steps */
function fold(steps) {
  const byName = new Set(steps.map((span) => `${span.kind} ${span.name}`)).size <= MOST_NODES;
  /** @type {Map<string, Node>} */
  const nodes = new Map();
  return steps.map((span) => {
    const name = byName ? (span.name ?? "") : word("kind", span.kind);
    const key = nodes.size < MOST_NODES * 2 ? `${span.kind} ${name}` : "";
    const node = nodes.get(key) ?? {
      kind: span.kind,
      name,
      spans: /** @type {Row[]} */ ([]),
      place: nodes.size + 1,
    };
    nodes.set(key, node);
    node.spans.push(span);
    return node;
  });
}

/** @param {number} place */
const top = (place) => 10 + place * STEP;

/** Straight down to the next node; otherwise round the left going on, and the right going back.
 * @param {number[]} ends @param {number} times */
function edge([from, to], times) {
  const label = times > 1 ? `${times}×` : "";
  const middle = WIDTH / 2;
  if (to === from + 1) {
    const [y, end] = [top(from) + NODE_HEIGHT, top(to) - 1];
    return h(
      "g.edge",
      null,
      h("path", { d: `M${middle} ${y}V${end}m-4 -5l4 5l4 -5` }),
      h("text", { x: middle + 9, y: y + 13 }, label),
    );
  }
  const side = to > from ? -1 : 1;
  const x = middle + (side * NODE_WIDTH) / 2;
  const reach = side * Math.min(18 + Math.abs(to - from) * 13, 88);
  const [start, end] = [
    top(from) + NODE_HEIGHT / 2 - side * 6,
    top(to) + NODE_HEIGHT / 2 + side * 6,
  ];
  const d = `M${x} ${start}C${x + reach} ${start} ${x + reach} ${end} ${x} ${end}m${side * 6} -4l${-side * 6} 4l${side * 6} 4`;
  const text = {
    x: x + reach * 0.75 + side * 3,
    y: (start + end) / 2,
    "text-anchor": side > 0 ? "start" : "end",
  };
  return h("g.edge", null, h("path", { d }), h("text", text, label));
}

/** @param {Node} node @param {string} [status] */
function box({ kind, name, spans, place }, status) {
  const failed = spans.filter(
    (span) => tone(span.status) === "error" || tone(span.status) === "warn",
  ).length;
  const shade = tone(status ?? spans[spans.length - 1].status);
  const chosen = spans.findIndex((span) => span.seq === selected("span"));
  // Each click goes on to the next of its repeats.
  const onclick = () =>
    spans.length > 0 && go({ sel: `span:${spans[(chosen + 1) % spans.length].seq}` });
  const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && onclick();
  const [x, y] = [(WIDTH - NODE_WIDTH) / 2, top(place)];
  const repeats =
    spans.length > 1 && (chosen < 0 ? `×${spans.length}` : `${chosen + 1}/${spans.length}`);
  return h(
    `g.node.${shade}`,
    {
      key: place,
      role: "button",
      tabindex: 0,
      "aria-pressed": chosen >= 0 && status !== "start",
      onclick,
      onkeydown,
    },
    h("title", null, name),
    h("rect", { x, y, width: NODE_WIDTH, height: NODE_HEIGHT, rx: kind ? 6 : NODE_HEIGHT / 2 }),
    h("text.shape", { x: x + 10, y: y + 22 }, SHAPES[shade]),
    kind &&
      h(
        "text.kind",
        { x: x + 26, y: y + 14 },
        word("kind", kind),
        failed > 0 && ` · ${t("schedules.failed", { n: failed })}`,
      ),
    h(
      "text",
      { x: x + 26, y: y + (kind ? 28 : 22) },
      name.length > 21 ? `${name.slice(0, 20).toWellFormed()}…` : name,
    ),
    h("text.repeats", { x: x + NODE_WIDTH - 8, y: y + 22 }, repeats),
  );
}
