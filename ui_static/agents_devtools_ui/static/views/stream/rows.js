/** The events that match the stream's filters: counted by block, and fetched by the page. */

import { read, scope } from "../../core/api.js";
import { feed, horizon } from "../../core/feed.js";
import { streamFilters } from "./filters.js";

/** @typedef {import("../../core/api.js").Row} Row */

const BLOCK = 8192;
const PAGE = 100;
const PAGES_KEPT = 20;

export class StreamRows {
  length = 0;
  /** @type {Map<string, number>} Matches by channel, whether or not it is chosen. */
  channels = new Map();
  /** @type {Map<number, Map<string, number>>} */
  #blocks = new Map();
  /** @type {{block: number, start: number}[]} The index of the first match in each block. */
  #starts = [];
  /** @type {Map<number, Row[]>} */
  #pages = new Map();
  /** @type {Row} */
  #query = {};
  #countedFor = "";
  #pagedFor = "";
  #until = 0;

  /** Count what is new. Returns whether the rows are other ones than before. */
  async count() {
    const until = horizon();
    // Bounding seq gives the stream of the past, without the cost of its other views.
    const query = { ...scope(), ...streamFilters(), at: null };
    const countedFor = JSON.stringify([feed.generation, { ...query, channels: null }]);
    const isAfresh = countedFor !== this.#countedFor || until < this.#until;
    const after = Math.max(query.after ?? 0, isAfresh ? 0 : this.#until);
    // A few new events are fetched along with their count, which saves a round trip.
    const isFew = !isAfresh && until - after <= PAGE && this.at(this.length - 1);
    const [counts, newest] = await Promise.all([
      after < until ? read("stream_counts", { ...query, after, until, block: BLOCK }) : [],
      after < until && isFew
        ? read("stream_rows", { ...query, after, until, skip: 0, limit: PAGE })
        : [],
    ]);
    if (isAfresh) {
      this.#blocks.clear();
      this.channels.clear();
    }
    for (const { block, channel, events } of counts) {
      const inBlock = this.#blocks.get(block) ?? new Map();
      this.#blocks.set(block, inBlock.set(channel, (inBlock.get(channel) ?? 0) + events));
      this.channels.set(channel, (this.channels.get(channel) ?? 0) + events);
    }
    const pagedFor = `${countedFor} ${query.channels}`;
    const isOther = pagedFor !== this.#pagedFor;
    if (isOther || isAfresh) this.#pages.clear();
    for (const [offset, row] of isOther ? [] : newest.entries()) {
      const page = Math.floor((this.length + offset) / PAGE);
      this.#pages.set(page, [...(this.#pages.get(page) ?? []), row]);
    }
    this.#query = query;
    this.#countedFor = countedFor;
    this.#pagedFor = pagedFor;
    this.#until = until;
    this.#addUp();
    return isOther;
  }

  /** @param {number} index @returns {Row | undefined} */
  at(index) {
    return this.#pages.get(Math.floor(index / PAGE))?.[index % PAGE];
  }

  /** Fetch the rows from `first` up to `end`, unless we have them. @param {number[]} range */
  async load([first, end]) {
    const wanted = [];
    for (let page = Math.floor(first / PAGE); page * PAGE < end; page++) wanted.push(page);
    await Promise.all(wanted.map((page) => this.#loadPage(page)));
    for (const page of this.#pages.keys()) {
      if (this.#pages.size > PAGES_KEPT && !wanted.includes(page)) this.#pages.delete(page);
    }
  }

  /** The index of an event, or null if the filters hide it. @param {number} seq */
  async indexOf(seq) {
    for (const [page, rows] of this.#pages) {
      const place = rows.findIndex((row) => row.seq === seq);
      if (place >= 0) return page * PAGE + place;
    }
    const home = this.#starts.find(({ block }) => block === Math.floor(seq / BLOCK));
    if (!home || seq > this.#until) return null;
    const [{ before, found }] = await read("stream_place", {
      ...this.#from(home.block),
      until: seq,
    });
    return found ? home.start + before : null;
  }

  #addUp() {
    const chosen = this.#query.channels;
    this.length = 0;
    this.#starts = [];
    for (const [block, counts] of this.#blocks) {
      const start = this.length;
      for (const [channel, events] of counts) {
        if (!chosen || chosen.includes(channel)) this.length += events;
      }
      if (this.length > start) this.#starts.push({ block, start });
    }
  }

  /** @param {number} block */
  #from(block) {
    return { ...this.#query, after: Math.max(block * BLOCK - 1, this.#query.after ?? 0) };
  }

  /** @param {number} page */
  async #loadPage(page) {
    const first = page * PAGE;
    const limit = Math.min(PAGE, this.length - first);
    if (limit <= (this.#pages.get(page)?.length ?? 0)) return;
    const home = this.#starts.findLast(({ start }) => start <= first);
    const last = this.#starts.findLast(({ start }) => start < first + limit);
    if (!home || !last) return;
    const until = Math.min((last.block + 1) * BLOCK - 1, this.#until);
    const skip = first - home.start;
    this.#pages.set(
      page,
      await read("stream_rows", { ...this.#from(home.block), until, skip, limit }),
    );
  }
}
