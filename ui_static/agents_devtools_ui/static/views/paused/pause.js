/** One pause: what is edited on the left, and what the program gets on the right. */

import { h, patch } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { placeOf } from "../../frame/pauses.js";
import { Folds } from "../../widgets/json-tree.js";
import { canChoose, nameOf, otherChoice, replyCard } from "./choices.js";
import { consequencesOf } from "./consequences.js";
import { createEditor } from "./editor.js";
import { write } from "./exact-json.js";
import { heading, whyFixed } from "./heading.js";
import { editPanel, endPanel, tryPanel } from "./panels.js";
import { Remote } from "./remote.js";
import { Typed } from "./typed.js";

/** @typedef {import("../../core/api.js").Row} Row */

const SAVE_AFTER_MS = 300;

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
  let [give, cameEdited, isSending] = ["", false, false];
  const options = { times: 1, keep: true };
  /** How many edits were made, and how many of them the relay has. */
  let [edits, saved] = [0, 0];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let saving;
  /** @type {{edit?: string, try?: string, end?: string}} Each shows beside its control. */
  let problems = {};
  /** @type {{text: string, isStep: boolean} | undefined} */
  let outcome;

  const isEdited = () => editor.parts().some((one) => one.isEdited);

  // The diff takes room from the fields as it grows, and must not cover the one in use.
  const keepInView = new ResizeObserver(([{ target }]) =>
    target.querySelector("textarea:focus")?.scrollIntoView({ block: "nearest" }),
  );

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
      draw();
      keepInView.observe(/** @type {Element} */ (element.querySelector(".asking .fields")));
    } else draw();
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

  /** @param {"try" | import("./panels.js").Ending} how */
  async function act(how) {
    if (isSending) return;
    isSending = true;
    await (how === "try" ? send("try", { do: how, times: options.times }) : end(how));
    isSending = false;
  }

  /** @param {import("./panels.js").Ending} how */
  async function end(how) {
    const values = { place: placeOf(listed), choice: nameOf(kind, give) };
    // The status may tell of the end before the command is answered.
    outcome = { text: t(`paused.did.${how}`, values), isStep: how === "step" };
    if (!(await send("end", { do: how, give, keep: options.keep, ...typed.fields(give) })))
      outcome = undefined;
  }

  /** @param {string} chosen */
  function select(chosen) {
    [give, problems.end] = [chosen, ""];
    draw();
    element.querySelector(".choice[data-selected]")?.scrollIntoView({ block: "nearest" });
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

  function draw() {
    const { replies } = remote.state;
    const diff = saved === edits ? remote.state.diff : undefined;
    const situation = { about, replies, give, diff, keep: options.keep, isEdited: isEdited() };
    const badJson = editor.parts().find((one) => one.problem)?.problem;
    const acting = { options, act, badJson, redraw: draw };
    const edit = { diff: remote.state.diff, isSaved: saved === edits, problem: problems.edit };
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
        isEdited() && editPanel(edit, editor.parts(), form),
      ),
      h(
        "section.answering",
        null,
        h(
          "div.fields",
          null,
          h("h3", null, t("paused.gets")),
          kind === "call" && about.original !== null && tryPanel(about.url, acting, problems.try),
          choices(),
        ),
        endPanel(consequencesOf(situation), acting, problems.end),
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
