/** Every event, in order of arrival. */

import { h, patch } from "../core/dom.js";
import { asInARow, clock, count, instanceName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { adjust, go, param, selected } from "../core/route.js";
import { acrossReload } from "../core/scrolling.js";
import { emptyState, searchBox, toggle } from "../widgets/controls.js";
import { mark } from "../widgets/status.js";
import { VirtualList } from "../widgets/virtual-list.js";
import { streamFilters } from "./stream/filters.js";
import { StreamRows } from "./stream/rows.js";

const CHIPS = 24;

/** @param {() => void} redraw @returns {import("../main.js").View} */
export function create(redraw) {
  const element = h("div.stream");
  const rows = new StreamRows();
  let isFollowing = true;
  /** @type {number | null} */
  let revealed = null;
  /** @type {number | null} The selected row, or the one that the keyboard has just moved to. */
  let cursor = null;
  let hasCursorMoved = false;

  const list = new VirtualList(t("tab.stream"), row, (movedUp) => {
    const wasFollowing = isFollowing;
    if (movedUp) isFollowing = false;
    else if (list.isAtEnd && cursor === null) isFollowing = true;
    if (isFollowing) list.toEnd();
    list.draw();
    const [first, end] = list.range;
    if (isFollowing !== wasFollowing || !rows.at(first) || !rows.at(end - 1)) redraw();
  });

  let keptTop = acrossReload("stream-top", () => (isFollowing ? null : list.top));

  /** @param {number} index */
  function row(index) {
    const event = rows.at(index);
    const place = {
      key: index,
      role: "option",
      "aria-posinset": index + 1,
      "aria-setsize": rows.length,
    };
    if (!event) return h("div.event", { ...place, "aria-label": "…" });
    const attributes = {
      ...place,
      id: `event-${event.seq}`,
      "aria-selected": event.seq === selected("event"),
      onclick: () => go({ sel: `event:${event.seq}` }),
    };
    return h(
      `div.event.${event.level}`,
      attributes,
      event.level === "info" ? h("span.mark") : mark(event.level),
      h("span.time", null, clock(event.ts)),
      h("span.who", null, instanceName(event.instance)),
      h("span.type", null, event.type),
      h(
        "span.preview",
        null,
        event.error && h("strong", null, `${event.error} `),
        asInARow(event.preview),
      ),
    );
  }

  function toolbar() {
    const { channels, errors, search } = streamFilters();
    const follow = () => {
      isFollowing = !isFollowing;
      redraw();
    };
    const chip = (/** @type {string} */ channel) => {
      const isOn = channels?.includes(channel) ?? false;
      const others = (channels ?? []).filter((name) => name !== channel);
      const onclick = () => go({ channels: (isOn ? others : [...others, channel]).join() });
      const label = channel.replace(/^agents:/, "");
      const total = h("span.dim", null, count(rows.channels.get(channel) ?? 0));
      return h("button.chip", { key: channel, "aria-pressed": isOn, onclick }, label, total);
    };
    const busiest = [...rows.channels].sort((a, b) => b[1] - a[1]).slice(0, CHIPS);
    const names = new Set([...busiest.map(([name]) => name), ...(channels ?? [])]);
    return h(
      "div.toolbar",
      null,
      searchBox(t("stream.search"), search, (q) => adjust({ q })),
      toggle(t("stream.errors"), errors, () => go({ errors: !errors })),
      toggle(t("stream.follow"), isFollowing, follow),
      h("span.matches.dim", null, t("count.events", { n: rows.length })),
      h("div.chips", { role: "group", "aria-label": t("channel") }, [...names].sort().map(chip)),
    );
  }

  function draw() {
    const headings = ["", t("time"), t("instance"), t("type"), t("payload")];
    element.classList.toggle("one-instance", param("instance") !== null);
    patch(
      element,
      toolbar(),
      h(
        "div.event.heading",
        { "aria-hidden": true },
        ["mark", "time", "who", "type", "preview"].map((name, n) =>
          h(`span.${name}`, null, headings[n]),
        ),
      ),
      rows.length ? list.element : emptyState(t("stream.none")),
    );
  }

  async function followSelection(/** @type {boolean} */ areRowsOther) {
    const seq = selected("event");
    if (hasCursorMoved || (seq === revealed && !areRowsOther)) return;
    revealed = seq;
    cursor = seq === null ? null : await rows.indexOf(seq);
    if (cursor === null) {
      isFollowing ||= areRowsOther;
    } else {
      isFollowing = false;
      list.reveal(cursor);
    }
  }

  async function refresh() {
    const areRowsOther = await rows.count();
    list.catchUp();
    if (!list.element.isConnected) draw();
    list.resize(rows.length);
    await followSelection(areRowsOther);
    if (keptTop !== null) [list.top, isFollowing, keptTop] = [keptTop, false, null];
    if (isFollowing) list.toEnd();
    await rows.load(list.range);
    const movedTo = hasCursorMoved && cursor !== null && rows.at(cursor);
    if (movedTo) {
      hasCursorMoved = false;
      revealed = movedTo.seq;
      adjust({ sel: `event:${movedTo.seq}` });
    }
    list.catchUp();
    draw();
    const visible = list.range.map((index, n) => rows.at(index - n)?.ts ?? null);
    element.style.setProperty(
      "--time",
      `${Math.max(12, ...visible.map((ts) => clock(ts).length)) + 1}ch`,
    );
    list.draw();
    const active = list.element.querySelector("[aria-selected=true]");
    if (active) list.element.setAttribute("aria-activedescendant", active.id);
    else list.element.removeAttribute("aria-activedescendant");
  }

  /** @param {KeyboardEvent} event */
  function onKey({ key }) {
    const page = list.pageSize - 1;
    /** @type {Record<string, number>} */
    const moves = {
      j: 1,
      k: -1,
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    if (!Object.hasOwn(moves, key) || rows.length === 0) return false;
    const end = Math.min(list.firstVisible + list.pageSize, rows.length);
    const from = cursor ?? (moves[key] > 0 ? list.firstVisible - 1 : end);
    cursor = Math.min(Math.max(from + moves[key], 0), rows.length - 1);
    hasCursorMoved = true;
    isFollowing = false;
    list.reveal(cursor);
    redraw();
    return true;
  }

  return { element, refresh, onKey };
}
