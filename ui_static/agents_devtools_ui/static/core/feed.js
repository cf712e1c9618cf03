/** The state of the dataset on show, pushed by the collector. */

import { HttpError, request } from "./api.js";
import { AFRESH, adjust, meetData, numberParam, onRoute, param } from "./route.js";

/** @typedef {{to: string, lag: number, error: string | null, lost: number, lossReason: string | null}} Shipping */

/**
 * @typedef {object} Status
 * @property {string} id
 * @property {string | null} origin
 * @property {number} events
 * @property {number} lastSeq
 * @property {number} lag
 * @property {number} refreshes Rises when views that trailed the events have moved on.
 * @property {boolean} isRefreshing
 * @property {number} evicted
 * @property {number} unloadable
 * @property {number} [discarded]
 * @property {{count: number, lines: {file: string, line: number, cause: string}[]}} skipped
 * @property {string | null} error
 * @property {string | null} [recording]
 * @property {string | null} [warning]
 * @property {{archive?: Shipping, forward?: Shipping}} [shipping]
 * @property {import("./api.js").Row[]} [processes] Those that have said hello.
 * @property {string[]} [files]
 * @property {number | null} [progress]
 */

const FLOOD_LAG = 2000;

export const feed = {
  /** @type {Status | null} */
  status: null,
  /** @type {"connecting" | "connected" | "away" | "refused"} */
  connection: "connecting",
  /** Rises when the same seq no longer means the same event, so that caches are dropped. */
  generation: 0,
  /** @type {string | null} */
  shownError: null,
};

/** @type {(() => void)[]} */
const listeners = [];
/** @type {WebSocket | null} */
let socket = null;
/** @type {string | null} */
let dataset = null;

/** @param {() => void} listener */
export function onFeed(listener) {
  listeners.push(listener);
}

/** Show a message until it is dismissed. @param {string | null} message */
export function showError(message) {
  feed.shownError = message;
  announce();
}

/** The seq of the last event on show. */
export function horizon() {
  const last = feed.status?.lastSeq ?? 0;
  return Math.min(Math.floor(numberParam("at") ?? last), last);
}

/** Whether time is passing in what the page shows. */
export function isLive() {
  return feed.connection === "connected" && !feed.status?.files && param("at") === null;
}

/** Whether the collector is busy catching up, which every read slows. */
export function isFlooded() {
  const status = feed.status;
  return status !== null && (status.lag > FLOOD_LAG || typeof status.progress === "number");
}

export function startFeed() {
  onRoute(() => (param("file") === dataset ? checkOrigin() : open()));
  open();
}

function checkOrigin() {
  const status = feed.status;
  // A collector that has just started may not have read its first event yet.
  if (status && (status.origin || !(status.lag > 0 || typeof status.progress === "number")))
    meetData(status.origin);
}

function announce() {
  for (const listener of listeners) listener();
}

function open() {
  dataset = param("file");
  feed.status = null;
  feed.generation += 1;
  connect();
}

function connect() {
  const path = `api/status?dataset=${encodeURIComponent(dataset ?? "")}`;
  const opened = new WebSocket(new URL(path, location.href.replace(/^http/, "ws")));
  const earlier = socket;
  socket = opened;
  if (earlier?.readyState === WebSocket.OPEN) earlier.close();
  opened.onmessage = (message) =>
    socket === opened ? receive(JSON.parse(message.data)) : opened.close();
  opened.onclose = async () => {
    if (socket !== opened) return;
    if (feed.connection !== "refused") feed.connection = "away";
    announce();
    await new Promise((resume) => setTimeout(resume, 500));
    await request(path).catch(explainRefusal);
    if (socket === opened) connect();
  };
}

/** @param {unknown} error */
function explainRefusal(error) {
  feed.connection = error instanceof HttpError && error.status === 401 ? "refused" : "away";
  if (!(error instanceof HttpError && error.status === 404 && dataset)) return;
  feed.shownError = error.message;
  adjust({ ...AFRESH, file: null });
}

/** @param {Status} status */
function receive(status) {
  const earlier = feed.status;
  let isNewData = false;
  if (earlier && earlier.id !== status.id) {
    const isSameFile = Boolean(status.recording) && status.recording === earlier.recording;
    const isBehind = status.lastSeq < earlier.lastSeq;
    // A restarted collector is loading the history that we already show.
    if (isSameFile && isBehind && status.lag > 0) return;
    isNewData = !isSameFile || isBehind;
  }
  if (isNewData || earlier?.discarded !== status.discarded) feed.generation += 1;
  feed.status = status;
  feed.connection = "connected";
  if (isNewData) adjust(AFRESH);
  checkOrigin();
  announce();
}
