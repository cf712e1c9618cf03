/** After the collector has restarted with other data: the way to what the page was showing. */

import { h } from "../core/dom.js";
import { feed, forgetRestart } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { href } from "../core/route.js";
import { button } from "../widgets/controls.js";
import { hrefOfList, listSessions, nameOf, opening } from "../widgets/sessions.js";

const MOST_OFFERED = 3;

/** @type {typeof feed.restart} */
let askedFor = null;
/** @type {import("../core/api.js").Row[] | null} Null unless the collector has told. */
let kept = null;

/** @param {() => void} redraw @returns {import("../core/dom.js").Child[] | null} */
export function restartNotice(redraw) {
  const restart = feed.restart;
  if (!restart) return null;
  if (askedFor !== restart) {
    [askedFor, kept] = [restart, null];
    listSessions({ ids: restart.sessions.slice(-MOST_OFFERED).reverse().join() })
      .then(({ sessions }) => {
        if (askedFor === restart) kept = sessions;
        redraw();
      })
      .catch(() => {}); // not the owner, who alone may see them
  }
  // Only a session that is all of the old data has its events at the same seqs.
  const place = restart.sessions.length === 1 ? restart.route : {};
  const link = (/** @type {import("../core/api.js").Row} */ one) =>
    h("a", { href: href({ ...opening(one.id), ...place }), onclick: forgetRestart }, nameOf(one));
  const isLost = kept?.length === 0 && !restart.wasOnDisk;
  return [
    [t("restart"), " ", kept?.length ? t("restart.before") : isLost && t("restart.notKept")],
    kept?.map(link),
    kept &&
      restart.sessions.length > MOST_OFFERED &&
      h("a", { href: hrefOfList() }, t("sessions.all")),
    button(t("dismiss"), forgetRestart),
  ];
}
