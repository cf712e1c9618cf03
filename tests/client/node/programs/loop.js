// The parts of a hand-written loop, for the programs that stand in the tests.

import { OpenAI } from "openai";

export const url = `${process.env.MODEL_URL}/v1/chat/completions`;
export const client = new OpenAI({ baseURL: `${process.env.MODEL_URL}/v1` });
export const forever = () => new Promise(() => setInterval(() => {}, 1000));

export function request(content, more) {
  return { model: "scripted-1", messages: [{ role: "user", content }], ...more };
}

export function post(content, more, init) {
  return fetch(url, { method: "POST", body: JSON.stringify(request(content, more)), ...init });
}

export async function converse(content, runTool, more) {
  const asked = request(content, more);
  for (;;) {
    const { message } = (await client.chat.completions.create(asked)).choices[0];
    asked.messages.push(message);
    if (!message.tool_calls) return message.content;
    const [{ id }] = message.tool_calls;
    asked.messages.push({ role: "tool", tool_call_id: id, content: await runTool() });
  }
}
