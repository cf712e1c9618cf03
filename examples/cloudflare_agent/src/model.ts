// A scripted language model. The user's latest message decides how it behaves.

import { MockLanguageModelV3 } from "ai/test";

const USAGE = {
  inputTokens: { total: 12, noCache: 12, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 5, text: 5, reasoning: 0 },
};

/** `calls` counts the calls for this message, this one included. */
export function scriptedModel(message: string, calls: number) {
  const stalls = message.includes("stall for ever") || (message.includes("stall") && calls === 1);
  return new MockLanguageModelV3({
    doStream: async () => ({
      stream: new ReadableStream({
        start(stream) {
          if (stalls && calls > 1) return;
          stream.enqueue({ type: "text-start", id: "answer" });
          stream.enqueue({ type: "text-delta", id: "answer", delta: "Let me look. " });
          if (stalls) return;
          stream.enqueue({ type: "text-delta", id: "answer", delta: "It ships today." });
          stream.enqueue({ type: "text-end", id: "answer" });
          const finishReason = { unified: "stop", raw: "stop" } as const;
          stream.enqueue({ type: "finish", finishReason, usage: USAGE });
          stream.close();
        },
      }),
    }),
  });
}
