// Give our variables to the processes that this one starts, also in an environment of its making.

const childProcess = require("node:child_process");
const { delimiter } = require("node:path");
const note = require("./note.cjs");
const { before } = require("./observe.cjs");

// For each variable that the tap or a replay has replaced: our value, and the program's own.
const REPLACED = "_AGENTS_DEVTOOLS_REPLACED";

// An assignment that begins a command. No quote may come before it, or it could be inside one.
const SETS_OPTIONS = /^([^'"`\\]*?(&&|\|\||;))??\s*(export\s+)?(\w+=[^\s'"`\\]*\s+)*NODE_OPTIONS=/;
// Such a Node may not read the hook, and would refuse to start.
const CONFINES = /(^|\s)--(experimental-)?permission(\s|$)/;
const NAMES_NODE = /(^|[\s/\\])node(js|\.exe)?(\s|$)/; // another program may have that flag too
const CONFINED = "A Node with --permission was not watched, since it may not load the hook.";

/** @typedef {Record<string, string | undefined>} Environment */

/** @type {Record<string, [string, string | null]>} */
const replaced = JSON.parse(process.env[REPLACED] || "{}");
const ours = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => /^_?AGENTS_DEVTOOLS/.test(name)),
);

function install() {
  // The hook sees this process's calls, so they go where the program would send them.
  for (const [name, [value, own]] of Object.entries(replaced)) {
    if (process.env[name] !== value) continue;
    if (own === null) delete process.env[name];
    else process.env[name] = own;
  }
  before(childProcess.ChildProcess.prototype, "spawn", (given) => {
    const [options] = given;
    const own = options.envPairs.map((/** @type {string} */ pair) => pair.split(/=(.*)/s));
    const env = forChild(Object.fromEntries(own), options.args);
    const envPairs = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    given[0] = { ...options, envPairs, args: keepingTheHook(options.args, env) };
  });
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    before(childProcess, name, (given) => {
      const hasWords = name !== "execSync" && (Array.isArray(given[1]) || given[1] == null);
      const at = hasWords ? 2 : 1;
      if (given[at] !== undefined && given[at]?.constructor !== Object) return;
      const env = forChild(given[at]?.env ?? process.env, given.slice(0, at).flat());
      given[at] = { ...given[at], env };
    });
  }
}

/**
 * A script of package.json often begins with `NODE_OPTIONS=…`, which would drop ours.
 * @param {string[]} words @param {Environment} env
 */
function keepingTheHook(words, env) {
  const [, flag, script] = words;
  const isScript = flag === "-c" && env.npm_lifecycle_event && env._AGENTS_DEVTOOLS_NODE_OPTION;
  if (!isScript) return words;
  return words.with(2, script.replace(SETS_OPTIONS, '$&"$_AGENTS_DEVTOOLS_NODE_OPTION "'));
}

/** @param {Environment} given @param {unknown[]} words The command. */
function forChild(given, words) {
  /** @type {Environment} */
  const own = {};
  for (const name in given) own[name] = given[name]; // Node takes inherited ones too
  // A child that inherits nothing is left so, except in a re-run, where its calls would go live.
  if (!own._AGENTS_DEVTOOLS_LAUNCH && !ours._AGENTS_DEVTOOLS_RELAY) return own;
  const env = { ...ours, ...own };
  const { _AGENTS_DEVTOOLS_NODE_OPTION: option, _AGENTS_DEVTOOLS_PYTHONPATH: folder } = env;
  const command = words.join(" ");
  const isConfined =
    CONFINES.test(env.NODE_OPTIONS ?? "") || (NAMES_NODE.test(command) && CONFINES.test(command));
  const relay = env._AGENTS_DEVTOOLS_RELAY;
  if (option && isConfined && (!relay || relay.endsWith("?breaks=live"))) {
    env.NODE_OPTIONS = env.NODE_OPTIONS?.replace(option, "").trim() ?? "";
    note("unhooked", CONFINED);
  } else if (option && !env.NODE_OPTIONS?.includes(option)) {
    env.NODE_OPTIONS = `${option} ${env.NODE_OPTIONS ?? ""}`.trimEnd();
  }
  if (folder) {
    const others = env.PYTHONPATH?.split(delimiter).filter((one) => one !== folder) ?? [];
    env.PYTHONPATH = [folder, ...others].join(delimiter);
  }
  /** @type {typeof replaced} */
  const again = {};
  for (const [name, [value, former]] of Object.entries(replaced)) {
    // The tap leads to the former address, so it cannot stand for one that the program has set.
    const isChanged = (env[name] ?? null) !== former && env[name] !== value;
    if (isChanged && !ours._AGENTS_DEVTOOLS_FENCE) continue;
    again[name] = [value, isChanged ? (env[name] ?? null) : former];
    env[name] = value;
  }
  if (REPLACED in env) env[REPLACED] = JSON.stringify(again);
  return env;
}

module.exports = { install };
