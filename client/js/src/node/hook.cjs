// Switch on all that watches a Node process.

const aiSdk = require("./ai-sdk.cjs");
const calls = require("./calls.cjs");
const children = require("./children.cjs");
const delivery = require("./delivery.cjs");
const endings = require("./endings.cjs");
const http = require("./http.cjs");
const http2 = require("./http2.cjs");
const openaiAgents = require("./openai-agents.cjs");
const relay = require("./relay.cjs");
const undici = require("./undici.cjs");
const { watching } = require("../wire/fetch.cjs");

const INSTALLED = Symbol.for("agents-devtools.node");

/** @param {(why: string) => void} giveUp For a fault that shows only later. */
function install(giveUp) {
  if (INSTALLED in globalThis) return; // one `run` is inside another, of another installation
  Object.defineProperty(globalThis, INSTALLED, { value: true });
  children.install();
  if (!relay.isOn && !delivery.isOn) return;
  delivery.onFault(giveUp);
  const rerouting = relay.isOn ? require("./rerouting.cjs") : undefined;
  rerouting?.install();
  if (globalThis.fetch) {
    const send = calls.marking(globalThis.fetch);
    globalThis.fetch = rerouting?.fetchBy(send) ?? watching(send, calls.begin);
  }
  for (const part of [http, http2, undici, aiSdk, openaiAgents, endings]) part.install();
}

module.exports = { install };
