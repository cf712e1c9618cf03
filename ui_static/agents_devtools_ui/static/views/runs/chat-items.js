/** What a span looks like in the chat. */

import { asText } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { t, word } from "../../core/i18n.js";
import { href, selected } from "../../core/route.js";
import { pauseLink } from "../../frame/pauses.js";
import { selectable } from "../../widgets/controls.js";
import { timeOf } from "../../widgets/elapsed.js";
import { evidence } from "../../widgets/evidence.js";
import { givenMark, howOf } from "../../widgets/given.js";
import { sourceLine } from "../../widgets/locations.js";
import { markdown } from "../../widgets/markdown.js";
import { replayedMark } from "../../widgets/replayed.js";
import { cause, isOpen, mark, tone } from "../../widgets/status.js";

/** @typedef {import("../../core/api.js").Row} Row */

// A model call within one of these speaks to itself, not to the user.
const PURPOSES = ["plan", "reflection", "evaluation", "memory"];

export const isSpeech = (/** @type {Row} */ span) =>
  span.kind === "llm" || span.is_message === true;

/** A step that is told only if it failed, and not through another. @param {Row} span */
export const isFailedStep = (span) =>
  span.status === "error" &&
  span.depth > 0 &&
  !span.children.some((/** @type {Row} */ one) => one.status === "error" && one.kind !== "try");

/** @param {Row} span @param {Row} said @param {Map<string, Row>} documents by id */
export function chatItem(span, said, documents) {
  const parts = isSpeech(span) ? speech(span, said) : action(span, said);
  if (!parts.some(Boolean) && !said.card) return null;
  const sel = `span:${span.seq}`;
  return h(
    "div.turn",
    selectable(sel, span.seq === selected("span")),
    ...parts,
    said.card && card(said, documents),
  );
}

/** @param {Row} span @param {Row} said */
function problem(span, { error }) {
  return error && h(`p.callout.${tone(span.status)}`, null, cause(error));
}

/** The user's line at which it waits or failed. @param {Row} span @param {Row} said */
function place(span, { line, wait_reason: reason }) {
  const tag = span.kind === "llm" && span.status === "waiting" ? "p.callout.waiting" : "p.outcome";
  return [
    reason && h(tag, null, word("waitingFor", reason), " ", pauseLink([span.span_id])),
    Array.isArray(line) && sourceLine(asText(line[0]), line[1] && asText(line[1])),
  ].filter(Boolean);
}

/** @param {Row} span @param {Row} said */
function speech(span, said) {
  const isRunning = span.status === "running";
  const asks =
    !said.text &&
    !said.reasoning &&
    said.calls?.length > 0 &&
    h(
      "p.speaker",
      null,
      t(span.given === "typed" ? "given.asks" : "chat.asks", {
        names: said.calls.slice(0, 8).join(", "),
      }),
    );
  return [
    howOf(span) && h("p", null, givenMark(span)),
    said.role && said.role !== "assistant" && h("p.speaker", null, said.role),
    PURPOSES.includes(span.parent?.kind) && h("p.speaker", null, word("kind", span.parent.kind)),
    said.reasoning && thought(said.reasoning),
    said.text && markdown(isRunning ? `${said.text}▍` : said.text),
    isRunning &&
      !said.text &&
      h(
        "p.speaker",
        null,
        mark("running"),
        t("chat.thinking", { name: span.name ?? "" }),
        " ",
        timeOf(span),
      ),
    asks,
    said.hit_limit && h("p.callout.warn", null, t("chat.hitLimit")),
    said.failed_attempt &&
      h("p.callout.warn", null, t("span.failedAttempt"), " ", said.failed_attempt),
    said.unread && h("p.callout.quiet", null, said.unread),
    said.lacks_content && h("p.callout.quiet", null, t("span.noContent")),
    problem(span, said),
    ...place(span, said),
  ];
}

/** @param {Row} span @param {Row} said */
function action(span, said) {
  const question =
    span.status === "waiting" && (said.waiting_for ?? (span.depth > 0 && said.arguments));
  if (span.kind !== "tool" && span.kind !== "handoff" && !isFailedStep(span)) {
    return [
      span.status === "waiting" &&
        h(
          "p.callout.waiting",
          null,
          h("strong", null, t("chat.waiting")),
          question && `\n${question}`,
        ),
    ];
  }
  // The name of a request or a command says it all, and needs the room.
  const isLine = span.kind === "step" && span.name?.includes(" ");
  const link = { href: href({ sel: `span:${span.seq}` }), title: span.name };
  const head = h(
    "div.call-head",
    null,
    mark(span.status),
    h(isLine ? "a.clipped.line" : "a.clipped", link, span.name ?? span.kind),
    !isLine && h("code.clipped.dim", null, said.arguments),
    span.replayed && replayedMark(span),
    givenMark(span),
    span.retry && h("span.retry", null, t("run.retry", { n: span.retry })),
    (span.duration_ms !== null || isOpen(span)) && h("span.figure.dim", null, timeOf(span)),
  );
  const outcome = said.error ? cause(said.error) : !(said.card && said.is_only_card) && said.result;
  return [
    h(
      `div.tool-call.${tone(span.status)}`,
      null,
      head,
      outcome && h("p.outcome", null, outcome),
      place(span, said),
    ),
  ];
}

/** @param {unknown} citations @returns {string[]} */
export function citedIds(citations) {
  return Array.isArray(citations) ? citations.slice(0, 20).map(asText) : [];
}

/** @param {Row} said @param {Map<string, Row>} documents */
function card({ card: { title, reason, items }, citations }, documents) {
  const item = (/** @type {any} */ one) => {
    const price =
      typeof one?.priceFen === "number" ? `¥${(one.priceFen / 100).toFixed(2)}` : one?.price;
    const name = [one?.emoji, one?.name ?? one]
      .filter((part) => part != null)
      .map(asText)
      .join(" ");
    return h(
      "li",
      null,
      h("span", null, name),
      price != null && h("span.figure", null, asText(price)),
    );
  };
  const cited = (/** @type {string} */ id) => {
    const document = documents.get(id);
    return document
      ? evidence(document, asText(document.content ?? "").slice(0, 400))
      : h("p.callout.error", null, t("chat.unsupported", { id }));
  };
  return h(
    "div.answer-card",
    null,
    title != null && h("h3", null, asText(title)),
    reason != null && h("p", null, asText(reason)),
    Array.isArray(items) && h("ul", null, items.slice(0, 20).map(item)),
    citedIds(citations).map(cited),
  );
}

/** @param {string} text */
function thought(text) {
  const body = h("p.thought", { title: t("chat.thought") }, text);
  return text.length < 300
    ? body
    : h("details", null, h("summary.speaker", null, t("chat.thought")), body);
}
