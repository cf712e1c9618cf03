/** A time axis in which idle gaps are folded. "Units" are milliseconds with the gaps shrunk. */

const FOLDED_SHARE = 0.06;

export class Scale {
  /** @param {number} first @param {number} last @param {number[][]} gaps in order */
  constructor(first, last, gaps) {
    const active = gaps.reduce((left, [from, to]) => left - (to - from), last - first);
    const folded = Math.max(active, 1000) * Math.min(FOLDED_SHARE, 0.3 / gaps.length);
    this.first = first;
    let saved = 0;
    this.folds = gaps
      .filter(([from, to]) => to - from > folded)
      .map(([from, to]) => {
        const start = from - first - saved;
        saved += to - from - folded;
        return { from, to, start, end: start + folded };
      });
    this.length = Math.max(this.units(last), 1);
  }

  /** @param {number} ms */
  units(ms) {
    const fold = this.folds.findLast(({ from }) => from < ms);
    if (!fold) return ms - this.first;
    if (ms >= fold.to) return fold.end + ms - fold.to;
    return fold.start + ((ms - fold.from) / (fold.to - fold.from)) * (fold.end - fold.start);
  }

  /** @param {number} units */
  time(units) {
    const fold = this.folds.findLast(({ start }) => start < units);
    if (!fold) return this.first + units;
    if (units >= fold.end) return fold.to + units - fold.end;
    return fold.from + ((units - fold.start) / (fold.end - fold.start)) * (fold.to - fold.from);
  }

  /**
   * Round times between two places, at least `spacing` units apart, outside the folds.
   * @param {number} start @param {number} end @param {number} spacing
   */
  ticks(start, end, spacing) {
    const step = STEPS.find((size) => size >= spacing) ?? Math.ceil(spacing / DAY) * DAY;
    const zone = new Date(this.first).getTimezoneOffset() * 60_000;
    const edges = [-Infinity, ...this.folds.flatMap((fold) => [fold.start, fold.end]), Infinity];
    const times = [];
    for (let n = 0; n < edges.length; n += 2) {
      const from = this.time(Math.max(edges[n], start));
      const to = this.time(Math.min(edges[n + 1], end));
      if (edges[n] > end || edges[n + 1] < start) continue;
      const before = times.length;
      for (let ms = Math.ceil((from - zone) / step) * step + zone; ms <= to; ms += step)
        times.push(ms);
      // Every stretch says when it is, however short.
      if (times.length === before) times.push(from);
    }
    return { times, step };
  }
}

export const DAY = 86_400_000;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60_000),
];
