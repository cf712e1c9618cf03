import { createOpenAI } from "@ai-sdk/openai";
import { AIChatAgent } from "@cloudflare/ai-chat";
import { callable, routeAgentRequest } from "agents";
import { devtools } from "agents-devtools/client";
import { convertToModelMessages, jsonSchema, stepCountIs, streamText, tool } from "ai";
import { scriptedModel } from "./model";

type State = { basket: string[]; reminders: number };

// This Worker also serves the scripted model, so that the example needs no key.
let origin = "";

const findOrder = tool({
  description: "Look up an order by its number.",
  inputSchema: jsonSchema<{ order: number }>({
    type: "object",
    properties: { order: { type: "number" } },
  }),
  execute: async ({ order }) => ({ order, ships: "today" }),
});

export class Shop extends AIChatAgent<Cloudflare.Env, State> {
  override observability = devtools({ captureState: () => this.state });

  override initialState: State = { basket: [], reminders: 0 };
  override chatStreamStallTimeoutMs = 1500;
  override chatRecovery = {
    maxAttempts: 1,
    noProgressTimeoutMs: 1000,
    terminalMessage: "Sorry, please ask again.",
  };
  private attempts = new Map<string | undefined, number>();

  override async onChatMessage() {
    const asked = this.messages.findLast(({ role }) => role === "user")?.id;
    const attempt = (this.attempts.get(asked) ?? 0) + 1;
    this.attempts.set(asked, attempt);
    const openai = createOpenAI({ baseURL: `${origin}/v1`, apiKey: "none" });
    return streamText({
      model: openai.chat("gpt-4o-mini"),
      system: "You help the customers of a tea shop.",
      messages: await convertToModelMessages(this.messages),
      tools: { findOrder },
      stopWhen: stepCountIs(5),
      headers: { "x-attempt": `${attempt}` },
    }).toUIMessageStreamResponse();
  }

  @callable()
  add(item: string) {
    if (item === "unicorn") throw new Error("No unicorn in stock");
    this.setState({ ...this.state, basket: [...this.state.basket, item] });
    return this.state.basket;
  }

  @callable()
  pack() {
    return this.runFiber("pack", async (fiber) => {
      fiber.stash({ packing: this.state.basket });
      return `Packed ${this.state.basket.length} items`;
    });
  }

  /** A common mistake: each call adds a schedule, though one would do. */
  @callable()
  async remindAt(time: number) {
    await this.schedule(new Date(time), "remind");
  }

  remind() {
    this.setState({ ...this.state, reminders: this.state.reminders + 1 });
  }

  @callable()
  async connectWarehouse(url: string) {
    try {
      return (await this.addMcpServer("warehouse", url)).state;
    } catch {
      return "The warehouse is unreachable";
    }
  }

  /** An uncaught exception, which only a Tail Worker sees. */
  @callable()
  jam() {
    setTimeout(() => {
      throw new Error("The till is jammed");
    });
    return "All seems well";
  }

  @callable()
  async close() {
    await this.destroy();
  }
}

export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    origin = url.origin;
    if (url.pathname === "/v1/chat/completions") return scriptedModel(request);
    return (await routeAgentRequest(request, env)) ?? new Response("Not found", { status: 404 });
  },
} satisfies ExportedHandler<Cloudflare.Env>;
