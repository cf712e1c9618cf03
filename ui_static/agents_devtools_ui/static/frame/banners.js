/** What the user must know to read the page rightly. */

import { read } from "../core/api.js";
import { byId, h, patch } from "../core/dom.js";
import { feed, showError } from "../core/feed.js";
import { t, word } from "../core/i18n.js";
import { go, param } from "../core/route.js";
import { button } from "../widgets/controls.js";
import { hrefOfList, nameOf } from "../widgets/sessions.js";
import { backToLive, upload } from "./files.js";
import { pauseNotice, pauses } from "./pauses.js";
import { restartNotice } from "./restart.js";
import { tab } from "./tabs.js";

/** @type {import("../core/api.js").Row[]} */
let notices = [];
let isExpanded = false;

// From this many on, a short window gives each half a line, until they are expanded.
const CROWD = 3;

export async function refreshNotices() {
  notices = await read("notices");
  drawBanners();
}

export function drawBanners() {
  const status = feed.status;
  const progress = (/** @type {number} */ value) =>
    h("progress", { value, "aria-label": t("file.progress") });
  const restart = restartNotice(drawBanners);
  const list = h(
    "div.banner-list",
    null,
    feed.shownError &&
      banner(
        "shownError",
        "error",
        feed.shownError,
        button(t("dismiss"), () => showError(null)),
      ),
    feed.connection === "refused" && banner("token", "error", t("connection.refused.hint")),
    status?.error && banner("failure", "error", status.error),
    restart && param("file") === null && banner("restart", "active", ...restart),
    pauses().length > 0 && tab() !== "paused" && banner("paused", "waiting", ...pauseNotice()),
    status?.notKept && banner("notKept", "warn", status.notKept),
    status?.warning && banner("warning", "warn", status.warning),
    Object.entries(status?.shipping ?? {}).flatMap(([kind, { error, lost, lossReason }]) => [
      error && banner(kind, "warn", t("shipping.failing", { cause: error })),
      lost > 0 &&
        banner(`${kind} loss`, "warn", t("shipping.lost", { n: lost, cause: lossReason ?? "" })),
    ]),
    upload &&
      banner("upload", "active", t("file.opening", { name: upload.name }), progress(upload.share)),
    status?.files &&
      banner(
        "file",
        "active",
        [
          t(status.shows ? "sessions.showing" : "file.showing"),
          " ",
          h(
            "strong",
            { title: status.files.join("\n") },
            status.shows ? nameOf(status.shows) : baseNames(status.files),
          ),
        ],
        status.progress != null && [
          progress(status.progress),
          status.logs && h("span.dim", null, t("logs.reading", status.logs)),
        ],
        status.shows && tab() !== "sessions" && h("a", { href: hrefOfList() }, t("sessions.all")),
        param("file") !== null && button(t("file.back"), backToLive),
      ),
    status?.progress != null &&
      !status.files &&
      banner("history", "active", t("history.reading"), progress(status.progress)),
    status && status.skipped.count > 0 && skippedLines(status),
    (status?.discarded ?? 0) > 0 &&
      banner(
        "discarded",
        "warn",
        t(status?.sessions?.length ? "discarded.kept" : "discarded", { n: status?.discarded ?? 0 }),
      ),
    param("after") !== null &&
      banner(
        "cleared",
        "quiet",
        t("clear.banner"),
        button(t("clear.undo"), () => go({ after: null })),
      ),
    notices.map(notice),
  );
  const n = list.childElementCount;
  isExpanded &&= n >= CROWD;
  byId("banners").classList.toggle("crowded", n >= CROWD && !isExpanded);
  patch(byId("banners"), list, n >= CROWD && expander(n));
}

/** @param {number} n */
function expander(n) {
  const label = isExpanded ? t("banners.collapse") : t("banners.expand", { n });
  const onclick = () => {
    isExpanded = !isExpanded;
    drawBanners();
  };
  const more = { class: "expander", title: label, "aria-label": label };
  return button(`${n} ${isExpanded ? "▴" : "▾"}`, onclick, {
    ...more,
    "aria-expanded": isExpanded,
  });
}

/** @param {import("../core/api.js").Row} row */
function notice({ integration, version, reason, refusals, source, lacks, filtered_out }) {
  if (filtered_out) return banner("filtered", "warn", t("export.wasFiltered", { n: filtered_out }));
  if (refusals) return banner(reason, "warn", t("refused.setting", { n: refusals, reason }));
  if (source) {
    const items = (lacks ?? []).map((/** @type {string} */ name) =>
      h("li", null, word("lack", name)),
    );
    const summary = h(
      "summary",
      null,
      t("lacks", { n: items.length, source: word("source", source) }),
    );
    return h("details.banner.quiet", { key: source }, summary, h("ul", { tabindex: 0 }, items));
  }
  const name = `${integration} ${version ?? ""}`.trim();
  return banner(`${integration}`, "warn", t("integration.off", { name, reason: reason ?? "" }));
}

/** @param {string} key @param {string} tone @param {...import("../core/dom.js").Child} content */
function banner(key, tone, ...[text, ...controls]) {
  const role = tone === "error" ? "alert" : null;
  const said = h("span", null, text);
  said.title = said.textContent; // it may be cut short
  return h(`div.banner.${tone}`, { key, role }, said, ...controls);
}

/** @param {import("../core/feed.js").Status} status */
function skippedLines({ skipped, files }) {
  const items = skipped.lines.map(({ file, line, cause }) =>
    h("li", null, (files?.length ?? 0) > 1 && `${file}: `, t("skipped.line", { line, cause })),
  );
  const summary = h("summary", null, t("skipped", { n: skipped.count }));
  return h("details.banner.warn", { key: "skipped" }, summary, h("ul", { tabindex: 0 }, items));
}

/** @param {string[]} paths */
function baseNames(paths) {
  const names = paths.slice(0, 3).map((path) => path.split(/[\\/]/).at(-1));
  return names.join(", ") + (paths.length > 3 ? ` + ${paths.length - 3}` : "");
}
