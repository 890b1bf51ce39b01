// Preloaded into the process that `node --test` starts for each file.
"use strict";
const { isMainThread } = require("node:worker_threads");

if (isMainThread && process.env.NODE_TEST_CONTEXT && !process.env.AGENTPROOF_TEST_FILE) {
  const { write, isWanted } = require("./journal.cjs");
  const file = (process.env.AGENTPROOF_TEST_FILE = process.argv[1]);
  const { exit } = process;
  if (!isWanted(file)) exit(0);
  // Node takes a file that exits with 0 for passed, whatever was still to run.
  process.exit = function (...given) {
    const caller = new Error().stack.split("\n")[2] ?? "";
    if (!caller.includes("node:internal")) write("quit", { file });
    return exit.apply(this, given);
  };
}
