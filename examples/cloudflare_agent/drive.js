// Plays a customer of the shop, and prints its answers.
//
//     node drive.js [URL] [NAME] [SCENE...]

import process from "node:process";

const [url = "http://127.0.0.1:8787", name = `visit-${Date.now()}`, ...chosen] =
  process.argv.slice(2);

/** @typedef {Awaited<ReturnType<typeof visit>>} Shop */

/** @type {Record<string, (shop: Shop) => Promise<unknown>>} */
const SCENES = {
  rpc: async (shop) => [await shop.call("add", "tea"), await shop.call("add", "unicorn")],
  fiber: (shop) => shop.call("add", "tea").then(() => shop.call("pack")),
  chat: (shop) => shop.ask("Where is my order?"),
  recovers: (shop) => shop.ask("Please stall once."),
  exhausts: (shop) => shop.ask("Please stall for ever."),
  async schedules(shop) {
    const time = Date.now() + 2000;
    const all = shop.next((message) => message.state?.reminders === 12);
    for (let count = 0; count < 12; count++) await shop.call("remindAt", time);
    return `${(await all).state.reminders} reminders`;
  },
  // The Worker itself answers this path with a 404.
  mcp: (shop) => shop.call("connectWarehouse", `${url}/warehouse`),
  uncaught: (shop) => shop.call("jam"),
  async destroy(shop) {
    shop.call("close");
    await shop.closed;
    return "Closed";
  },
};

/** @param {string} instance */
async function visit(instance) {
  const socket = new WebSocket(`${url.replace("http", "ws")}/agents/shop/${instance}`);
  const closed = new Promise((resolve) => socket.addEventListener("close", resolve));

  /**
   * @param {(message: any) => unknown} isWanted
   * @returns {Promise<any>}
   */
  const next = (isWanted) =>
    new Promise((resolve) => {
      socket.addEventListener("message", function listen({ data }) {
        const message = JSON.parse(String(data));
        if (!isWanted(message)) return;
        socket.removeEventListener("message", listen);
        resolve(message);
      });
    });

  /** @param {string} method @param {unknown[]} args */
  async function call(method, ...args) {
    const id = crypto.randomUUID();
    socket.send(JSON.stringify({ type: "rpc", id, method, args }));
    const reply = await next((message) => message.type === "rpc" && message.id === id);
    return reply.success ? reply.result : reply.error;
  }

  /** @param {string} text */
  async function ask(text) {
    const id = crypto.randomUUID();
    const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
    const init = { method: "POST", body: JSON.stringify({ messages }) };
    socket.send(JSON.stringify({ type: "cf_agent_use_chat_request", id, init }));
    let answer = "";
    let isFinished = false;
    const last = await next(({ type, id, body, done, error }) => {
      // A recovered turn goes on in a new stream, which has to be asked for.
      if (type === "cf_agent_stream_resuming") {
        socket.send(JSON.stringify({ type: "cf_agent_stream_resume_ack", id }));
      }
      if (type !== "cf_agent_use_chat_response") return false;
      if (error) return true;
      const chunk = JSON.parse(body || "{}");
      if (chunk.type === "text-delta") answer += chunk.delta;
      isFinished ||= chunk.type === "finish";
      return done && isFinished;
    });
    return last.error ? last.body : answer;
  }

  await new Promise((resolve, reject) => {
    socket.addEventListener("open", resolve);
    socket.addEventListener("error", () => reject(new Error(`Nothing answers at ${url}`)));
  });
  return { next, call, ask, closed, leave: () => socket.close(1000) };
}

for (const scene of chosen.length ? chosen : Object.keys(SCENES)) {
  // An instance for each scene keeps their stories apart.
  const shop = await visit(`${name}-${scene}`);
  console.log(`${scene}: ${JSON.stringify(await SCENES[scene](shop))}`);
  shop.leave();
  await shop.closed;
}
