/** One pause: what is edited on the left, and what the program gets on the right. */

import { h, patch } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { placeOf } from "../../frame/pauses.js";
import { button, copyButton } from "../../widgets/controls.js";
import { diffLines } from "../../widgets/diff.js";
import { Folds } from "../../widgets/json-tree.js";
import { canChoose, nameOf, otherChoice, replyCard } from "./choices.js";
import { consequencesOf } from "./consequences.js";
import { createEditor } from "./editor.js";
import { write } from "./exact-json.js";
import { editButton } from "./fields.js";
import { heading, whyFixed } from "./heading.js";
import { Remote } from "./remote.js";
import { Typed } from "./typed.js";

/** @typedef {import("../../core/api.js").Row} Row */
/** @typedef {"continue" | "step" | "finish"} Ending */

const SAVE_AFTER_MS = 300;
const TIMES = [1, 2, 3, 5, 10];

/** @param {import("../../frame/pauses.js").Listed} listed */
export function createPause(listed) {
  const { kind } = listed;
  const element = h("div.pause", { "data-own": true });
  const remote = new Remote(listed.id);
  const folds = new Folds(draw);
  const typed = new Typed(draw);
  const form = { canEdit: false, onEdit, folds };
  /** @type {import("./editor.js").Editor} */
  let editor;
  /** @type {Row} */
  let about;
  /** @type {Row | undefined} */
  let run;
  let [give, times, keep, cameEdited, isSending] = ["", 1, true, false, false];
  /** How many edits were made, and how many of them the relay has. */
  let [edits, saved] = [0, 0];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let saving;
  /** @type {{edit?: string, try?: string, end?: string}} Each shows beside its control. */
  let problems = {};
  /** @type {{text: string, isStep: boolean} | undefined} */
  let outcome;

  const isEdited = () => editor.parts().some((one) => one.isEdited);
  const hasBadJson = () => editor.parts().some((one) => one.problem);

  /** @param {number} version */
  async function load(version) {
    await remote.catchUp(version);
    if (!remote.about) return;
    if (!editor) {
      about = remote.about;
      form.canEdit = about.canEdit;
      editor = createEditor(about, remote.state.draft, form);
      cameEdited = isEdited();
      const unasked = kind === "call" ? "send" : about.isReplayed ? "result" : "run";
      give = remote.state.replies.find(canChoose)?.id ?? unasked;
    }
    draw();
  }

  function onEdit() {
    edits += 1;
    problems = {};
    cameEdited &&= isEdited();
    clearTimeout(saving);
    saving = setTimeout(() => send("edit", { do: "edit" }), SAVE_AFTER_MS);
    draw();
  }

  /** @param {keyof typeof problems} control @param {Row} command */
  async function send(control, command) {
    clearTimeout(saving);
    const sent = edits;
    const problem = await remote.send({
      ...command,
      draft: isEdited() ? write(editor.value()) : null,
    });
    problems[control] = problem;
    if (!problem) saved = sent;
    else if (control !== "edit" && saved !== sent) send("edit", { do: "edit" });
    draw();
    return !problem;
  }

  /** A double click must neither bill twice nor end the next pause too. @param {() => Promise<unknown>} act */
  const once =
    (act) =>
    async (/** @type {MouseEvent | undefined} */ event = undefined) => {
      if (isSending || (event?.detail ?? 0) > 1) return;
      isSending = true;
      await act();
      isSending = false;
    };

  /** @param {Ending} how */
  async function end(how) {
    const values = { place: placeOf(listed), choice: nameOf(kind, give) };
    // The status may tell of the end before the command is answered.
    outcome = { text: t(`paused.did.${how}`, values), isStep: how === "step" };
    if (!(await send("end", { do: how, give, keep, ...typed.fields(give) }))) outcome = undefined;
  }

  /** @param {string} chosen */
  function select(chosen) {
    [give, problems.end] = [chosen, ""];
    draw();
    element.querySelector(".choice[data-selected]")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string | undefined} text */
  const alert = (text) => text && h("p.callout.error", { role: "alert", key: "problem" }, text);

  function edit() {
    const { diff } = remote.state;
    const resetAll = () => {
      for (const part of editor.parts()) part.reset();
    };
    return (
      isEdited() &&
      h(
        "div.edit.pinned",
        null,
        h(
          "div.section-head",
          null,
          h("h3", null, t("paused.yourEdit")),
          h(
            "span.tools",
            null,
            diff && saved === edits && copyButton(() => diff, t("paused.copyDiff")),
            editButton(t("paused.resetAll"), resetAll, form),
          ),
        ),
        alert(problems.edit) || (diff && diffLines(diff)),
      )
    );
  }

  function trying() {
    const onchange = (/** @type {any} */ { target }) => (times = Number(target.value));
    const option = (/** @type {number} */ n) =>
      h("option", { value: n, selected: n === times }, t("paused.times", { n }));
    const onclick = once(() => send("try", { do: "try", times }));
    return h(
      "div.trying",
      null,
      button(t("paused.try"), onclick, { disabled: hasBadJson() }),
      h("select", { "aria-label": t("paused.howOften"), onchange }, TIMES.map(option)),
      h(
        "p.dim",
        null,
        h("strong", null, t("paused.billed")),
        " ",
        t("paused.sentTo", { url: about.url }),
      ),
      alert(problems.try),
    );
  }

  function choices() {
    const { replies, choices: others } = remote.state;
    const byHand = kind === "tool" ? "result" : "typed";
    const retype = (/** @type {unknown} */ output) => {
      typed.startFrom(kind, output);
      select(byHand);
    };
    const choosing = { kind, give, select, folds, retype: others.includes(byHand) ? retype : null };
    return h(
      "div.choices",
      { role: "radiogroup", "aria-label": t("paused.gets") },
      h(
        "div.replies",
        null,
        replies.map((/** @type {Row} */ one) => replyCard(one, choosing)),
      ),
      others.map((/** @type {string} */ one) => otherChoice(one, choosing, typed.form(one))),
    );
  }

  function goingOn() {
    const { replies, diff } = remote.state;
    const edited = { isEdited: isEdited(), diff: saved === edits ? diff : undefined };
    const { now, warnings, canKeep } = consequencesOf({ about, replies, give, keep, ...edited });
    const onchange = () => {
      keep = !keep;
      draw();
    };
    const action = (/** @type {Ending} */ how) =>
      button(
        t(`paused.${how}`),
        once(() => end(how)),
        {
          class: how === "continue" ? "primary" : null,
          title: t(`paused.${how}.hint`),
          disabled: hasBadJson(),
        },
      );
    return h(
      "div.going-on.pinned",
      null,
      h("p.now", null, now),
      warnings.map((text) => h("p.callout.warn", null, text)),
      canKeep &&
        h(
          "label",
          null,
          h("input", { type: "checkbox", checked: keep, onchange }),
          t("paused.keep"),
        ),
      alert(hasBadJson() ? t("paused.fixJson") : problems.end),
      h("div.endings", null, action("continue"), action("step"), action("finish")),
    );
  }

  function draw() {
    patch(
      element,
      heading(listed, about, run),
      h(
        "section.asking",
        null,
        h(
          "div.fields",
          null,
          h("h3", null, t(kind === "tool" ? "paused.toolCall" : "paused.request")),
          !form.canEdit && h("p.callout.quiet", { key: "fixed" }, whyFixed(about)),
          cameEdited && h("p.callout.waiting", { key: "kept" }, t("paused.cameEdited")),
          ...editor.draw(),
        ),
        edit(),
      ),
      h(
        "section.answering",
        null,
        h(
          "div.fields",
          null,
          h("h3", null, t("paused.gets")),
          kind === "call" && about.original !== null && trying(),
          choices(),
        ),
        goingOn(),
      ),
    );
  }

  /** @param {Row | undefined} found */
  function showRun(found) {
    run = found;
    if (editor) draw();
  }

  return { element, load, showRun, outcome: () => outcome };
}
