"use strict";
const { spawnSync } = require("node:child_process");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { request, isPiped, write, begin, exitWithZero, keepAllTests, without, described, appended } = require("./journal.cjs");

const pathOf = (file) => (file?.startsWith("file:") ? fileURLToPath(file) : file && path.resolve(file));
const isOn = (mark) => mark !== undefined && mark !== false;

function valuesOf(option, words) {
  return words.flatMap((word, at) => (word === option ? [words[at + 1]] : word.startsWith(`${option}=`) ? [word.slice(option.length + 1)] : []));
}

// Node has read its options before any preload runs, so it has to be started again.
function start() {
  const given = [...process.execArgv, ...request.arguments];
  const inherited = (process.env.NODE_OPTIONS ?? "").split(" ");
  const [names, places] = ["--test-reporter", "--test-reporter-destination"].map((option) => valuesOf(option, [...inherited, ...given]));
  const reporters = (names.length ? names : ["tap"]).map((name, at) => [name, places[at] ?? "stdout"]);
  const kept = reporters.filter(([, place]) => isPiped || !/^std(out|err)$/.test(place));
  const hiding = /^--(test|watch|test-update-snapshots)$/;
  const options = without(given, hiding, /^--test-(reporter(-destination)?|rerun-failures)$/);
  if (options.includes("--experimental-test-coverage")) keepAllTests();
  begin("node");
  const { status, signal } = spawnSync(
    process.execPath,
    [
      "--test",
      ...[...kept, [pathToFileURL(__filename), `${request.journal}.unused`]].flatMap(([name, place]) => [`--test-reporter=${name}`, `--test-reporter-destination=${place}`]),
      `--require=${path.join(__dirname, "node_file.cjs")}`,
      ...(request.isPartial ? without(options, /^--experimental-test-coverage$/) : options),
      ...process.argv.slice(1),
    ],
    { stdio: "inherit", env: { ...process.env, NODE_OPTIONS: without(inherited, hiding, /^--test-reporter/).join(" ") } },
  );
  if (signal) console.error(`node was ended by ${signal}.`);
  process.exit(status ?? 1);
}

// Files are reported one after the other, and each test after all that it holds.
async function* report(events) {
  const [open, printed, complaints] = [[], new Map(), []];
  let [cancelled, current, isRed] = [[], undefined, false];
  for await (const { type, data } of events) {
    const error = data?.details?.error;
    isRed ||= type === "test:fail";
    const isFile = data?.nesting === 0 && Boolean(data.name) && pathOf(data.name) === (pathOf(data.file) ?? pathOf(data.name));
    if (type === "test:stdout" || type === "test:stderr") {
      const streams = printed.get(pathOf(data.file)) ?? {};
      printed.set(pathOf(data.file), { ...streams, all: appended(streams.all, data.message), [type]: appended(streams[type], data.message) });
    } else if (type === "test:diagnostic" && !data.nesting && /^(Error|Warning): /.test(data.message)) {
      // Once a file has a red test, this is all that Node says of an error that came after its test had ended.
      const file = data.message.includes("asynchronous activity") && (pathOf(data.file) ?? current);
      if (file) write("failed", { file, error: data.message.replace(/ at \S+:\d+:\d+/, "") });
      else if (!data.file || data.message.includes("coverage")) complaints.push(data.message);
    } else if (isFile) {
      reportFile(type, pathOf(data.name), error, printed.get(pathOf(data.name)));
    } else if (type === "test:dequeue" && data.file) {
      write("entered", { file: pathOf(data.file), title: data.name });
    } else if (type === "test:start") {
      open.splice(data.nesting, Infinity, data);
    } else if (type === "test:pass" || type === "test:fail") {
      const file = (current = pathOf((data.nesting ? open[0] : data).file));
      const titles = [...open.slice(0, data.nesting).map((each) => each.name), data.name];
      const failure = error && { error: described(error.cause ?? error) || "It failed.", output: printed.get(file)?.all };
      if (error?.failureType === "cancelledByParent" && data.nesting) {
        if (data.details.type !== "suite") cancelled.push({ file, titles });
        continue;
      }
      for (const test of cancelled) write("test", { ...test, status: "error", ...failure });
      if (data.details?.type !== "suite") write("test", { file, titles, status: statusOf(data, error), ...failure });
      else if (error && error.failureType !== "subtestsFailed" && !cancelled.length) write("failed", { file, ...failure });
      cancelled = [];
    }
  }
  write("finished");
  if (complaints.length) console.error(complaints.join("\n"));
  else if (isRed) exitWithZero();
}

function reportFile(type, file, error, printed) {
  if (type === "test:enqueue") write("files", { files: [file] });
  if (type === "test:dequeue") write("started", { file });
  if (type === "test:complete") write("left", { file });
  // A red test makes its file exit with 1.
  if (type === "test:complete" && error?.failureType === "subtestsFailed" && (error.signal || error.exitCode > 1)) {
    write("failed", { file, error: `Its process ended with ${error.signal ?? `exit code ${error.exitCode}`}.` });
  }
  if (type === "test:pass" || type === "test:fail") {
    write("whole", { file, error: error && (printed?.["test:stderr"] || described(error.cause ?? error)), output: printed?.all });
  }
}

function statusOf(data, error) {
  if (isOn(data.todo)) return error ? "xfailed" : "skipped";
  if (error) return error.failureType === "hookFailed" ? "error" : "failed";
  return isOn(data.skip) ? "skipped" : data.expectFailure ? "xfailed" : "passed";
}

module.exports = Object.assign(report, { start });
