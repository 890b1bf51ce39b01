// Preloaded for the code that `agentproof compare` was given, whose top-level expressions call `__observe`.
const { appendFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { inspect } = require("node:util");

const answers = join(process.env.AGENTPROOF_COMPARE, "0.answers");
const write = (row) => appendFileSync(answers, `${JSON.stringify(row)}\n`);

globalThis.require = createRequire(join(process.cwd(), "compare.js"));
globalThis.__observe = (value) => {
  if (value !== undefined) write({ value: { "(js)": inspect(value, { depth: 8, sorted: true, breakLength: Infinity }) } });
};
process.on("uncaughtExceptionMonitor", (error) => write({ raises: String(error).split("\n")[0].slice(0, 1000) }));
