// A scripted language model, served in the format of OpenAI's Chat Completions. The user's latest
// message decides how it behaves.

type Message = { role: string; content: string };

const STALL_MS = 4_000; // longer than the agent waits
const LOOK_UP = {
  index: 0,
  id: "call_1",
  type: "function",
  function: { name: "findOrder", arguments: '{"order":1042}' },
};

/** The header `x-attempt` counts the agent's tries at this message, this one included. */
export async function scriptedModel(request: Request) {
  const body = await request.text();
  const { model, messages }: { model: string; messages: Message[] } = JSON.parse(body);
  const asked = messages.findLast(({ role }) => role === "user")?.content ?? "";
  const isFirstTry = request.headers.get("x-attempt") === "1";
  const stalls = asked.includes("stall for ever") || (asked.includes("stall") && isFirstTry);
  const needsOrder = asked.includes("order") && messages.at(-1)?.role !== "tool";
  const usage = { prompt_tokens: Math.ceil(body.length / 4), completion_tokens: 9 };

  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  const send = (delta: object, finish_reason?: string) => {
    const choices = [{ index: 0, delta, finish_reason }];
    const chunk = { id: "scripted", model, choices, usage: finish_reason && usage };
    return writer.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };

  async function answer() {
    await send({ role: "assistant" });
    const hasLooked = messages.at(-1)?.role === "tool";
    if (!hasLooked && (isFirstTry || !stalls)) await send({ content: "Let me look. " });
    if (stalls) await scheduler.wait(STALL_MS);
    else if (needsOrder) await send({ tool_calls: [LOOK_UP] }, "tool_calls");
    else await send({ content: "It ships today." }, "stop");
    if (!stalls) await writer.write("data: [DONE]\n\n");
    await writer.close();
  }

  answer().catch(() => {}); // the agent has hung up
  return new Response(readable, { headers: { "content-type": "text/event-stream" } });
}
