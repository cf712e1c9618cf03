/** A retrieved document, with its source and how well it scored. */

import { asText } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";

/** @param {import("../core/api.js").Row} document @param {import("../core/dom.js").Child} quote */
export function evidence({ id, source, score, credibility }, quote) {
  const rounded = typeof score === "number" ? Number(score.toPrecision(3)) : score;
  return h(
    "div.evidence",
    null,
    h(
      "div.section-head",
      null,
      h(
        "span.clipped",
        null,
        source != null && h("strong", null, `${asText(source)} `),
        id != null && h("span.dim", null, asText(id)),
      ),
      credibility != null &&
        h("span.figure.dim", null, t("evidence.credibility", { n: asText(credibility) })),
      score != null && h("span.figure.dim", null, t("evidence.score", { n: asText(rounded) })),
    ),
    h("p", null, quote),
  );
}
