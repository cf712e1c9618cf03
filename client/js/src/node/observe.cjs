// The two ways to see what the program does. An exception of ours reaches it by neither.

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

/**
 * Look at each call of a method, just before it. `see` may change the list of its arguments.
 * @param {any} owner @param {string} name @param {(given: any[], self: any) => void} see
 * @returns {boolean} False if the method cannot be replaced.
 */
function before(owner, name, see) {
  const real = owner[name];
  const { [name]: value } = {
    /** @param {any[]} given */
    [name](...given) {
      try {
        see(given, this);
      } catch {}
      return Reflect.apply(real, this, given);
    },
  };
  Object.defineProperty(value, "length", { value: real.length });
  return Reflect.defineProperty(owner, name, { value, writable: true, configurable: true });
}

module.exports = { before, listen };
