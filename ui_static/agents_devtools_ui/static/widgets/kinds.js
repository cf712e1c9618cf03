/** A small picture for each kind of step. */

import { h } from "../core/dom.js";
import { word } from "../core/i18n.js";

const PERSON = "M6 1.5a2 2 0 1 0 0 4a2 2 0 1 0 0-4M2 11a4 3.5 0 0 1 8 0";
/** @type {Record<string, [colour: string, path: string]>} */
const ICONS = {
  agent: ["system", PERSON],
  turn: ["system", PERSON],
  llm: ["assistant", "M1.5 2h9v6h-4.5l-2.5 2.5v-2.5h-2z"],
  try: ["system", "M4.5 1.5h3M5 1.5v3l-3 6h8l-3-6v-3"],
  tool: ["tool", "M1.5 10.5l4.5-4.5M10.5 3a3 3 0 1 1-1.5-1.5l-1.5 3z"],
  retrieval: ["media", "M5 1.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 1 0 0-7M7.5 7.5l3 3"],
  memory: ["media", "M2 2h8v8h-8zM2 6h8"],
  handoff: ["user", "M1.5 6h9M7 2.5l3.5 3.5l-3.5 3.5"],
  plan: ["tools", "M2 3h8M2 6h8M2 9h5"],
  reflection: ["tools", "M10 6a4 4 0 1 1-1.2-2.8M9 .8v2.6h-2.6"],
  evaluation: ["tools", "M2.5 10.5v-3M6 10.5v-9M9.5 10.5v-6"],
};

/** @param {string} kind */
export function kindIcon(kind) {
  const [colour, d] = Object.hasOwn(ICONS, kind) ? ICONS[kind] : ["stored", "M4 4h4v4h-4z"];
  const looks = { viewBox: "0 0 12 12", style: `stroke:var(--part-${colour})` };
  return h(
    "svg.kind-icon",
    { ...looks, role: "img", "aria-label": word("kind", kind) },
    h("path", { d }),
  );
}
