/** Preferences. A browser may refuse to store them, and the page still works. */

/** @typedef {"browser" | "tab"} Keeper */

const storageOf = (/** @type {Keeper} */ keeper) =>
  keeper === "tab" ? sessionStorage : localStorage;

/** @param {string} name @param {Keeper} [keeper] @returns {any} */
export function stored(name, keeper = "browser") {
  try {
    return JSON.parse(storageOf(keeper).getItem(`agents-devtools.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value @param {Keeper} [keeper] */
export function store(name, value, keeper = "browser") {
  try {
    storageOf(keeper).setItem(`agents-devtools.${name}`, JSON.stringify(value));
  } catch {}
}
