/** A page of the chat, with a named frame around each sub-agent's exchange. */

import { h } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { href, selected } from "../../core/route.js";
import { kindIcon } from "../../widgets/kinds.js";
import { mark } from "../../widgets/status.js";
import { titleOf } from "./threads.js";

/** @typedef {import("./threads.js").Item} Item */
/** @typedef {import("./threads.js").Thread} Thread */

// Deeper frames would leave the text no room, so only the innermost are drawn.
const MOST_FRAMES = 5;

/** The threads around an item, outermost first. @param {Item | undefined} item */
function threadsOf(item) {
  /** @type {Thread[]} */
  const threads = [];
  for (let one = item?.thread; one?.outer; one = one.outer)
    // A tool that only holds sub-agents needs no frame besides theirs.
    if (one.span?.kind !== "tool" || one.entries.some((entry) => "thread" in entry))
      threads.push(one);
  return threads.reverse();
}

/** @param {Thread} thread @param {boolean} isContinued */
function frame(thread, isContinued) {
  const { span, speaker } = thread;
  if (!speaker) return h("div.thread", { key: span?.seq });
  const { name, task } = titleOf(thread);
  const label = speaker.isMissing ? t("run.missingParent", { id: speaker.span_id }) : name;
  const isSelected = !speaker.isInferred && speaker.seq === selected("span");
  return h(
    "section.thread",
    { key: span?.seq, "aria-label": label },
    h(
      "div.thread-head",
      { "aria-current": isSelected || null },
      !speaker.isMissing && [mark(speaker.status), kindIcon("agent")],
      speaker.isMissing
        ? h("em.clipped", null, label)
        : h("a.clipped", { href: href({ sel: `span:${speaker.seq}` }), title: name }, name),
      speaker.isInferred && h("span.inferred", { title: t("inferred") }, "≈"),
      isContinued && h("span.dim", null, t("chat.continued")),
      task && h("span.task.clipped.dim", { title: task }, task),
    ),
  );
}

/**
 * @param {Item[]} items of one page @param {Item | undefined} before the last of the page before
 * @param {(item: Item) => HTMLElement | null} draw
 */
export function framed(items, before, draw) {
  const page = h("div");
  const begun = new Set(threadsOf(before));
  /** @type {{thread: Thread, element: HTMLElement}[]} */
  const open = [];
  /** @type {Map<Thread, unknown>} The agent that was last named in each thread. */
  const agents = new Map();
  for (const item of items) {
    const drawn = draw(item);
    if (!drawn) continue;
    const threads = threadsOf(item).slice(-MOST_FRAMES);
    let kept = 0;
    while (kept < open.length && open[kept].thread === threads[kept]) kept++;
    open.length = kept;
    const innermost = () => open.at(-1)?.element ?? page;
    for (const thread of threads.slice(kept)) {
      const element = frame(thread, begun.has(thread));
      innermost().append(element);
      open.push({ thread, element });
      begun.add(thread);
    }
    const { agent, thread } = item;
    if (agent && agents.get(thread) !== agent)
      innermost().append(h("p.speaker.agent", { key: agent.seq }, kindIcon("agent"), agent.name));
    agents.set(thread, agent);
    innermost().append(drawn);
  }
  return [...page.children];
}
