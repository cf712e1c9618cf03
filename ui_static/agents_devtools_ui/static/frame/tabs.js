/** The tabs. One with nothing in it recedes, and says which line would fill it. */

import { read } from "../core/api.js";
import { byId, h, patch } from "../core/dom.js";
import { t, word } from "../core/i18n.js";
import { adjust, href, param } from "../core/route.js";
import { button } from "../widgets/controls.js";
import { showKeys } from "./keyboard.js";
import { pauseCount, pauses } from "./pauses.js";
import { problemCount, problems } from "./problems.js";

export const TABS = [
  "stream",
  "runs",
  "problems",
  "timeline",
  "recovery",
  "schedules",
  "connections",
  "sql",
];

/** @type {Record<string, string>} */
const FILLED_BY = {
  runs: "agents-devtools run -- python agent.py",
  recovery: 'with observability.recovery("rate limited") as recovery:',
  schedules: 'sweep = observability.schedule("sweep", every=60)',
  connections: "with observability.connection() as connection:",
};
// A link with one of these, and no tab, is to the stream.
const OF_THE_STREAM = ["q", "channels", "errors", "sel"];

/** @type {string[] | null} */
let filled = null;

// The sessions are no view of the data on show, so the bar has their link.
export const tab = () =>
  [...TABS, "paused", "sessions"].find((name) => name === param("tab")) ?? TABS[0];

/** @param {string[] | null} names */
export function noteFilled(names) {
  filled = names ?? [];
  drawTabs();
}

/** Call it once there are events. */
export async function chooseTab() {
  if (param("tab") !== null) return;
  const [{ has_runs: hasRuns }] = await read("has_runs");
  if (param("tab") === null)
    adjust({ tab: hasRuns && !OF_THE_STREAM.some(param) ? "runs" : "stream" });
}

export function drawTabs() {
  const link = (/** @type {string} */ name) => {
    const isEmpty =
      name === "problems"
        ? problems()?.total === 0
        : FILLED_BY[name] && filled && !filled.includes(name);
    return h(
      "a",
      {
        key: name,
        href: href({ tab: name, about: null }),
        "aria-current": (name === tab() && "page") || null,
        "data-empty": Boolean(isEmpty),
        title: isEmpty && FILLED_BY[name] ? `${t("tab.filledBy")}\n${FILLED_BY[name]}` : null,
      },
      word("tab", name),
      name === "problems" && problemCount(),
      name === "paused" && pauseCount(),
    );
  };
  const keys = button("?", showKeys, { "aria-label": t("keys"), title: t("keys"), class: "plain" });
  const hasPaused = pauses().length > 0 || tab() === "paused";
  patch(byId("tabs"), TABS.map(link), hasPaused && link("paused"), keys);
}

/** What an empty view says below its title. @param {string} name */
export const howToFill = (name) => h("pre.fills", null, FILLED_BY[name]);
