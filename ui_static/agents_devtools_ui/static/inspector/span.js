/** A span in the inspector, shown as suits its kind. */

import { asText, read, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dateTime, dollars, duration, instanceName } from "../core/format.js";
import { t, word } from "../core/i18n.js";
import { href, selectedPart } from "../core/route.js";
import { copyButton, facts } from "../widgets/controls.js";
import { timeOf } from "../widgets/elapsed.js";
import { estimate, howToGetUsage } from "../widgets/estimate.js";
import { evidence } from "../widgets/evidence.js";
import { jsonTree, longText } from "../widgets/json-tree.js";
import { location } from "../widgets/locations.js";
import { badge, cause, tone } from "../widgets/status.js";
import { breakpointNotes, chosenTry } from "./breakpoint.js";
import { changesSection, missCallout } from "./changes.js";
import { areMessages, chosenPart, isMessage, message, reportedMessages } from "./messages.js";
import { itsEvents, jsonSection, links, section } from "./parts.js";
import { Pointers } from "./pointers.js";
import { requestSections } from "./request.js";
import { rerunNotes, rerunPlace, rerunSections } from "./rerun.js";
import { itemsAt, sentMembers, sentSections } from "./sent.js";
import { stackSections } from "./stack.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */

const MOST_ITEMS = 50;
const AZURE = /^az(ure)?(\.|$)/; // OpenTelemetry has `az.ai.openai` and `azure.ai.openai`
const MISSING = "…(missing from the recording)";

/** @param {number} seq @returns {Promise<import("./inspector.js").Details | null>} */
export async function describe(seq) {
  const [row] = await read("span", { seq });
  if (!row) return null;
  const about = { run: row.run_id, seq, since: seq };
  const [[compared], place, states, chosen] = await Promise.all([
    row.kind === "llm" || (row.kind === "try" && row.error)
      ? read("previous_call", { seq, position: selectedPart() })
      : [],
    rerunPlace(row),
    row.parent_id === null ? read("run_states", about) : [],
    chosenTry(row),
  ]);
  const answer = compared?.answer ?? {};
  const { changes, miss, part, places } = answer;
  const pointers = new Pointers(row, answer.pointed_at);
  const partPaths = places?.[part?.message];
  const isCut =
    row.attributes?.["otel.dropped_attributes"] ||
    holdsMark([row.input ?? row.request, row.output]);
  return {
    title: [badge(row.status), row.name ?? row.kind],
    isFinal: row.status === "ok" && row.input !== null && row.parent_id !== null && !place?.is_open,
    body: (folds) => [
      row.error &&
        h(`p.callout.${tone(row.status)}`, null, longText(cause(row.error), "error", folds)),
      pointers.links(),
      row.status === "error" &&
        row.attributes?.error_from === "result" &&
        h("p.callout.quiet", null, t("span.errorFromResult")),
      row.inferred &&
        h(
          "p.callout.quiet",
          null,
          t(
            row.kind === "tool"
              ? "span.inferredTool"
              : row.attributes?.after_run
                ? "span.afterRun"
                : "span.inferredRun",
          ),
        ),
      isCut && h("p.callout.warn", null, t("span.cut")),
      row.attributes?.unread && h("p.callout.warn", null, asText(row.attributes.unread)),
      row.lacks_content && h("p.callout.quiet", null, t("span.noContent")),
      row.attributes?.failed_attempt &&
        h(
          "p.callout.warn",
          null,
          t("span.failedAttempt"),
          " ",
          asText(row.attributes.failed_attempt),
        ),
      compared?.relation === "unreadable" && h("p.callout.warn", null, t("changes.unreadable")),
      rerunNotes(row),
      ...breakpointNotes(row, chosen),
      miss && missCallout(miss),
      part &&
        chosenPart(
          part,
          partPaths && itemsAt(row, partPaths, folds, new Pointers(row)),
          row.input,
          folds,
        ),
      stackSections(row, folds),
      summary(row),
      row.cost_usd > 0 &&
        AZURE.test(asText(row.attributes?.provider ?? "")) &&
        h("p.callout.quiet", null, t("span.azurePrice")),
      row.estimated_input_tokens !== null &&
        h(
          "p.callout.quiet",
          null,
          t("estimate.call"),
          " ",
          row.attributes?.api === "chat" && row.status === "ok" && howToGetUsage(),
        ),
      links(row.instance, [
        { tab: "runs", run: row.run_id },
        { tab: "timeline" },
        row.kind === "turn" && { tab: "recovery" },
        itsEvents(row, row.span_id.startsWith(row.run_id) ? row.run_id : row.span_id),
      ]),
      changes && changesSection(changes, answer.earlier_places, places, pointers),
      input(row, answer, pointers, folds),
      row.reasoning &&
        section(t("chat.thought"), h("pre", null, longText(row.reasoning, "reasoning", folds))),
      output(row, folds),
      requestSections(row, pointers, folds),
      place && rerunSections(row, place),
      states.length > 0 && stateHistory(states, folds),
      stringify(row.attributes) !== "{}" && jsonSection(t("attributes"), row.attributes, folds),
    ],
  };
}

/** @param {unknown} value @returns {boolean} */
function holdsMark(value) {
  if (typeof value === "string") return value.includes("…(truncated)") || value.includes(MISSING);
  return (
    typeof value === "object" &&
    value !== null &&
    Object.entries(value).some((pair) => pair.some(holdsMark))
  );
}

