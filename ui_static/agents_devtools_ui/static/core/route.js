/** The page's state is in its URL, so that a link, a reload and Back all work. */

/** @typedef {Record<string, string | number | boolean | null | undefined>} Changes */

/** @type {(() => void)[]} */
const listeners = [];
let current = new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export function param(name) {
  return current.get(name);
}

/** @param {string} name */
export function numberParam(name) {
  const value = Number(current.get(name) ?? Number.NaN);
  return Number.isFinite(value) && value >= 0 ? value : null;
}

const names = (/** @type {string} */ list) => list.split(" ");
// With another of these a list is another, and starts at its first page.
const OF_A_LIST = names("file withFile instance after find status sort callback sql about seek");
const OF_THE_DATA = names(
  "at after sel part followed run with about instance channels q errors callback from to status find",
);
/** What belongs to one dataset, and would mislead in another. */
export const AFRESH = Object.fromEntries([...OF_THE_DATA, "withFile"].map((name) => [name, null]));

/** @type {string | null} */
let origin = null;

/**
 * The address names the data that its marks and filters are for, so that they are dropped when
 * a reload or Back meets other data. @param {string | null} found
 */
export function meetData(found) {
  origin = found;
  if (param("data") !== null && param("data") !== found) adjust(AFRESH);
}

/** Where the page is in its data, to go there in a copy of that data. */
export const placeInData = () => ({ ...Object.fromEntries(current), data: origin });

/** The address, and the data that it is showing. */
export const whereWeAre = () => `${origin} ${href({})}`;

/** What tells one list, or page of one, from another. */
export function placeKey() {
  const inRun = param("tab") === "runs" && param("run") !== null;
  const pages = [...current].filter(([name]) => name.startsWith("page."));
  return JSON.stringify([
    ["tab", ...OF_A_LIST, ...(inRun ? names("run pane with") : [])].map(param),
    pages,
  ]);
}

/** The address of this page with some parameters changed. @param {Changes} changes */
export function href(changes) {
  const next = new URLSearchParams(current);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === false || value === "") next.delete(name);
    else next.set(name, value === true ? "1" : String(value));
  }
  // A link narrows Problems to a run, or to a schedule `of` an instance, for that visit only.
  if (next.get("tab") !== "problems") next.delete("about");
  if (!next.has("about")) next.delete("of");
  // A search that a link set ends with the visit too, unless the user has changed it.
  if (next.has("linked") && !("linked" in changes)) {
    if ("q" in changes) next.delete("linked");
    else if (next.get("tab") !== "stream") for (const name of ["q", "linked"]) next.delete(name);
  }
  const isOtherList = OF_A_LIST.some((name) => next.get(name) !== current.get(name));
  for (const name of isOtherList ? current.keys() : [])
    if (name.startsWith("page.") && !(name in changes)) next.delete(name);
  if (next.get("run") !== current.get("run") && !("with" in changes)) {
    next.delete("with");
    if (next.get("pane") === "compare" && !("pane" in changes)) next.delete("pane");
  }
  if (!OF_THE_DATA.some((name) => next.has(name))) next.delete("data");
  else if (origin && !next.has("data") && next.get("file") === current.get("file"))
    next.set("data", origin);
  return `#${next.toString().replaceAll("%3A", ":").replaceAll("%2F", "/")}`;
}

/**
 * The changes for a link to a thing in another view, which lift each filter that would hide it.
 * @param {Changes} to @param {string} [instance] the thing's own, if it may be another than that on show
 * @returns {Changes}
 */
export function revealing(to, instance) {
  const cleared = numberParam("after") ?? 0;
  const [kind, seq] = String(("sel" in to ? to.sel : param("sel")) ?? "").split(":");
  // Work that is selected, or has an event since the Clear, is on show already. A run always is.
  const isOnShow = kind !== "event" && (!("sel" in to) || (selected("event") ?? 0) > cleared);
  const isCleared = to.tab !== "runs" && !isOnShow && Number(seq) <= cleared;
  return {
    ...{ q: null, channels: null, errors: null, callback: null, linked: Boolean(to.q) },
    ...(instance !== undefined && instance !== param("instance") && { instance: null }),
    ...(isCleared && { after: null }),
    ...to,
  };
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let unwritten;

function writeAddress() {
  if (unwritten !== undefined) history.replaceState(null, "", href({}));
  clearTimeout(unwritten);
  unwritten = undefined;
}

/** Go somewhere that Back returns from. @param {Changes} changes */
export function go(changes) {
  writeAddress();
  const address = href(changes);
  if (address !== href({})) history.pushState(null, "", address);
  adopt(address);
}

/**
 * Adjust the state without a step in the history, as typing and dragging do.
 * @param {Changes} changes
 */
export function adjust(changes) {
  // Browsers refuse more than a few changes of address a second.
  unwritten ??= setTimeout(writeAddress, 150);
  adopt(href(changes));
}

/** @param {() => void} listener */
export function onRoute(listener) {
  listeners.push(listener);
}

/** What is selected: a kind, such as `span`, and the seq of its first event. */
export function selection() {
  const [, kind, seq] = /^(\w+):(\d{1,16})$/.exec(current.get("sel") ?? "") ?? [];
  return kind ? { kind, seq: Number(seq) } : null;
}

/** The seq of the selection, if it is of this kind. @param {string} kind */
export function selected(kind) {
  const chosen = selection();
  return chosen?.kind === kind ? chosen.seq : null;
}

/** The position of the chosen part, which counts only while its model call is selected. */
export function selectedPart() {
  const [, seq, position] = /^(\d+)\.(\d{1,9})$/.exec(current.get("part") ?? "") ?? [];
  return seq && Number(seq) === selected("span") ? Number(position) : null;
}

/** @param {string} address */
function adopt(address) {
  current = new URLSearchParams(address.slice(1));
  for (const listener of listeners) listener();
}

addEventListener("click", writeAddress, { capture: true });
addEventListener("hashchange", () => {
  clearTimeout(unwritten);
  unwritten = undefined;
  adopt(location.hash);
});
