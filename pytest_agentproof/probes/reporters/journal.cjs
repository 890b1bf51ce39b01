// What the files beside this one share. runners/javascript/journal.py lists the events, and reads them.
"use strict";
const { appendFileSync, realpathSync } = require("node:fs");
const { inspect } = require("node:util");
const request = require("./request.json");

const leftOut = new Set(request.leftOut);
const { stringify } = JSON; // tests may replace it
const run = process.env.AGENTPROOF_IN_RUNNER || String(process.pid);
const MOST_OUTPUT = 20000;

// The script hands what the runner prints to another program or to a file, so the runner's own reporters must stay.
const isPiped = /[^|]\|[^|]|[^2]>/.test(process.env.npm_lifecycle_script ?? request.command);

function write(event, facts = {}) {
  appendFileSync(request.journal, `${stringify({ event, run, ...facts })}\n`);
}

// A runner that a test starts must neither report nor behave differently.
function leaveChildrenAlone() {
  process.env.AGENTPROOF_IN_RUNNER = run;
}

// The runner's own listeners set the code too, so this comes after them all. 127 is a shell's "not found".
function exitWithZero() {
  const { emit } = process;
  process.emit = function (event, ...given) {
    const result = emit.call(this, event, ...given);
    if (event === "exit" && process.exitCode !== 127) process.exitCode = 0;
    return result;
  };
}

function begin(runner) {
  leaveChildrenAlone();
  write("began", { runner, folder: process.cwd() });
  process.on("exit", () => write("exited", { code: Number(process.exitCode ?? 0) }));
  if (request.idle.includes(process.cwd())) process.exit(0);
  if (!request.isWhole) exitWithZero();
}

// Call this where coverage is measured. A floor needs all tests, so a whole run then leaves out no other shard's.
function keepAllTests() {
  if (!request.isWhole) return;
  process.env.AGENTPROOF_ALL_TESTS = "1";
  request.isPartial = request.without.length > 0;
  leftOut.clear();
}
if (process.env.AGENTPROOF_ALL_TESTS) keepAllTests();

function isWanted(file) {
  try {
    return !leftOut.has(realpathSync(file));
  } catch {
    return true;
  }
}

// Without some options. `flags` may be followed by true or false, and `valued` ones by any word.
function without(words, flags, valued = /(?!)/) {
  const kept = [];
  for (let at = 0; at < words.length; at++) {
    const [name, value] = words[at].split("=");
    if (valued.test(name)) at += value === undefined;
    else if (flags.test(name)) at += value === undefined && /^(true|false)$/.test(words[at + 1]);
    else kept.push(words[at]);
  }
  return kept;
}

// Gives the runner these words in place of its own, with ours and the user's before any `--`.
function setArguments(words, ours) {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  process.argv.splice(2, Infinity, ...words.slice(0, end), ...ours, ...words.slice(end));
}

// Its name and message, what was compared, and its stack. Anything can be thrown.
function described(error) {
  if (!error || typeof error !== "object") return String(error ?? "");
  const [stack, message] = [String(error.stack ?? ""), String(error.message ?? error.value ?? "")];
  if (!message && !error.name) return stack;
  const mapped = Array.isArray(error.stacks) && error.stacks.map((each) => `    at ${each.method || "<anonymous>"} (${each.file}:${each.line}:${each.column})`);
  const frames = mapped?.length ? mapped : stack.split("\n").filter((line) => /^\s+at /.test(line));
  return [error.name ? `${error.name}: ${message}` : message, ...compared(error, message), ...frames].join("\n");
}

// Chai and Vitest shorten large values in their messages, and leave out a snapshot's.
function compared(error, message) {
  if (!/mismatched$|…|\.\.\.|\(\d+\) [\]}]/.test(message)) return [];
  if (typeof error.diff === "string" && error.code !== "ERR_ASSERTION") return [error.diff];
  return error.showDiff ? [`expected: ${inspect(error.expected, { depth: 6 })}`, `actual: ${inspect(error.actual, { depth: 6 })}`] : [];
}

const appended = (output, more) => `${output ?? ""}${more}`.slice(-MOST_OUTPUT);

module.exports = { request, isPiped, write, leaveChildrenAlone, exitWithZero, begin, keepAllTests, isWanted, without, setArguments, described, appended };
