/** The run as a conversation. Only a stretch of a long one is fetched and drawn. */

import { read } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { isLive, onFeed } from "../../core/feed.js";
import { t } from "../../core/i18n.js";
import { Refresher, report } from "../../core/refresher.js";
import { param, selected } from "../../core/route.js";
import { acrossReload } from "../../core/scrolling.js";
import { button } from "../../widgets/controls.js";
import { Folds, longText } from "../../widgets/json-tree.js";
import { markdown } from "../../widgets/markdown.js";
import { offsetPager } from "../../widgets/pager.js";
import { cause, isOpen, tone } from "../../widgets/status.js";
import { chatItem, citedIds } from "./chat-items.js";
import { framed } from "./chat-threads.js";
import { mixedParents } from "./parallel.js";
import { chatOrder, liveEdge } from "./threads.js";

/** @typedef {import("../../core/api.js").Row} Row */

const STRETCH = 50;

/** @param {() => void} redraw */
export function createChat(redraw) {
  const element = h("div.chat", { "data-own": true, tabindex: 0 });
  let state = fresh("");
  /** @type {{tree?: Row[], links?: Map<number, Row>, items: typeof state.items}} */
  let ordered = { items: [] };
  let kept = acrossReload("chat-place", () =>
    element.isConnected && !(state.isFollowing && state.run.status === "running")
      ? { skip: state.skip, top: element.scrollTop }
      : null,
  );

  /** @param {string} key */
  function fresh(key) {
    return {
      key,
      /** @type {Row} */ run: {},
      /** @type {import("./threads.js").Item[]} */ items: [],
      edge: 0, // the place of the item that is followed
      /** @type {Map<number, Row>} */ said: new Map(),
      /** @type {Map<string, Row>} */ documents: new Map(),
      /** @type {Row[]} Streamed pieces that are newer than what `said` holds. */ deltas: [],
      /** @type {Row | undefined} */ images: undefined,
      /** @type {number[]} */ openers: [],
      /** @type {Map<number, Row>} */ links: new Map(),
      /** @type {Row[]} Those whose calls and tools `links` is to hold. */ mixed: [],
      linkedFor: "",
      /** @type {number | null} */ revealed: null,
      folds: new Folds(draw),
      skip: 0,
      isFollowing: true,
      hasOwnAnswer: false,
      hasRun: false, // while we watched
    };
  }

  const stretch = () => state.items.slice(state.skip, state.skip + STRETCH);

  /** @param {Row} span */
  function withDeltas(span) {
    const said = state.said.get(span.seq) ?? { last_seq: Infinity };
    const newer = state.deltas.filter(
      (delta) => delta.span_id === span.span_id && delta.seq > said.last_seq,
    );
    const joined = (/** @type {string} */ field) =>
      (said[field] ?? "") + newer.map((delta) => delta[field] ?? "").join("");
    return span.status === "running"
      ? { ...said, text: joined("text"), reasoning: joined("reasoning") }
      : said;
  }

  async function showImages() {
    const mine = state;
    [mine.images] = await read("run_images", {
      run: mine.run.run_id,
      seqs: mine.openers,
      wanted: true,
    });
    for (const n of mine.images.urls.keys()) mine.folds.chosen.set(`image ${n}`, 1);
    draw();
  }

  function prompt() {
    const { run, images, folds } = state;
    const pictures = images?.urls
      ? images.urls.map((/** @type {string} */ url, /** @type {number} */ n) =>
          h("p", null, longText(url, `image ${n}`, folds)),
        )
      : images && button(t("chat.images", { n: images.images }), () => showImages().catch(report));
    return (
      (run.input || images) &&
      h(
        "div.asked",
        null,
        run.input && h("p", null, longText(run.input, "prompt", folds, 1500)),
        pictures,
      )
    );
  }

  function ending() {
    const { run, items } = state;
    // A run with no answer of its own has that of its last call, which may be a sub-agent's.
    const isSaid = items
      .slice(-STRETCH)
      .some(
        ({ span, thread }) =>
          (!thread.outer || !state.hasOwnAnswer) &&
          state.said.get(span.seq)?.text?.trim() === run.output?.trim(),
      );
    const isShown = items.some(({ span }) => state.said.get(span.seq)?.error === run.error);
    return [
      run.output &&
        !isSaid &&
        !isOpen(run) &&
        h("div.turn", { key: "answer" }, markdown(run.output)),
      run.error && !isShown && h(`p.callout.${tone(run.status)}`, null, cause(run.error)),
      run.status === "unanswered" && h("p.callout.quiet", null, t("run.unanswered")),
      items.length === 0 && !run.input && !run.output && h("p.dim", null, t("chat.none")),
    ];
  }

  function draw() {
    const turnTo = (/** @type {number} */ skip) => {
      [state.skip, state.isFollowing, element.scrollTop] = [skip, false, 0];
      state.revealed = selected("span"); // or a load that is under way would turn back to it
      redraw();
    };
    patch(
      element,
      state.skip === 0 && prompt(),
      framed(stretch(), state.items[state.skip - 1], ({ span }) =>
        chatItem(span, withDeltas(span), state.documents),
      ),
      state.skip + STRETCH >= state.items.length && ending(),
      offsetPager(state.skip, STRETCH, state.items.length, turnTo),
    );
    keepUp();
  }

  /** Following goes on to the answer. A run that fails shows its cause instead. @param {Row} run */
  const isFollowed = (run) =>
    state.isFollowing && (isOpen(run) || (state.hasRun && run.status === "ok"));

  function keepUp() {
    if (kept && element.isConnected) {
      const { top } = kept;
      kept = null;
      // After the page has brought the selection into view.
      requestAnimationFrame(() => element.scrollTo({ top }));
    }
    element.toggleAttribute("data-follows", isFollowed(state.run));
    if (isFollowed(state.run)) element.scrollTop = edgeTop();
    scrolledTo = element.scrollTop;
  }

  /** The scroll position at which the followed item is the last in sight. */
  function edgeTop() {
    const { items, edge } = state;
    const end = element.scrollHeight - element.clientHeight;
    const item =
      edge < items.length - 1 && element.querySelector(`[data-key="span:${items[edge].span.seq}"]`);
    if (!item) return end;
    const below = item.getBoundingClientRect().bottom - element.getBoundingClientRect().bottom;
    return Math.min(element.scrollTop + below + 12, end);
  }

  let scrolledTo = 0;
  element.addEventListener("scroll", () => {
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
    const isEdgeLast = state.edge >= state.items.length - 1;
    if (isAtEnd && isEdgeLast && state.skip + STRETCH >= state.items.length)
      state.isFollowing = true;
    // Below a sub-agent at work there is more to read, so a scroll down leaves it too.
    else if (element.scrollTop < scrolledTo || (!isEdgeLast && element.scrollTop > scrolledTo))
      state.isFollowing = false;
    scrolledTo = element.scrollTop;
  });

  const streaming = new Refresher(async () => {
    const mine = state;
    const since = Math.max(mine.run.last_seq, mine.deltas.at(-1)?.seq ?? 0);
    const deltas = await read("run_deltas", { run: mine.run.run_id, since });
    mine.deltas.push(...deltas);
    if (deltas.length) draw();
  }, 10);
  onFeed(
    () => element.isConnected && state.run.status === "running" && isLive() && streaming.soon(),
  );

  // Linking calls takes a while, so the chat does not wait for it.
  const linking = new Refresher(async () => {
    const mine = state;
    const parents = mine.mixed.map((span) => span.span_id);
    if (parents.length === 0) return;
    const links = await read("run_links", { run: mine.run.run_id, parents, settled: true });
    mine.links = new Map(links.map((link) => [link.seq, link]));
    // A selection that is on show may now be on another page.
    if (stretch().some(({ span }) => span.seq === selected("span"))) mine.revealed = null;
    redraw();
  }, 200);

  /** @param {Row[]} tree */
  function link(tree) {
    state.mixed = mixedParents(tree);
    const now = state.mixed
      .flatMap((span) => span.children.map((/** @type {Row} */ one) => one.status[0]))
      .join("");
    if (now !== state.linkedFor) linking.soon();
    state.linkedFor = now;
  }

  /** @param {Row[]} tree @param {Row} run @param {string} key changes when nothing may be kept */
  async function show(tree, run, key) {
    // While a run is played back, its conversations must not fall apart at each step.
    const links = run.run_id === state.run.run_id ? state.links : new Map();
    if (key !== state.key) state = Object.assign(fresh(key), { links });
    if (ordered.tree !== tree || ordered.links !== state.links)
      ordered = { tree, links: state.links, items: chatOrder(tree, state.links) };
    const { items } = ordered;
    const edge = isOpen(run) ? liveEdge(items) : items.length - 1;
    const place = items.findIndex(({ span, thread }) =>
      [span.seq, thread.speaker?.seq].includes(selected("span")),
    );
    const pageOf = (/** @type {number} */ n) => n - (n % STRETCH);
    if (place >= 0 && selected("span") !== state.revealed) {
      state.isFollowing &&= param("sel") === param("followed") || place === edge;
      state.skip = pageOf(place);
    }
    if (kept) [state.skip, state.isFollowing] = [kept.skip, false];
    state.hasRun ||= isOpen(run);
    if (isFollowed(run)) state.skip = pageOf(Math.max(edge, 0));
    state.revealed = selected("span");
    const isStale = (/** @type {Row} */ span) =>
      state.said.get(span.seq)?.last_seq !== span.last_seq || run.status !== state.run.status;
    const seqs = items
      .slice(state.skip, state.skip + STRETCH)
      .map(({ span }) => span)
      .filter(isStale)
      .map((span) => span.seq);
    const openers = [tree[0], tree.find((span) => span.kind === "llm")].flatMap(
      (span) => span?.seq ?? [],
    );
    const about = { run: run.run_id };
    const [said, images] = await Promise.all([
      seqs.length ? read("run_chat", { ...about, seqs }) : [],
      String(openers) === String(state.openers)
        ? null
        : read("run_images", { ...about, seqs: openers, wanted: false }),
    ]);
    for (const row of said) state.said.set(row.seq, row);
    const cited = [...state.said.values()].flatMap((row) =>
      row.card ? citedIds(row.citations) : [],
    );
    const ids = cited.filter((id) => !state.documents.has(id));
    for (const { id, document } of ids.length ? await read("run_evidence", { ...about, ids }) : [])
      state.documents.set(id, document);
    Object.assign(state, { run, items, edge, openers, images: images ? images[0] : state.images });
    state.deltas = state.deltas.filter((delta) => delta.seq > run.last_seq);
    state.hasOwnAnswer = tree.some((span) => span.depth === 0 && span.has_output);
    link(tree);
    draw();
  }

  return { element, show, keepUp };
}
