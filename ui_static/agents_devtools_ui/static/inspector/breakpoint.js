/** What happened to a span at a breakpoint. */

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { href } from "../core/route.js";
import { pauseLink } from "../frame/pauses.js";
import { copyButton } from "../widgets/controls.js";
import { diffLines } from "../widgets/diff.js";
import { givenNote, howGiven } from "../widgets/given.js";
import { section } from "./parts.js";

/** @typedef {import("../core/api.js").Row} Row */

/** The try whose reply a model call was given. @param {Row} row @returns {Promise<Row | undefined>} */
export async function chosenTry({ kind, attributes, run_id: run, span_id: call }) {
  if (howGiven(kind, attributes?.given, false) !== "try") return undefined;
  return (await read("chosen_try", { run, call, name: attributes.given }))[0];
}

/** @param {Row} row @param {Row | undefined} chosen */
export function breakpointNotes(row, chosen) {
  const { given, edit: own, first_error: firstError } = row.attributes ?? {};
  const edit = chosen ? chosen.edit : own;
  const how = howGiven(row.kind, given, Boolean(edit));
  const link = chosen && h("a", { href: href({ sel: `span:${chosen.seq}` }) }, t("given.showTry"));
  return [
    row.status === "waiting" &&
      row.waiting_for === "breakpoint" &&
      h("p.callout.waiting", null, t("waitingFor.breakpoint"), " ", pauseLink([row.span_id])),
    row.kind === "try" && h("p.callout.waiting", null, t("given.isTry")),
    how &&
      h(
        "p.callout.waiting",
        null,
        givenNote(how, given),
        chosen && [" ", t("given.notSent"), " ", link],
      ),
    how &&
      typeof firstError === "string" &&
      h("p.callout.warn", null, t("given.firstError"), " ", firstError),
    (how || row.kind === "try") &&
      typeof edit === "string" &&
      section(
        t("given.edit"),
        diffLines(edit),
        copyButton(() => edit),
      ),
  ];
}
