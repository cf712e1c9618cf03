// Any Node may run this, so its syntax is old.

var fs = require("fs");
var folder = process.env._AGENTS_DEVTOOLS_NOTES;

/**
 * Write a note for `run`, unless another process has written that one.
 * @param {string} name @param {string} text
 */
module.exports = function note(name, text) {
  try {
    if (folder) fs.writeFileSync(folder + "/" + name, text, { flag: "wx", mode: 0o600 });
  } catch (_) {}
};
