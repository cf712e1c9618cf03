// Prints the CPU time of `emit`: `node client/js/test/measure.js`.

import { devtools } from "agents-devtools/client";

const EVENTS = 200_000;
const payload = { fiberId: "b4in8UevWQ3A-HPFZLuAd", fiberName: "pack", managed: false };
const event = { type: "fiber:run:started", agent: "Shop", name: "east", payload, timestamp: 0 };

// No timer runs before the exit, so this is the cost with a full queue and none of sending.
const hook = devtools();
const rounds = Array.from({ length: 7 }, () => {
  const before = process.cpuUsage();
  for (let count = 0; count < EVENTS; count++) hook.emit({ ...event, timestamp: Date.now() });
  const { user, system } = process.cpuUsage(before);
  return (user + system) / EVENTS;
});
console.log(`${rounds.sort((a, b) => a - b)[3].toFixed(1)} µs an event, the median of 7 rounds`);
process.exit();
