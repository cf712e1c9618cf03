/** An answer that is typed by hand: a model's reply, or a tool's result or error. */

import { asText, stringify } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { t } from "../../core/i18n.js";
import { button, toggle } from "../../widgets/controls.js";
import { textArea } from "./fields.js";

/** @typedef {{name: string, arguments: string}} Call */

export class Typed {
  #text = "";
  #error = "";
  #isJson = false;
  /** @type {Call[]} */
  #calls = [];
  /** Rises when the fields must be made anew. */
  #revision = 0;
  #redraw;

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
  }

  /** @param {"call" | "tool"} kind @param {any} output of a reply */
  startFrom(kind, output) {
    this.#revision += 1;
    if (kind === "tool") {
      this.#isJson = typeof output !== "string";
      this.#text = this.#isJson ? stringify(output, 2) : output;
      return;
    }
    const parts = [output.content ?? []].flat();
    this.#text = parts.map((one) => (typeof one === "string" ? one : (one?.text ?? ""))).join("");
    this.#calls = (output.tool_calls ?? []).map((/** @type {any} */ { function: call }) => ({
      name: call?.name ?? "",
      arguments: asText(call?.arguments ?? {}),
    }));
  }

  /** What a command needs for that choice. @param {string} give */
  fields(give) {
    if (give === "typed") return { text: this.#text, calls: this.#calls };
    if (give === "result") return { text: this.#isJson ? this.#text : JSON.stringify(this.#text) };
    return give === "error" ? { text: this.#error } : {};
  }

  /** @param {string} give */
  form(give) {
    const field = (/** @type {string} */ label, isCode = false) =>
      textArea(label, this.#text, (text) => (this.#text = text), {
        key: this.#revision,
        placeholder: label,
        class: isCode ? "code" : null,
      });
    if (give === "error") {
      const label = t("paused.typed.error");
      return textArea(label, this.#error, (text) => (this.#error = text), { placeholder: label });
    }
    if (give === "result") return [field(t("span.result"), this.#isJson), this.#format()];
    if (give !== "typed") return null;
    const add = this.#change(() => this.#calls.push({ name: "", arguments: "{}" }));
    return [
      field(t("paused.typed.text")),
      ...this.#calls.map((call, n) => this.#call(call, n)),
      h("p.adding", null, button(t("paused.typed.addCall"), add, { class: "copy" })),
    ];
  }

  /** @param {() => unknown} change */
  #change(change) {
    return () => {
      change();
      this.#revision += 1;
      this.#redraw();
    };
  }

  #format() {
    const choice = (/** @type {string} */ label, /** @type {boolean} */ isJson) =>
      toggle(
        label,
        this.#isJson === isJson,
        this.#change(() => (this.#isJson = isJson)),
      );
    return h(
      "p.format",
      null,
      choice(t("paused.typed.plain"), false),
      choice("JSON", true),
      h("span.dim", null, t(this.#isJson ? "paused.typed.asJson" : "paused.typed.asText")),
    );
  }

  /** @param {Call} call @param {number} place */
  #call(call, place) {
    const label = t("paused.typed.tool");
    const oninput = (/** @type {any} */ { target }) => (call.name = target.value);
    const remove = this.#change(() => this.#calls.splice(place, 1));
    return h(
      "div.typed-call",
      { key: `${this.#revision} ${place}` },
      h("input", {
        type: "text",
        "aria-label": label,
        placeholder: label,
        value: call.name,
        oninput,
      }),
      textArea(t("span.arguments"), call.arguments, (text) => (call.arguments = text), {
        class: "code",
      }),
      button(t("paused.remove"), remove, { class: "copy" }),
    );
  }
}
