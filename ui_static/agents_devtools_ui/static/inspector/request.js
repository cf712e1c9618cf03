/** What a model call asked for besides its messages, and the same call as code. */

import { asText, stringify } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { copyButton, facts } from "../widgets/controls.js";
import { jsonTree } from "../widgets/json-tree.js";
import { section, shellWord } from "./parts.js";
import { sentMembers } from "./sent.js";
import { toolLists, toolsSection } from "./tools.js";

/** @typedef {import("../core/api.js").Row} Row */
/** @typedef {import("../widgets/json-tree.js").Folds} Folds */
/** @typedef {[string, import("../core/dom.js").Child]} Fact */

/** @param {Row} row @param {import("./pointers.js").Pointers} pointers @param {Folds} folds */
export function requestSections(row, pointers, folds) {
  const { request } = row;
  if (typeof request !== "object" || !request) return null;
  const setting = (/** @type {[string, any]} */ [name, one]) => {
    const shown =
      stringify(one).length > 60 ? jsonTree(one, folds, `setting ${name}`) : asText(one) || '""';
    const element = h("div", null, shown);
    const isPointedAt = pointers.within([name]).some((path) => path.length === 1);
    return /** @type {Fact} */ ([name, isPointedAt ? pointers.mark(element, [name]) : element]);
  };
  const settings = [
    ...settingsOf(row, pointers.within(["model"]).length > 0).map(setting),
    ...kept(row, "request_query").map(([name, one]) => /** @type {Fact} */ ([`?${name}`, one])),
    ...kept(row, "request_headers"),
  ];
  return [
    section(
      t("request.settings"),
      settings.length > 0 ? facts(settings) : h("p.dim", null, t("request.defaults")),
      typeof row.attributes?.url === "string" &&
        h(
          "span.tools",
          null,
          copyButton(() => asCurl(row), t("request.curl")),
          copyButton(() => asPython(row), t("request.python")),
        ),
    ),
    toolsSection(request, pointers, folds),
  ];
}

/** The members of a request that no other section shows. @param {Row} row @param {boolean} withModel */
function settingsOf(row, withModel) {
  const { history, system } = sentMembers(row);
  const rest = { ...row.request };
  for (const name of [history, ...system, !withModel && "model"]) if (name) delete rest[name];
  for (const [[name, inner]] of toolLists(row.request)) {
    const { tools: _, ...others } = inner ? rest[name] : {};
    if (Object.keys(others).length > 0) rest[name] = others;
    else delete rest[name];
  }
  return Object.entries(rest);
}

/** The headers or the query that were kept. A recording is no more trusted than any other text.
 * @param {Row} row @param {string} attribute @returns {[string, string][]} */
function kept({ attributes }, attribute) {
  return Object.entries(attributes?.[attribute] ?? {}).filter(
    ([name, one]) => /^[a-z][a-z-]*$/.test(name) && typeof one === "string" && /^[ -~]+$/.test(one),
  );
}

/** @param {Row} row */
function target(row) {
  const { request } = row;
  const { api, provider, url } = row.attributes;
  const named =
    provider === "aws" ? "AWS_BEARER_TOKEN_BEDROCK" : provider === "google" && "GEMINI_API_KEY";
  const word = /^[a-z-]+$/.test(provider ?? "") ? `${provider.replaceAll("-", "_")}_` : "";
  const variable = named || `${word.toUpperCase()}API_KEY`;
  const isCloud = /aiplatform|\/model\//.test(url);
  let [header, prefix] = ["authorization", "Bearer "];
  if (provider === "azure") [header, prefix] = ["api-key", ""];
  if (api === "anthropic" && !isCloud) [header, prefix] = ["x-api-key", ""];
  if (/enerateContent$|mbedContents?$|\/interactions$/.test(url) && !isCloud)
    [header, prefix] = ["x-goog-api-key", ""];
  const headers = new Map([["content-type", "application/json"]]);
  const query = new URLSearchParams(kept(row, "request_query"));
  // These stand in for what an older recording lacks.
  if (api === "anthropic" && !isCloud) headers.set("anthropic-version", "2023-06-01");
  if (url.endsWith(":streamGenerateContent")) query.set("alt", query.get("alt") ?? "sse");
  for (const [name, one] of kept(row, "request_headers")) headers.set(name, one);
  // A call over a WebSocket is copied as the same call over HTTP.
  const { type: _, stream_id: __, ...overHttp } = request;
  const body = url.startsWith("ws") ? overHttp : request;
  if (url.startsWith("ws")) headers.delete("openai-beta");
  const address = url.replace(/^ws/, "http") + (query.size > 0 ? `?${query}` : "");
  return { url: address, body, variable, header, prefix, fixed: [...headers] };
}

/** @param {Row} row */
function asCurl(row) {
  const { url, body, variable, header, prefix, fixed } = target(row);
  // The body is too long for an argument. No line of JSON can be the word that ends it.
  return [
    `curl --url ${shellWord(url)}`,
    `-H "${header}: ${prefix}$${variable}"`,
    ...fixed.map((pair) => `-H ${shellWord(pair.join(": "))}`),
    `--data-binary @- <<'BODY'\n${stringify(body, 2)}\nBODY\n`,
  ].join(" \\\n  ");
}

/** @param {Row} row */
function asPython(row) {
  const { url, body, variable, header, prefix, fixed } = target(row);
  const words = { true: "True", false: "False", null: "None" };
  const literal = stringify(body, 4).replace(
    /"(?:[^"\\]+|\\.)*"|true|false|null/g,
    (token) => words[/** @type {"true"} */ (token)] ?? token,
  );
  const headers = [
    `"${header}": ${prefix && `"${prefix}" + `}os.environ["${variable}"]`,
    ...fixed.map((pair) => pair.map((text) => stringify(text)).join(": ")),
  ];
  return `import os

import httpx

body = ${literal}
headers = {
    ${headers.join(",\n    ")},
}
print(httpx.post(${stringify(url)}, headers=headers, json=body, timeout=600).text)
`;
}
