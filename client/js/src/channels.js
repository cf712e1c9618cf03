// Which channel an event type belongs to. A test compares this with the Python protocol's table.

const OWN_CHANNEL =
  /^(mcp|workflow|fiber|transcript|chat|agent_tool|schedule|message|rpc|state|email|channel|task|stream|span|recovery|agui|devtools):/;

/** @type {[RegExp, string][]} */
const SHARED_CHANNELS = [
  [/^chat:transcript:/, "transcript"],
  [/^queue:/, "schedule"],
  [/^(tool|submission|action):/, "message"],
  [/^notice:/, "channel"],
  [/^rpc$/, "rpc"],
];

const TYPES_REMEMBERED = 1_000;

/** @type {Map<string, string>} */
const remembered = new Map();

/** @param {string} type */
export function channelFor(type) {
  let channel = remembered.get(type);
  if (!channel) {
    const shared = SHARED_CHANNELS.find(([pattern]) => pattern.test(type));
    channel = `agents:${shared?.[1] ?? OWN_CHANNEL.exec(type)?.[1] ?? "lifecycle"}`;
    if (remembered.size < TYPES_REMEMBERED) remembered.set(type, channel);
  }
  return channel;
}
