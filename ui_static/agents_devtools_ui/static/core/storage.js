/** Preferences. A browser may refuse to store them, and the page still works. */

/** @param {string} name @returns {any} */
export function stored(name) {
  try {
    return JSON.parse(localStorage.getItem(`agents-devtools.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value */
export function store(name, value) {
  try {
    localStorage.setItem(`agents-devtools.${name}`, JSON.stringify(value));
  } catch {}
}
