/** Where a pause is, why, and what the user should know before editing. */

import { read } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { href } from "../../core/route.js";
import { placeOf } from "../../frame/pauses.js";
import { location } from "../../widgets/locations.js";
import { badge } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {import("../../frame/pauses.js").Listed} Listed */

/** None until the collector has indexed it. @param {Listed} pause @returns {Promise<Row | undefined>} */
export async function runOf({ spanId: span, runId: run }) {
  return (await read("run_of_pause", { span, run, at: null }))[0];
}

/** @param {Row | undefined} run */
export function runLink(run) {
  const to = { tab: "runs", run: run?.run_id, pause: null, sel: null, at: null, pane: null };
  return run && h("a", { href: href(to) }, t("paused.showRun"));
}

/** @param {Listed} listed @param {Row} about @param {Row | undefined} run */
export function heading(listed, about, run) {
  /** @type {"named" | "step" | "error" | "asks" | "unseen" | "failed"} */
  const reason = about.reason;
  const why = t(`paused.reason.${reason}`, { tool: about.tool ?? "?" });
  const isBrief = reason === "named" || reason === "step";
  return h(
    "div.pause-head",
    null,
    h(
      "div.pause-title",
      null,
      badge("waiting"),
      h("h2", null, t("paused.at", { place: placeOf(listed) })),
      isBrief && h("span.dim", null, why),
      about.location && location(about.location),
      runLink(run),
    ),
    !isBrief && h("p.callout.quiet", null, why),
    about.blocksLoop && h("p.callout.warn", null, t("paused.blocksLoop")),
  );
}

/** @param {Row} about */
export function whyFixed({ kind, original, canEdit }) {
  if (kind === "tool") return t("paused.fixed.arguments");
  return t(original === null || canEdit ? "paused.fixed.unreadable" : "paused.fixed.signed");
}
