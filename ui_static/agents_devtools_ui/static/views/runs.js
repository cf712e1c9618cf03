/** The list of runs, or one run. */

import { h, patch } from "../core/dom.js";
import { param } from "../core/route.js";
import { createList } from "./runs/list.js";

/** @param {() => void} redraw @returns {import("../main.js").View} */
export function create(redraw) {
  const element = h("div.runs");
  const list = createList(redraw);
  /** @type {import("../main.js").View | undefined} */
  let run;

  async function refresh() {
    const isOpen = param("run") !== null;
    if (isOpen) run ??= (await import("./runs/run.js")).createRun(redraw);
    const shown = isOpen && run ? run : list;
    patch(element, shown.element);
    await shown.refresh();
  }

  return {
    element,
    refresh,
    onKey: (event) => (param("run") === null ? list : run)?.onKey?.(event) ?? false,
  };
}
