"use strict";
const { createRequire } = require("node:module");
const { request, isPiped, write, begin, isWanted, without, setArguments, described, appended } = require("./journal.cjs");

const testsIn = (suite) => [...suite.tests, ...suite.suites.flatMap(testsIn)];
const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.title] : []);
const unwanted = new Set(request.without.map(({ file, titles }) => String([file, titles])));

// Keeps what is printed out of the command's output, which is compared between the sides.
function capture(keep) {
  const restorers = [process.stdout, process.stderr].map((stream) => {
    const { write: print } = stream;
    stream.write = function (chunk, ...rest) {
      keep(chunk);
      return print.call(this, isPiped ? chunk : "", ...rest);
    };
    return () => (stream.write = print);
  });
  return () => restorers.forEach((restore) => restore());
}

// Returns a function that says how many of Mocha's failures were written down.
function watch(runner) {
  // `.only` has not yet taken the others out.
  const waiting = new Set(testsIn(runner.suite));
  const remaining = new Map();
  for (const test of waiting) remaining.set(test.file, (remaining.get(test.file) ?? 0) + 1);
  const [obstacles, retries, told] = [new Map(), new Map(), new Set()];
  const original = (test) => test.retriedTest?.() ?? [...waiting].find((each) => test.currentRetry?.() && each.fn === test.fn && each.title === test.title) ?? test;
  let [running, output, failures, isOver] = [undefined, "", 0, false];
  const release = capture((chunk) => (output = appended(output, chunk)));

  function report(test, status, error) {
    const first = original(test); // a retry is a clone of the test
    if (test.type !== "test" || told.has(first)) return error && write("failed", { file: test.file ?? running, error, output });
    told.add(first);
    const earlier = Array.from({ length: test.currentRetry() }, (_, n) => retries.get(first)?.[n] ?? "");
    write("test", { file: test.file ?? running, titles: titlesOf(test), status, retries: earlier, ...(error && { error, output }) });
    if (waiting.delete(first)) remaining.set(test.file, remaining.get(test.file) - 1); // a hook may have added it
  }

  function start({ file }) {
    if (!file || file === running) return;
    if (running) write(remaining.get(running) === 0 ? "ended" : "left", { file: running });
    write("started", { file: (running = file) });
  }

  function end() {
    isOver = true;
    release();
    for (const test of [...waiting]) {
      if (obstacles.has(test)) report(test, "error", obstacles.get(test));
      else report(test, runner._abort ? "not_run" : "deselected");
    }
    for (const file of remaining.keys()) write("ended", { file });
    write("finished");
  }

  runner.on("suite", start).on("end", end);
  runner.on("suite", () => (runner.fullStackTrace = true)); // or its frames would start at the package's folder
  runner.on("test", (test) => {
    start(test);
    output = "";
    write("running", { file: running, titles: titlesOf(test) });
  });
  runner.on("hook end", () => write("progress"));
  runner.on("retry", (test, error) => retries.set(original(test), [...(retries.get(original(test)) ?? []), described(error)]));
  runner.on("pass", (test) => report(test, "passed"));
  runner.on("pending", (test) => report(test, "skipped"));
  runner.prependListener("fail", (failed, thrown) => {
    const error = described(thrown) || "It failed.";
    const stopped = failed.type === "hook" ? testsIn(failed.parent).filter((test) => waiting.has(test)) : [];
    failures += 1;
    for (const test of stopped) obstacles.set(test, error);
    if (isOver) failures -= 1;
    else if (!stopped.length) report(failed, "failed", error);
  });
  // A last hook may end the process on purpose.
  process.prependListener("exit", () => !isOver && (waiting.size ? (release(), console.error(output)) : end()));
  return () => failures;
}

// Mocha gives up at the first file that throws as it loads. This yields each file, and is told if it threw.
function* oneByOne(mocha) {
  begin("mocha");
  const files = [...new Set(mocha.files)].filter(isWanted);
  const { suite } = mocha;
  suite.bail(false);
  write("files", { files });
  for (const file of files) {
    const [suites, tests] = [suite.suites.length, suite.tests.length];
    write("started", { file });
    mocha.files = [file];
    yield (error) => {
      write("failed", { file, error: described(error) });
      [suite.suites.length, suite.tests.length] = [suites, tests];
      mocha.ui(mocha.options.ui); // after a throw inside `describe`, the next file's tests would be put there
    };
    write(suite.suites.length === suites && suite.tests.length === tests ? "ended" : "left", { file });
  }
  mocha.files = files;
}

function leaveOut(suite) {
  suite.tests = suite.tests.filter((test) => !unwanted.has(String([test.file, titlesOf(test)])));
  suite.bail(false);
  suite.suites.forEach(leaveOut);
}

function start(entry) {
  const own = createRequire(entry);
  const exported = own(entry.replace(/(bin|lib)[\\/](cli[\\/])?[^\\/]+$/, ""));
  const { prototype } = exported.prototype ? exported : exported.default;
  const { loadFiles, loadFilesAsync, run } = prototype;

  // Mocha may start itself again with options for Node, and hands its arguments on.
  if (!process.env.AGENTPROOF_MOCHA) {
    const words = without([...process.argv.slice(2), ...request.arguments], /^(-[wp]|--(watch|parallel))$/);
    setArguments(words, prototype.parallelMode ? ["--no-parallel", "--no-watch"] : []);
    process.env.AGENTPROOF_MOCHA = "1";
  }

  prototype.loadFiles = function (...given) {
    Object.assign(prototype, { loadFiles, loadFilesAsync });
    for (const failed of oneByOne(this)) {
      try {
        loadFiles.apply(this, given);
      } catch (error) {
        failed(error);
      }
    }
    watchRun(this);
  };
  if (loadFilesAsync) {
    prototype.loadFilesAsync = async function (...given) {
      Object.assign(prototype, { loadFiles, loadFilesAsync });
      for (const failed of oneByOne(this)) await loadFilesAsync.apply(this, given).catch(failed);
      watchRun(this);
    };
  }

  let reported = () => 0;
  function watchRun(mocha) {
    const Theirs = mocha._reporter;
    leaveOut(mocha.suite);
    mocha._reporter = function (runner, options) {
      const reporter = new Theirs(runner, options);
      reported = watch(runner);
      return reporter;
    };
  }

  // Mocha's exit code is the number of failures. A Mocha that a test makes finds its methods as they were.
  prototype.run = function (done) {
    prototype.run = run;
    return run.call(this, (failures) => (request.isWhole ? done(Math.max(0, failures - reported())) : process.exit(0)));
  };
  return true;
}

module.exports = { start };
