"use strict";
const path = require("node:path");
const { request, isPiped, write, begin, keepAllTests, described, appended } = require("./journal.cjs");

const STATUS = { passed: "passed", failed: "failed" };
const titlesOf = (test) => [...test.ancestorTitles, test.title];
const escaped = (text) => text.replace(/[^\w ]/g, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
let theirs;

class Reporter {
  failedTries = new Map();
  reported = { tests: 0, files: 0 };

  onTestStart(test) {
    write("started", { file: test.path });
  }

  onTestCaseStart(test, each) {
    if (!each.mode || each.mode === "only") write("running", { file: test.path, titles: titlesOf(each) });
  }

  onTestCaseResult(test, each) {
    const key = `${test.path}\0${each.fullName}`;
    if (each.status === "failed") this.failedTries.set(key, [...(this.failedTries.get(key) ?? []), each.failureMessages.join("\n")]);
    write("running", { file: test.path });
  }

  onTestResult(test, result) {
    const where = { file: test.path, project: test.context.config.displayName?.name };
    const output = appended("", (result.console ?? []).map((entry) => entry.message).join("\n"));
    for (const each of result.testResults) {
      const earlier = this.failedTries.get(`${test.path}\0${each.fullName}`) ?? [];
      const retries = Array.from({ length: (each.invocations ?? 1) - 1 }, (_, n) => each.retryReasons?.[n] ?? earlier[n] ?? "");
      const failure = each.status === "failed" && { error: each.failureMessages.join("\n"), output };
      this.reported.tests += Boolean(failure);
      write("test", { ...where, titles: titlesOf(each), status: STATUS[each.status] ?? "skipped", retries, ...failure });
    }
    if (result.testExecError) write("failed", { ...where, error: described(result.testExecError).trim() || result.failureMessage, output });
    this.reported.files += Boolean(result.testExecError);
    write("ended", where);
  }

  // Jest works out its exit code from these counts. Without what was reported above, only other reasons are left.
  onRunComplete(_, results) {
    const { snapshot } = results;
    snapshot.failure &&= theirs.updateSnapshot !== "all" && !request.isPartial && Boolean(snapshot.unchecked || snapshot.filesRemoved);
    if (snapshot.failure) console.error("Jest found obsolete snapshots.");
    results.numFailedTests = Math.max(0, results.numFailedTests - this.reported.tests);
    results.numRuntimeErrorTestSuites = Math.max(0, results.numRuntimeErrorTestSuites - this.reported.files);
    if (!results.runExecError) write("finished");
  }
}

function configured(config) {
  if (config.collectCoverage) keepAllTests();
  const reporters = (config.reporters ?? [["default", {}]]).filter((each) => isPiped || !/^(default|summary|github-actions)$/.test([each].flat()[0]));
  const others = request.without.map(({ titles }) => escaped(titles.join(" ")));
  return Object.freeze({
    ...config,
    ...{ bail: 0, watch: false, watchAll: false, watchman: false, updateSnapshot: "none", verbose: false },
    ...{ onlyChanged: false, onlyFailures: false, lastCommit: false, changedSince: undefined },
    ...(request.isPartial && { collectCoverage: false, passWithNoTests: true }),
    ...(!request.isWhole && { forceExit: true }),
    ...(others.length && { testNamePattern: `^(?!(?:${others.join("|")})$)[^]*?(?:${config.testNamePattern ?? ""})` }),
    filter: path.join(__dirname, "jest_filter.cjs"),
    skipFilter: false,
    reporters: [...reporters, [__filename, {}]],
  });
}

// Stands in for the package jest-config. By then Jest itself has made sense of its command line and its files.
function configuring(exported) {
  const change = (read) => ({ ...read, globalConfig: configured((theirs = read.globalConfig)) });
  function readConfigs(argv, ...rest) {
    if (argv.listTests || argv.showConfig || argv.clearCache) return exported.readConfigs(argv, ...rest);
    begin("jest");
    const read = exported.readConfigs(argv, ...rest);
    return read.then ? read.then(change) : change(read);
  }
  return Object.create(exported, { readConfigs: { value: readConfigs } });
}

module.exports = Object.assign(Reporter, { configuring, theirFilter: () => !theirs.skipFilter && theirs.filter });
