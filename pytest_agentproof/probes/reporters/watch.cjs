// Where a Node process of a test command is a test runner, this makes it report to us.
"use strict";
const { realpathSync } = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { request, write, leaveChildrenAlone, exitWithZero, keepAllTests } = require("./journal.cjs");

const RUNNERS = {
  "./mocha.cjs": /^mocha\/(bin\/_?mocha|lib\/cli\/cli)\b/,
  "./vitest.cjs": /^vitest\/(vitest\.mjs|dist\/cli\.m?js)$/,
  "./playwright.cjs": /^(@playwright\/test|playwright)\/cli\.js$/,
};
const JEST = /^(jest|jest-cli)\/bin\/|^(react-scripts|react-app-rewired|@craco\/craco(\/dist)?)\/scripts\/test\.js$/;
const OTHER_RUNNERS = /^(ava|tap|tape|uvu|jasmine|qunit|borp|@hapi\/lab)\//;
const LINTERS = /^(eslint|prettier|standard|xo|tsd|stylelint|oxlint|knip|publint|jshint|tslint|@biomejs\/biome)\//;

function realEntry() {
  try {
    return realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

// Calls `change` on what `require` returns, for a package that may be loaded later or never.
function onRequire(change) {
  const load = Module._load;
  Module._load = function (name, parent, ...rest) {
    const exported = load.call(this, name, parent, ...rest);
    return change(name, parent?.filename ?? "", exported) ?? exported;
  };
}

// A floor says nothing about a part of the tests.
function dropCoverageFloor(entry, program) {
  const own = Module.createRequire(entry);
  if (program.startsWith("nyc/")) own("../index.js").prototype.checkCoverage = async () => {};
  else Object.assign(own("../lib/commands/check-coverage.js"), { checkCoverages() {}, handler() {} });
}

// A run that is only after some tests' outcomes needs what the script builds, and none of its other verdicts.
function passStep(program) {
  const script = process.env.npm_lifecycle_script ?? "";
  const isStep = process.env.AGENTPROOF_STEP !== script; // and not a process that a step started
  process.env.AGENTPROOF_STEP = script;
  const isTheCommand = !script && /^(npm|pnpm|yarn|corepack)\//.test(program);
  if (!isStep || isTheCommand || script.includes("||")) return;
  const given = process.argv.slice(2).join(" ");
  const onlyChecks = LINTERS.test(program) ? !/--(fix|write)/.test(given) : /tsc(\.js)?$/.test(program) && /--noEmit(?! false)\b/.test(given);
  if (onlyChecks) process.exit(0);
  exitWithZero();
}

function watch() {
  const entry = realEntry();
  const program = /.*\/node_modules\/(.*)/.exec(entry.replaceAll(path.sep, "/"))?.[1] ?? "";
  const folder = path.relative(request.top, process.cwd());
  // pnpm hands our "false" to its scripts as "", and the next pnpm would download another version of itself.
  if (process.env.npm_config_manage_package_manager_versions === "") process.env.npm_config_manage_package_manager_versions = "false";
  if (/^(pre)?test$/.test(process.env.npm_lifecycle_event)) write("script", { file: process.env.npm_package_json ?? path.resolve("package.json") });
  if (OTHER_RUNNERS.test(program) && !request.isWhole) process.exit(0);
  // What starts here is a test, or was started by one.
  if (process.env.NODE_TEST_CONTEXT || OTHER_RUNNERS.test(program) || /^\.\.|(^|[\\/_])fixtures($|[\\/_])/.test(folder)) return leaveChildrenAlone();

  // Even where a preload of the project's clears the environment, Node must not start itself again without end.
  if (process.execArgv.some((word) => word.endsWith("node_file.cjs"))) return;
  if (process.execArgv.includes("--test")) return require("./node.cjs").start();
  if (process.argv.length === 2 && request.nodeTests.includes(entry)) return require("./node.cjs").start();
  const runner = Object.keys(RUNNERS).find((name) => RUNNERS[name].test(program));
  if (runner && require(runner).start(entry)) return;

  // Many programs start Jest inside their own process, and all of them have it read its configuration.
  if (JEST.test(program)) process.argv.push(...request.arguments);
  onRequire((name, parent, exported) => name === "jest-config" && /@jest[\\/]core/.test(parent) ? require("./jest.cjs").configuring(exported) : null);
  if (/^(c8|nyc)\/bin\//.test(program)) {
    keepAllTests();
    if (request.isPartial) dropCoverageFloor(entry, program);
  }
  if (!request.isWhole) passStep(program);
}

watch();
