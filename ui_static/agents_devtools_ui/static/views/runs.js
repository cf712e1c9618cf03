/** The list of runs, one run, or all of them beside those of another session. */

import { h, patch } from "../core/dom.js";
import { param } from "../core/route.js";
import { createList } from "./runs/list.js";

/** @param {() => void} redraw @returns {import("../main.js").View} */
export function create(redraw) {
  const element = h("div.runs");
  const list = createList(redraw);
  /** @type {import("../main.js").View | undefined} */
  let run;
  /** @type {import("../main.js").View | undefined} */
  let batch;
  let shown = list;

  async function refresh() {
    if (param("run") !== null) shown = run ??= (await import("./runs/run.js")).createRun(redraw);
    else if (param("withFile") === null) shown = list;
    else shown = batch ??= (await import("./runs/batch.js")).createBatch(redraw);
    patch(element, shown.element);
    await shown.refresh();
  }

  return { element, refresh, onKey: (event) => shown.onKey?.(event) ?? false };
}
