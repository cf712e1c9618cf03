// Which requests the collector should see. It decides which of them are model calls.

const { posted, polled, providers, free } = require("./endpoints.json");

/** @type {Record<string, RegExp> | undefined} Compiled on first use, since most programs make no call. */
let patterns;

function compiled() {
  return {
    posted: new RegExp(posted),
    polled: new RegExp(polled),
    providers: new RegExp(providers),
    free: new RegExp(free, "i"),
  };
}

/** @param {string} method @param {URL} url */
function mayBeBilled(method, { hostname, pathname }) {
  if (method !== "POST" && method !== "GET") return false;
  patterns ??= compiled();
  if (patterns.polled.test(pathname)) return true;
  if (method === "GET") return false;
  if (patterns.posted.test(pathname)) return true;
  return patterns.providers.test(hostname.replace(/\.$/, "")) && !patterns.free.test(pathname);
}

module.exports = { mayBeBilled };
