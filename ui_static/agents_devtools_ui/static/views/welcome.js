/** The empty page: what to paste. */

import { h, patch } from "../core/dom.js";
import { feed } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { shellWord } from "../inspector/parts.js";
import { copyButton } from "../widgets/controls.js";
import { hrefOfList } from "../widgets/sessions.js";

/** @returns {import("../main.js").View} */
export function create() {
  const port = document.body.dataset.ingestPort;
  const url = `http://${location.hostname}:${port}`;
  const isDefault = ["http://127.0.0.1:4111", "http://localhost:4111"].includes(url);
  const token = document.body.dataset.token;
  const endpoint = JSON.stringify(token ? `${url}?token=${encodeURIComponent(token)}` : url);
  const settings = [!isDefault && `endpoint: "${url}"`, token && `token: ${JSON.stringify(token)}`]
    .filter(Boolean)
    .join(", ");
  const header = token && shellWord(`Authorization=${encodeURIComponent(`Bearer ${token}`)}`);
  const snippets = [
    [
      "Python",
      `from agents_devtools import devtools\n\nobservability = devtools(${isDefault && !token ? "" : endpoint})`,
    ],
    [
      "Cloudflare Agents SDK",
      '// npm install --save-dev "$(agents-devtools js-client)"\n' +
        'import { devtools } from "agents-devtools/client";\n\n' +
        "export class Support extends Agent {\n" +
        `  override observability = devtools(${settings && `{ ${settings} }`});\n}`,
    ],
    [
      "OpenTelemetry (OTLP)",
      `export OTEL_EXPORTER_OTLP_ENDPOINT=${url}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf` +
        (header && `\nexport OTEL_EXPORTER_OTLP_HEADERS=${header}`),
    ],
  ];
  const element = h("div.welcome.scrolls");
  const refresh = async () =>
    patch(
      element,
      h("h2", null, t("welcome")),
      h("div", null, (feed.status?.processes ?? []).map(greeting)),
      h(
        "p.dim",
        null,
        `${t("welcome.hint")} `,
        h("a", { href: hrefOfList() }, t("welcome.sessions")),
      ),
      snippets.map(([title, code]) =>
        h(
          "section",
          null,
          h(
            "div.section-head",
            null,
            h("h3", null, title),
            copyButton(() => code),
          ),
          h("pre", null, code),
        ),
      ),
      h("p.dim", null, t("welcome.other")),
    );
  return { element, refresh };
}

/** @param {import("../core/api.js").Row} process */
function greeting({ agent, pid, hooked, isConnected }) {
  return h(
    `p.callout.${isConnected ? "ok" : "warn"}`,
    null,
    t(isConnected ? "welcome.connected" : "welcome.left", { agent, pid: String(pid) }),
    hooked.length > 0 && ` ${t("welcome.hooked", { names: hooked.join(", ") })}`,
  );
}
