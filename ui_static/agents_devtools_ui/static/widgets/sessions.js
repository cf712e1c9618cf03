/** The kept sessions: how one is asked for, named and opened. */

import { request } from "../core/api.js";
import { clock } from "../core/format.js";
import { word } from "../core/i18n.js";
import { AFRESH, href } from "../core/route.js";
import { shellWord } from "../inspector/parts.js";

/** @typedef {import("../core/api.js").Row} Row */

/** A session's id is also the name of its dataset. @param {string | null} dataset */
export const isSession = (dataset) => /^\d{8}-\d{6}-/.test(dataset ?? "");

/** @param {Record<string, string>} query @returns {Promise<Row>} */
export const listSessions = (query) => request(`api/sessions?${new URLSearchParams(query)}`);

/** @param {Row} session */
export const commandOf = ({ command, kind }) =>
  command.map(shellWord).join(" ") || word("sessions.kind", kind);

/** @param {Row} session */
export function nameOf(session) {
  const command = commandOf(session);
  const short = command.length > 60 ? `${command.slice(0, 59).toWellFormed()}…` : command;
  return `${clock(session.started_at, false)} · ${short}`;
}

/** The changes of route that open a session. @param {string} id */
export const opening = (id) => ({ ...AFRESH, data: null, tab: null, pane: null, file: id });

export const hrefOfList = () => href({ tab: "sessions", sel: null });
