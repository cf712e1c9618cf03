// The program that `node.py` measures: `node node.js serve`, or `node node.js call URL CALLS PIECES`.

import { createServer } from "node:http";

const [role, url, calls, pieces] = process.argv.slice(2);
const usage = { prompt_tokens: 100, completion_tokens: 10 };
const frame = (delta, finish_reason) =>
  `data: ${JSON.stringify({ model: "m", choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

function serve() {
  const server = createServer(async (request, response) => {
    const { max_tokens } = JSON.parse(Buffer.concat(await request.toArray()));
    if (!max_tokens) {
      const choice = { message: { role: "assistant", content: "Yes." }, finish_reason: "stop" };
      response.setHeader("content-type", "application/json");
      return response.end(JSON.stringify({ model: "m", choices: [choice], usage }));
    }
    response.setHeader("content-type", "text/event-stream");
    for (let sent = 0; sent < max_tokens; sent++) {
      // Each piece must arrive by itself, as a model's do.
      await new Promise((written) => response.write(frame({ content: "word " }), written));
      for (const until = performance.now() + 0.25; performance.now() < until; );
    }
    response.end(`${frame({}, "stop")}data: [DONE]\n\n`);
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
}

/** Microseconds of CPU for each of `count` things: on this thread, and in the whole process. */
async function cost(count, work) {
  const spent = () => [process.threadCpuUsage(), process.cpuUsage()].map((t) => t.user + t.system);
  const before = spent();
  await work();
  await new Promise((resolve) => setTimeout(resolve, 100)); // for the sending thread
  return spent().map((after, which) => (after - before[which]) / count);
}

async function call() {
  const { OpenAI } = await import("openai");
  const { completions } = new OpenAI({ baseURL: url, apiKey: "none" }).chat;
  const request = { model: "m", messages: [{ role: "user", content: "word ".repeat(400) }] };
  async function ask() {
    for (let made = 0; made < calls; made++) await completions.create(request);
  }
  async function stream() {
    const streamed = { ...request, stream: true, max_tokens: Number(pieces) };
    for await (const _ of await completions.create(streamed));
  }
  await ask();
  await stream();
  console.log(JSON.stringify([...(await cost(calls, ask)), ...(await cost(pieces, stream))]));
}

await (role === "serve" ? serve() : call());
