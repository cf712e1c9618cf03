/** The instance list, which filters every view. */

import { read } from "../core/api.js";
import { byId, h, patch } from "../core/dom.js";
import { count, instanceName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { Refresher } from "../core/refresher.js";
import { href, param } from "../core/route.js";
import { searchBox } from "../widgets/controls.js";
import { problemMark } from "./problems.js";

/** @type {import("../core/api.js").Row[]} */
let rows = [];
let hidden = 0;
let search = "";

export const instances = new Refresher(async () => {
  const asked = { search: search || null };
  const [heard, atWork] = await Promise.all([
    read("instances", asked),
    param("after") === null ? [] : read("instances_at_work", asked),
  ]);
  // Those with open work come first, so that they hold still when they are heard again.
  rows = [...new Map([...atWork, ...heard].map((row) => [row.instance, row])).values()];
  hidden = (heard[0]?.total ?? 0) - heard.length;
  drawInstances();
}, 500);

export function drawInstances() {
  const chosen = param("instance");
  const link = (/** @type {string | null} */ instance) => ({
    key: `=${instance}`,
    href: href({ instance, from: null, to: null, run: null, about: null }),
    "aria-current": instance === chosen || null,
  });
  const item = (/** @type {import("../core/api.js").Row} */ { instance, events, errors }) => {
    const name = instanceName(instance);
    const split = name.indexOf("/") + 1;
    return h(
      "a.instance",
      { ...link(instance), title: name },
      h(
        "span.name",
        null,
        h("span.dim", null, name.slice(0, split)),
        h("span", null, name.slice(split)),
      ),
      problemMark("instance", instance),
      errors > 0 &&
        h("span.error-count", { title: t("count.errors", { n: errors }) }, `✕ ${count(errors)}`),
      h("span.figure.dim", null, count(events)),
    );
  };
  const isUnlisted = chosen !== null && !rows.some((row) => row.instance === chosen);
  byId("instances").setAttribute("aria-label", t("instances"));
  patch(
    byId("instances"),
    searchBox(t("instances.search"), search, (text) => {
      search = text;
      instances.now();
    }),
    h(
      "div.instance-list",
      null,
      h("a.instance", link(null), t("instances.all")),
      isUnlisted && item({ instance: chosen, events: null, errors: 0 }),
      rows.map(item),
      hidden > 0 && h("p.dim", null, t("instances.more", { n: hidden })),
    ),
  );
}
