/** The page's words, in the browser's language or the chosen one. */

import { stored } from "./storage.js";

/** @typedef {typeof import("../locales/en.js").default} Messages */
/** @typedef {keyof Messages} Key */

export const LANGUAGES = { en: "English", ko: "한국어", zh: "中文" };

const preferences = [stored("language"), ...navigator.languages.map((tag) => tag.split("-")[0])];
export const language = preferences.find((code) => Object.hasOwn(LANGUAGES, code)) ?? "en";

/** @type {Record<string, string>} */
const messages = Object.assign(
  {},
  ...(await Promise.all(
    (language === "en" ? ["en"] : [language, `${language}-findings`]).map(
      async (name) => (await import(`../locales/${name}.js`)).default,
    ),
  )),
);
const numbers = new Intl.NumberFormat(language);

/**
 * A message with its `{names}` filled in. "one|many" chooses by `n`.
 * @param {Key} key @param {Record<string, string | number>} [values]
 */
export function t(key, values = {}) {
  const forms = messages[key].split("|");
  return forms[values.n === 1 ? 0 : forms.length - 1].replace(/\{(\w+)\}/g, (_, name) => {
    const value = values[name];
    return typeof value === "number" ? numbers.format(value) : value;
  });
}

/**
 * The word for a value from the data, such as a status; the value itself if we have none.
 * @param {string} group @param {string | number} value @param {string} [otherwise]
 */
export function word(group, value, otherwise = String(value)) {
  return messages[`${group}.${value}`] ?? otherwise;
}
