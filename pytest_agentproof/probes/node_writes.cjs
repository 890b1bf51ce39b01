// Refuses this process's changes to the checkout. Loaded only where no mount namespace keeps them from it.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const [checkout, ...shared] = JSON.parse(process.env.AGENTPROOF_WRITES).map((folder) => folder + path.sep);
const first = (given) => [given[0]];
const second = (given) => [given[1]];
// Adding to a log loses nothing.
const overwritten = (file, flags) => (/w|r\+/.test(flags) || flags & fs.constants.O_TRUNC ? [file] : []);
const TARGETS = {
  ...{ rm: first, rmdir: first, unlink: first, truncate: first, chmod: first, copyFile: second, cp: second },
  rename: (given) => given.slice(0, 2),
  open: ([file, flags]) => overwritten(file, typeof flags === "function" ? "r" : flags),
  writeFile: ([file, , options]) => overwritten(file, options?.flag ?? "w"),
};

function isInCheckout(given) {
  if (typeof given !== "string" && !(given instanceof URL)) return false;
  const whole = path.resolve(given instanceof URL ? fileURLToPath(given) : given) + path.sep;
  return whole.startsWith(checkout) && !shared.some((folder) => whole.startsWith(folder));
}

module.exports = (report) => {
  for (const [action, targets] of Object.entries(TARGETS)) {
    for (const [owner, name] of [[fs, action], [fs, `${action}Sync`], [fs.promises, action]]) {
      const act = owner[name];
      owner[name] = function (...given) {
        const file = targets(given).find(isInCheckout);
        if (!file) return act.apply(this, given);
        report("wrote", "", file);
        throw Object.assign(new Error(`A proof may not change the checkout: ${file}`), { code: "EACCES" });
      };
    }
  }
};

//# sourceURL=agentproof:node_writes.cjs
