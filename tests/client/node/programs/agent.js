// One agent, as users write it on each package: `node agent.js PACKAGE [stream] [PROMPT]`.

import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [name, how, prompt = "Weather in Paris?"] = process.argv.slice(2);
const stream = how === "stream";
const { MODEL_URL, EFFECTS } = process.env;
const model = "scripted-1";
const parameters = { type: "object", properties: { city: { type: "string" } } };

const tools = {
  async get_weather({ city }) {
    if (EFFECTS) appendFileSync(EFFECTS, `${city}\n`);
    await sleep(30);
    if (city === "Pariss") throw new RangeError(`No city ${city}`);
    return `Rain in ${city}`;
  },
  ask_expert: ({ input }) => agents[name](input),
};
const names = Object.keys(tools);

async function resultOf(tool, input) {
  try {
    return await tools[tool](input);
  } catch (error) {
    return `Error: ${error.message}`;
  }
}

async function chat(content, create) {
  const messages = [{ role: "user", content }];
  const offered = names.map((name) => ({ type: "function", function: { name, parameters } }));
  for (;;) {
    const reply = await create({ model, messages, tools: offered });
    messages.push(reply);
    if (!reply.tool_calls?.length) return reply.content;
    for (const { id, function: asked } of reply.tool_calls) {
      const result = await resultOf(asked.name, JSON.parse(asked.arguments));
      messages.push({ role: "tool", tool_call_id: id, content: result });
    }
  }
}

async function schemaOf(tool) {
  const { z } = await import("zod");
  return z.object({ [tool === "get_weather" ? "city" : "input"]: z.string() });
}

const agents = {
  async openai(content) {
    const { OpenAI } = await import("openai");
    const { completions } = new OpenAI({ baseURL: `${MODEL_URL}/v1` }).chat;
    const usage = { stream_options: { include_usage: true } };
    return await chat(content, async (request) => {
      if (stream) return await completions.stream({ ...request, ...usage }).finalMessage(); // openai stream
      return (await completions.create(request)).choices[0].message; // openai whole
    });
  },

  async axios(content) {
    const { default: axios } = await import("axios");
    return await chat(content, async (request) => {
      const { data } = await axios.post(`${MODEL_URL}/v1/chat/completions`, request); // axios whole
      return data.choices[0].message;
    });
  },

  async undici(content) {
    const { fetch } = await import("undici");
    return await chat(content, async (request) => {
      const options = { method: "POST", body: JSON.stringify(request) };
      const response = await fetch(`${MODEL_URL}/v1/chat/completions`, options); // undici whole
      return (await response.json()).choices[0].message;
    });
  },

  async anthropic(content) {
    const { Anthropic } = await import("@anthropic-ai/sdk");
    const client = new Anthropic({ baseURL: MODEL_URL });
    const messages = [{ role: "user", content }];
    const offered = names.map((name) => ({ name, input_schema: parameters }));
    for (;;) {
      const request = { model, max_tokens: 100, messages, tools: offered };
      const reply = stream
        ? await client.messages.stream(request).finalMessage() // anthropic stream
        : await client.messages.create(request); // anthropic whole
      messages.push({ role: "assistant", content: reply.content });
      const [block] = reply.content;
      if (block.type === "text") return block.text;
      const result = { tool_use_id: block.id, content: await resultOf(block.name, block.input) };
      messages.push({ role: "user", content: [{ type: "tool_result", ...result }] });
    }
  },

  async genai(text) {
    const { GoogleGenAI } = await import("@google/genai");
    const apiKey = process.env.OPENAI_API_KEY;
    const { models } = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: MODEL_URL } });
    const contents = [{ role: "user", parts: [{ text }] }];
    const declared = names.map((name) => ({ name, parametersJsonSchema: parameters }));
    for (;;) {
      const request = { model, contents, config: { tools: [{ functionDeclarations: declared }] } };
      const replies = stream
        ? await models.generateContentStream(request) // genai stream
        : [await models.generateContent(request)]; // genai whole
      const parts = [];
      for await (const reply of replies) parts.push(...reply.candidates[0].content.parts);
      contents.push({ role: "model", parts });
      const asked = parts[0].functionCall;
      if (!asked) return parts.map((part) => part.text).join("");
      const response = { output: await resultOf(asked.name, asked.args) };
      contents.push({
        role: "user",
        parts: [{ functionResponse: { name: asked.name, response } }],
      });
    }
  },

  async ai(prompt) {
    const { generateText, stepCountIs, streamText } = await import("ai");
    const { createOpenAI } = await import("@ai-sdk/openai");
    const options = { prompt, tools: {}, stopWhen: stepCountIs(9) };
    options.model = createOpenAI({ baseURL: `${MODEL_URL}/v1` }).chat(model);
    for (const one of names) {
      options.tools[one] = { inputSchema: await schemaOf(one), execute: tools[one] };
    }
    if (stream) return await streamText(options).text; // ai stream
    return (await generateText(options)).text; // ai whole
  },

  async agents(input) {
    process.env.OPENAI_BASE_URL = `${MODEL_URL}/v1`;
    const { Agent, run, tool } = await import("@openai/agents");
    const offered = [];
    for (const name of names) {
      const parameters = await schemaOf(name);
      offered.push(tool({ name, description: name, parameters, execute: tools[name] }));
    }
    const agent = new Agent({ name: "Weather", model, tools: offered });
    const result = await run(agent, input, { stream }); // agents stream, agents whole
    await result.completed;
    return result.finalOutput;
  },
};

console.log(await agents[name](prompt));
