/** What going on with the selected choice will do, said before the click. */

import { t } from "../../core/i18n.js";

/** @typedef {import("../../core/api.js").Row} Row */
/**
 * @typedef {object} Situation
 * @property {Row} about
 * @property {Row[]} replies
 * @property {string} give
 * @property {boolean} isEdited
 * @property {string | null | undefined} diff Of the edit; undefined until the relay has the latest.
 * @property {boolean} keep
 */
/** @typedef {{now: string, warnings: string[], canKeep: boolean}} Consequences */

// With these the program gets what it would have got without the pause.
const UNCHANGED = ["recorded", "refused", "own"];

/** @param {Situation} situation @returns {Consequences} */
export function consequencesOf(situation) {
  const { about, give } = situation;
  const { now, ignored, leaves, canKeep } = (about.kind === "tool" ? ofTool : ofCall)(situation);
  const isChanged = !UNCHANGED.includes(give);
  const warnings = [ignored, isChanged && leaves && t("paused.then.leaves")];
  return {
    now: isChanged && !leaves && isLiveAfter(situation) ? `${now} ${t("paused.then.live")}` : now,
    warnings: warnings.filter((one) => one !== false),
    canKeep,
  };
}

/** A tool that runs as it was asked to may be one that a replay lets run. @param {Situation} situation */
const isLiveAfter = ({ give, isEdited }) => give !== "run" || isEdited;

/** @param {Situation} situation */
function ofCall({ about, replies, give, isEdited, diff, keep }) {
  const reply = replies.find((one) => one.id === give);
  const leaves = Boolean(about.isReplayed);
  const ignored = isEdited && t("paused.then.ignored");
  if (give === "send") {
    const now = t(isEdited ? "paused.then.sendEdited" : "paused.then.send");
    return { now, ignored: /** @type {const} */ (false), leaves, canKeep: isEdited };
  }
  if (give === "typed")
    return { now: t("paused.then.typed"), ignored: !keep && ignored, leaves, canKeep: isEdited };
  const hasFailed = reply?.status !== "ok";
  if (UNCHANGED.includes(give)) {
    const now = t(`paused.then.${hasFailed ? "failure" : give === "own" ? give : "recorded"}`);
    return { now, ignored, leaves, canKeep: false };
  }
  const isOther = (reply?.diff ?? null) !== (isEdited ? diff : null);
  return {
    now: t(hasFailed ? "paused.then.failure" : "paused.then.try", { n: give }),
    ignored: isOther && t("paused.then.otherEdit", { n: give }),
    leaves,
    canKeep: Boolean(reply?.diff),
  };
}

/** @param {Situation} situation */
function ofTool({ about, replies, give, isEdited }) {
  const isAsAsked = give === "run" && !isEdited;
  // A tool of `--live-tools` is not replayed, though the calls after it are.
  const leaves = about.isReplayed || (!isAsAsked && replies.some((one) => one.id === "recorded"));
  const how = give === "run" && isEdited ? "runEdited" : give;
  return {
    now: t(/** @type {import("../../core/i18n.js").Key} */ (`paused.then.tool.${how}`)),
    ignored: isEdited && give !== "run" && t("paused.then.tool.ignored"),
    leaves: Boolean(leaves),
    canKeep: false,
  };
}
