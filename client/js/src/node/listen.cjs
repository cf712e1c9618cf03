const { subscribe } = require("node:diagnostics_channel");

/**
 * Subscribe to a diagnostics channel. Node would make a subscriber's exception an uncaught one.
 * @param {string} name @param {(message: any) => void} see
 */
function listen(name, see) {
  subscribe(name, (message) => {
    try {
      see(message);
    } catch {}
  });
}

module.exports = { listen };
