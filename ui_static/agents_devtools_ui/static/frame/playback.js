/** Time travel: play, step and scrub through a recording, or through paused live data. */

import { read } from "../core/api.js";
import { byId, h, patch } from "../core/dom.js";
import { feed, horizon } from "../core/feed.js";
import { dateTime } from "../core/format.js";
import { t } from "../core/i18n.js";
import { report } from "../core/refresher.js";
import { adjust, go, onRoute, param } from "../core/route.js";
import { button } from "../widgets/controls.js";

const SPEEDS = [1, 2, 5, 10, 25, 100];
const TICK_MS = 50;
const LONGEST_WAIT_MS = 3000;

const bar = byId("playback");
/** @type {import("../core/api.js").Row} */
let head = {};
let speed = 1;
/** @type {object | null} Identifies the playing that is under way. */
let playing = null;

const isOffered = () => Boolean(feed.status?.files) || param("at") !== null;
const playhead = async (/** @type {number} */ seq) =>
  (await read("playhead", { seq, at: null }))[0];

export async function refreshPlayback() {
  bar.hidden = !isOffered();
  if (bar.hidden) {
    playing = null;
    return;
  }
  head = await playhead(horizon());
  draw();
}

export function togglePause() {
  go({ at: param("at") === null ? horizon() : null });
}

const placeOnShow = () => ["file", "at", "after"].map(param).join();
let isMoving = false;
let reached = placeOnShow();

// Resume, Back to live and the like end the playing, which would otherwise pause the page again.
onRoute(() => {
  if (!isMoving && placeOnShow() !== reached) playing = null;
  reached = placeOnShow();
});

/** @param {number} seq */
function moveTo(seq) {
  const isEndOfFile = feed.status?.files && seq >= feed.status.lastSeq;
  isMoving = true;
  adjust({ at: isEndOfFile ? null : seq });
  isMoving = false;
}

let stepping = Promise.resolve();

/** @param {"previous" | "next"} direction */
export function step(direction) {
  if (!isOffered()) return;
  playing = null;
  stepping = stepping
    .then(async () => {
      const seq = (await playhead(horizon()))[direction];
      if (isOffered()) moveTo(seq ?? horizon());
    })
    .catch(report);
}

async function play() {
  const mine = {};
  playing = mine;
  if (head.next === null && head.first !== null) moveTo(head.first);
  let now = (await playhead(horizon())).ms ?? 0;
  let ticked = performance.now();
  while (playing === mine) {
    const [due] = await read("play_until", { seq: horizon(), ms: now, at: null });
    if (playing !== mine) return;
    if (due.next_ms === null) playing = null;
    moveTo(due.seq ?? horizon());
    await new Promise((resume) => setTimeout(resume, TICK_MS));
    const elapsed = performance.now() - ticked;
    ticked += elapsed;
    now = Math.max(now + elapsed * speed, due.next_ms - LONGEST_WAIT_MS * speed);
  }
}

function draw() {
  const numberIn = (/** @type {Event} */ event) => Number(/** @type {any} */ (event.target).value);
  const togglePlay = () => {
    if (playing) playing = null;
    else play().catch(report);
    draw();
  };
  const scrubber = h("input", {
    type: "range",
    min: head.first ?? 0,
    max: feed.status?.lastSeq,
    value: horizon(),
    "aria-label": t("play.position"),
    oninput: (/** @type {Event} */ event) => {
      playing = null;
      moveTo(numberIn(event));
    },
  });
  const onchange = (/** @type {Event} */ event) => {
    speed = numberIn(event);
  };
  const named = (/** @type {string} */ label) => ({ "aria-label": label, title: label });
  patch(
    bar,
    button("‹", () => step("previous"), named(t("play.back"))),
    button(t(playing ? "play.stop" : "play"), togglePlay, { class: "play" }),
    button("›", () => step("next"), named(t("play.forward"))),
    h(
      "select",
      { ...named(t("play.speed")), onchange },
      SPEEDS.map((value) => h("option", { value, selected: value === speed }, `${value}×`)),
    ),
    scrubber,
    h("span.position", null, t("play.count", { shown: head.shown, total: head.total ?? 0 })),
    h("span.moment.dim", null, dateTime(head.ms)),
  );
}
