/** Open a dropped or picked file, apart from the live data. */

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { showError } from "../core/feed.js";
import { t } from "../core/i18n.js";
import { AFRESH, go, param } from "../core/route.js";

/** @type {{name: string, share: number} | null} */
export let upload = null;

export function pickFile() {
  const input = /** @type {HTMLInputElement} */ (h("input", { type: "file" }));
  input.onchange = () => input.files?.[0] && open(input.files[0]);
  input.click();
}

const offTheSessions = () => param("tab") === "sessions" && { tab: null };

export function backToLive() {
  const file = param("file");
  go({ ...AFRESH, file: null, ...offTheSessions() });
  if (file)
    request(`api/datasets/${encodeURIComponent(file)}`, { method: "DELETE" }).catch(() => {});
}

/** @param {File} file */
function open(file) {
  // fetch cannot report an upload's progress.
  const sending = new XMLHttpRequest();
  /** @param {number | null} share @param {string | null} problem */
  const show = (share, problem = null) => {
    upload = share === null ? null : { name: file.name, share };
    showError(problem);
  };
  sending.open("POST", `api/datasets?name=${encodeURIComponent(file.name.toWellFormed())}`);
  sending.responseType = "json";
  sending.upload.onprogress = ({ loaded, total }) => show(loaded / total);
  sending.onerror = () => show(null, t("file.failed", { name: file.name }));
  sending.onload = () => {
    if (sending.status !== 200) return show(null, sending.response?.error ?? sending.statusText);
    show(null);
    const isComparing = param("run") ? param("pane") === "compare" : param("withFile");
    const isToCompare = param("tab") === "runs" && isComparing;
    const { id } = sending.response;
    go(isToCompare ? { with: null, withFile: id } : { ...AFRESH, ...offTheSessions(), file: id });
  };
  show(0);
  sending.send(file);
}

export function acceptDrops() {
  document.body.dataset.dropHint = t("file.drop");
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) document.body.classList.remove("dropping");
  });
  addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    const files = event.dataTransfer?.files ?? [];
    if (files.length === 0) return;
    event.preventDefault();
    if (files.length > 1) showError(t("file.one"));
    else open(files[0]);
  });
}
