/** The state of the dataset on show, pushed by the collector. */

import { HttpError, request } from "./api.js";
import { AFRESH, adjust, meetData, numberParam, onRoute, param, placeInData } from "./route.js";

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
 * @property {import("../frame/pauses.js").Listed[]} [pauses]
 * @property {string[]} [files]
 * @property {number | null} [progress]
 * @property {{read: number, total: number} | null} [logs] Of a folder of logs.
 * @property {boolean} [isFollowing] Whether its files are watched for changes.
 * @property {number} [rewrites] Rises when events have been replaced.
 * @property {string | null} [session] The id of the session that is being written.
 * @property {string[]} [sessions] The ids of all that this collector has written, oldest first.
 * @property {string | null} [notKept] Why no session is being written, if one should be.
 * @property {import("./api.js").Row} [shows] The kept session that this is.
 */

const FLOOD_LAG = 2000;

export const feed = {
  /** @type {Status | null} */
  status: null,
  /** @type {"connecting" | "connected" | "away" | "refused"} */
  connection: "connecting",
  /** Rises when the same seq no longer means the same event, so that caches are dropped. */
  generation: 0,
  /** How many of those rises only replaced some events of the same data. */
  rewrites: 0,
  /**
   * What was on show when the collector restarted with other data.
   * @type {{sessions: string[], wasOnDisk: boolean, route: import("./route.js").Changes} | null}
   */
  restart: null,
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

export function forgetRestart() {
  feed.restart = null;
  announce();
}

/** The seq of the last event on show. */
export function horizon() {
  const last = feed.status?.lastSeq ?? 0;
  return Math.min(Math.floor(numberParam("at") ?? last), last);
}

/** Whether time is passing in what the page shows. */
export function isLive() {
  const isGrowing = !feed.status?.files || Boolean(feed.status.isFollowing);
  return feed.connection === "connected" && isGrowing && param("at") === null;
}

export const isReadingLogs = () =>
  Boolean(feed.status?.logs) && typeof feed.status?.progress === "number";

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
  if (!(error instanceof HttpError && [403, 404].includes(error.status) && dataset)) return;
  feed.shownError = error.message;
  adjust({ ...AFRESH, file: null });
}

/** @param {Status} status */
function receive(status) {
  const earlier = feed.status;
  let isNewData = false;
  const isReplaced = earlier && earlier.id !== status.id;
  // A session that has been opened again is the same data, or more of it.
  if (isReplaced && !status.shows) {
    const isSameFile = Boolean(status.recording) && status.recording === earlier.recording;
    const isBehind = status.lastSeq < earlier.lastSeq;
    // A restarted collector is loading the history that we already show.
    if (isSameFile && isBehind && status.lag > 0) return;
    isNewData = !isSameFile || isBehind;
  }
  if (isNewData && earlier?.lastSeq) {
    const wasOnDisk = Boolean(earlier.files || earlier.recording);
    feed.restart = { sessions: earlier.sessions ?? [], wasOnDisk, route: placeInData() };
  }
  if (isNewData || (isReplaced && status.shows) || earlier?.discarded !== status.discarded) {
    feed.generation += 1;
  } else if (earlier && earlier.rewrites !== status.rewrites) {
    feed.generation += 1;
    feed.rewrites += 1;
  }
  feed.status = status;
  feed.connection = "connected";
  if (isNewData) adjust(AFRESH);
  checkOrigin();
  announce();
}
