// The example's Worker with one more agent, which `model_calls.py` commands over HTTP. The start
// of an instance's name chooses its hook.

import { createOpenAI } from "@ai-sdk/openai";
import { AIChatAgent } from "@cloudflare/ai-chat";
import { devtools } from "agents-devtools/client";
import { jsonSchema, stepCountIs, streamText, tool } from "ai";

export { default, Shop } from "./agent";

// As a provider's client does that is made while the Worker loads.
const { fetch } = globalThis;

const HOOKS = {
  on: () => devtools({ base: null }),
  off: () => devtools({ base: null, enabled: false }),
  none: () => undefined,
  wrapped() {
    const hook = devtools({ base: null });
    return { emit: (event) => hook.emit(event) };
  },
  quiet: (env) => devtools({ base: null, endpoint: env.RELAY_URL, captureContent: false }),
  old: (env) => devtools({ base: null, endpoint: `${env.RELAY_URL}/old` }),
};

export class Probe extends AIChatAgent {
  observability = HOOKS[this.ctx.id.name.split("-")[0]](this.env);
  chatRecovery = true;
  taskDefinitions = { report: (_, step) => step.do("ask", () => this.ask("task")) };
  inTool = Promise.withResolvers();
  released = Promise.withResolvers();
  asked = new EventTarget();

  async onRequest(request) {
    this.model = `${new URL(request.url).origin}/v1`;
    const [method, ...given] = await request.json();
    const result = await this[method](...given);
    return result instanceof Response ? result : Response.json(result ?? null);
  }

  onChatMessage() {
    const execute = async () => {
      this.inTool.resolve();
      await this.released.promise;
      await this.ask("tool");
      return "Found";
    };
    return streamText({
      model: createOpenAI({ baseURL: this.model, apiKey: "none" }).chat("turn"),
      prompt: this.messages.at(-1).parts[0].text,
      tools: { findOrder: tool({ inputSchema: jsonSchema({ type: "object" }), execute }) },
      stopWhen: stepCountIs(2),
      onError() {},
    }).toUIMessageStreamResponse({ onError: (error) => error.message });
  }

  async chat(text, model = this.model) {
    this.model = model;
    const id = crypto.randomUUID();
    await this.saveMessages([{ id, role: "user", parts: [{ type: "text", text }] }]);
  }

  /** It returns while the turn waits in its tool. */
  async beginTurn() {
    this.turn = this.chat(`Where is the order of ${this.name}?`);
    await this.inTool.promise;
  }

  async endTurn() {
    this.released.resolve();
    await this.turn;
  }

  /** The name of the model says who asks. */
  async ask(model) {
    await (await this.begin(model, `I am ${model}`)).text();
    this.asked.dispatchEvent(new Event(model));
  }

  begin(model, content) {
    const body = JSON.stringify({ model, messages: [{ role: "user", content }] });
    return fetch(`${this.model}/chat/completions`, { method: "POST", body });
  }

  async askInEachWay() {
    const until = (name) => new Promise((resolve) => this.asked.addEventListener(name, resolve));
    await this.ask("request");
    await this.runFiber("pack", () => this.ask("fiber"));
    await Promise.all([until("schedule"), this.schedule(0, "ask", "schedule")]);
    if (this.tasks) await Promise.all([until("task"), this.tasks.run("report", {})]);
    return Boolean(this.tasks);
  }

  emitSomething() {
    return this.runFiber("idle", async () => {});
  }

  async leaveOpen() {
    this.open = await this.begin("open", "stall for ever");
  }

  async cancel() {
    const reader = (await this.begin("cancelled", "stall for ever")).body.getReader();
    await reader.read();
    await reader.cancel();
  }

  evict() {
    this.ctx.abort();
  }

  /** The runtime reads this response, and no JavaScript. */
  async passOn(url, body) {
    const response = await fetch(url, { method: "POST", body });
    await response.clone().text();
    return response;
  }

  async post(url, body) {
    const headers = { "content-type": "application/json", "x-api-key": "made-up-key-4f9a1c77e2" };
    const response = await fetch(new Request(url, { method: "POST", headers, body }));
    const isReal = response instanceof Response && response.url === url;
    return [isReal, response.status, await response.text()];
  }
}
