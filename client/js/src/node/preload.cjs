// `run` loads this into each Node of a command, through NODE_OPTIONS. Any Node may run it, so its
// syntax is old. `launch/hooking.py` sets the variables, and reads the notes.

var fs = require("fs");
var note = require("./note.cjs");
var env = process.env;

/** @param {string} why */
function giveUp(why) {
  var node = "Node " + process.versions.node + " at " + process.execPath + " cannot load the hook";
  if (env._AGENTS_DEVTOOLS_RELAY && !/\?breaks=live$/.test(env._AGENTS_DEVTOOLS_RELAY)) {
    // Its calls would reach the provider.
    note("stopped", "");
    fs.writeSync(2, "agents-devtools: " + node + ", so a re-run does not start it. " + why + "\n");
    process.exit(2);
  }
  note("unhooked", node + ", and was not watched. " + why);
}

function whyNot() {
  if (parseInt(process.versions.node, 10) < 20) return "It needs Node 20 or later.";
  if (process.permission) return "Its permission model keeps the hook from sending.";
  return "";
}

if (env._AGENTS_DEVTOOLS_LAUNCH || env._AGENTS_DEVTOOLS_RELAY) {
  var why = whyNot();
  try {
    if (!why) require("./hook.cjs").install(giveUp);
  } catch (error) {
    why = "(" + String(error).slice(0, 200) + ")";
  }
  if (why) giveUp(why);
  else note("node", "");
}