/** @param {Row} row */
function summary(row) {
  const known = (/** @type {number | null} */ value, format = count) =>
    value !== null && format(value);
  const isBilled = row.input_tokens !== null || row.attributes?.api === "unread";
  const guessed = (/** @type {number | null} */ value, format = count) =>
    row.estimated_input_tokens !== null && [
      t("unknown"),
      value !== null && " · ",
      estimate(value, format),
    ];
  const atLeast = row.min_cost_usd !== null && `≥ ${dollars(row.min_cost_usd)}`;
  return facts([
    [t("kind"), word("kind", row.kind)],
    [t("instance"), instanceName(row.instance)],
    [t("started"), dateTime(row.started_at)],
    [t("duration"), timeOf(row)],
    [
      t("given.pausedFor"),
      row.attributes?.paused_ms >= 0 && known(row.attributes.paused_ms, duration),
    ],
    [t("span.location"), row.location && location(row.location)],
    [t("span.firstToken"), known(row.first_token_ms, duration)],
    [
      t("model"),
      row.model && (row.attributes?.scripted ? `${row.model} (${t("span.scripted")})` : row.model),
    ],
    [t("tokens.input"), known(row.input_tokens) || guessed(row.estimated_input_tokens)],
    [t("tokens.cached"), known(row.cached_tokens)],
    [t("tokens.output"), known(row.output_tokens) || guessed(row.estimated_output_tokens)],
    [
      t("cost"),
      known(row.cost_usd, dollars) ||
        atLeast ||
        guessed(row.estimated_cost_usd, dollars) ||
        (isBilled && t("unknown")),
    ],
    [t("span.retries"), asText(row.attributes?.retries ?? "")],
    [t("span.ranAt"), row.attributes?.hosted === true && t("span.provider")],
    [t("id"), row.span_id],
  ]);
}

/** @param {unknown} value @returns {value is Row[]} */
function areDocuments(value) {
  return (
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((one) => typeof one?.content === "string")
  );
}

/** @param {string} title @param {Row[]} items @param {Folds} folds */
function documents(title, items, folds) {
  const one = (/** @type {Row} */ item, /** @type {number} */ n) =>
    evidence({ source: item.type, ...item }, longText(item.content, `${title} ${n}`, folds));
  const rest = items.length > MOST_ITEMS && jsonTree(items.slice(MOST_ITEMS), folds, title);
  return section(
    title,
    [items.slice(0, MOST_ITEMS).map(one), rest],
    copyButton(() => stringify(items, 2)),
  );
}

/** @param {Row} row @param {Row} compared @param {Pointers} pointers @param {Folds} folds */
function input(row, { changes, places }, pointers, folds) {
  const { history, system } = sentMembers(row);
  if (history || system.length > 0) {
    const added = changes?.new.flatMap((/** @type {number} */ n) => places[n] ?? []);
    return sentSections(row, added, pointers, folds);
  }
  if (areMessages(row.input)) return reportedMessages(row, changes?.new, folds);
  if (row.kind === "memory" && areDocuments(row.input))
    return documents(t("span.written"), row.input, folds);
  return jsonSection(t(row.kind === "tool" ? "span.arguments" : "input"), row.input, folds);
}

/** @param {Row} row @param {Folds} folds */
function output({ kind, output: value }, folds) {
  const copy = copyButton(() => stringify(value, 2));
  if (isMessage(value)) return section(t("output"), message(value, "reply", folds), copy);
  if (["retrieval", "memory"].includes(kind) && areDocuments(value))
    return documents(t("span.found"), value, folds);
  if (kind !== "evaluation" || typeof value?.criteria !== "object" || !value.criteria) {
    return jsonSection(t(kind === "tool" ? "span.result" : "output"), value, folds);
  }
  const { score, criteria, ...rest } = value;
  const meter = (/** @type {[string, any]} */ [name, level]) =>
    /** @type {[string, import("../core/dom.js").Child]} */ ([
      name,
      [
        level >= 0 && level <= 1 && h("meter", { value: level, "aria-label": name }),
        ` ${asText(level)}`,
      ],
    ]);
  const scores = Object.entries({
    ...(score == null ? {} : { [t("span.score")]: score }),
    ...criteria,
  });
  const more = Object.keys(rest).length > 0 && jsonTree(rest, folds, "feedback");
  return section(t("span.criteria"), [facts(scores.slice(0, MOST_ITEMS).map(meter)), more], copy);
}

/** @param {Row[]} states @param {Folds} folds */
function stateHistory(states, folds) {
  const state = (/** @type {Row} */ { seq, snapshot, delta }, /** @type {number} */ n) => {
    const steps = Array.isArray(delta)
      ? delta.map((step) => `${step?.op} ${step?.path}`).join(", ")
      : t("span.snapshot");
    const path = `state ${seq}`;
    const isOpen = (folds.chosen.get(`${path} open`) ?? Number(n === states.length - 1)) > 0;
    return h(
      "div.message",
      { key: path },
      h(
        "div.section-head",
        null,
        h(
          "button.json-fold.clipped",
          { "aria-expanded": isOpen, onclick: folds.set(`${path} open`, isOpen ? 0 : 1) },
          steps,
        ),
        h("a", { href: href({ sel: `event:${seq}` }) }, `#${seq}`),
      ),
      isOpen &&
        (snapshot === null ? h("p.dim", null, t("unknown")) : jsonTree(snapshot, folds, path)),
    );
  };
  const left = states[0].total - states.length;
  return section(t("span.states"), [
    states.map(state),
    left > 0 && h("p.dim", null, t("span.moreStates", { n: left })),
  ]);
}
