"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { request, write, begin, without, setArguments, described, appended } = require("./journal.cjs");

function ancestorsOf(test) {
  return test.parent ? [...ancestorsOf(test.parent), test.parent] : [];
}

// A test may be defined in a helper. Above it are the root, its project and its file.
const fileOf = (test) => ancestorsOf(test)[2].location.file;
const errorsOf = (result) => (result?.errors ?? []).map(described).join("\n");

class Reporter {
  tests = [];
  said = "";
  hasOwnErrors = false;

  onBegin(config, suite) {
    [this.config, this.tests] = [config, suite.allTests()];
    write("files", { files: [...new Set(this.tests.map((test) => ancestorsOf(test)[2]))].map((file) => file.location.file) });
  }

  onStdErr(chunk, test) {
    if (!test) this.said = appended(this.said, chunk);
  }

  onStepEnd() {
    write("progress");
  }

  onTestBegin(test) {
    write("started", { file: fileOf(test) });
    write("entered", { file: fileOf(test), title: test.title });
  }

  onTestEnd(test) {
    write("left", { file: fileOf(test) });
  }

  onError(error) {
    // Playwright says only that the server did not start. The reason is in what the server printed.
    const lines = error.message?.includes("config.webServer") ? this.said.split("\n") : [];
    const reason = lines.find((line) => /error|not found/i.test(line)) ?? lines.findLast((line) => /\]\s*\w/.test(line));
    const text = reason ? `${error.message} ${reason}` : described(error);
    this.hasOwnErrors = true;
    console.error(text);
    if (!this.tests.length) write("unloadable", { file: error.location?.file, error: text });
  }

  onEnd({ status }) {
    for (const test of this.tests) {
      const [, project, , ...titles] = test.titlePath();
      // In a serial group, the retry of one test repeats its neighbours, or skips them.
      const tries = test.results.filter((each) => each.status !== "skipped");
      const decisive = tries.findLast((each) => each.status === test.expectedStatus) ?? tries.at(-1);
      const retries = tries.filter((each) => each !== decisive && each.status !== test.expectedStatus).map(errorsOf);
      const error = errorsOf(decisive);
      const output = error && appended("", [...decisive.stdout, ...decisive.stderr].join(""));
      write("test", { file: fileOf(test), project, titles, status: statusOf(test, decisive, error), error, output, retries });
    }
    write("finished");
    const isFlakyAndMayNotBe = this.config?.failOnFlakyTests && this.tests.some((test) => test.outcome() === "flaky");
    if (isFlakyAndMayNotBe) console.error("A test was flaky, and failOnFlakyTests is set.");
    const isExplained = status === "failed" && !this.hasOwnErrors && this.tests.some((test) => test.outcome() === "unexpected");
    return isExplained && !isFlakyAndMayNotBe ? { status: "passed" } : undefined;
  }

  printsToStdio() {
    return true;
  }
}

function statusOf(test, result, error) {
  if (test.expectedStatus === "skipped" && test.outcome() !== "unexpected") return "skipped";
  if (!result || result.status === "interrupted") return "not_run";
  if (result.status === test.expectedStatus) return result.status === "passed" ? "passed" : "xfailed";
  return error.includes("browserType.launch") ? "error" : "failed";
}

// A project's own reporter may fail the run. Playwright's only print, or open a browser.
function customReporters(setting = []) {
  const all = typeof setting === "string" ? [[setting]] : setting;
  return all.filter(([name]) => !/^(list|line|dot|json|junit|html|blob|github|null)$/.test(name));
}

function configured(theirs) {
  // A server that is running already has the checkout's code, on both sides.
  const own = (server) => ({ ...server, reuseExistingServer: false });
  const servers = theirs.webServer;
  // Filters on the command line would add to the project's own. Projects that prepare for others stay whole.
  const preparing = (theirs.projects ?? []).flatMap((project) => [project.dependencies ?? [], project.teardown ?? []].flat());
  const leftOut = request.leftOut.map((file) => new RegExp(`^${file.replace(/\W/g, "\\$&")}$`));
  const narrowed = (project) => ({ ...project, testIgnore: [project.testIgnore ?? theirs.testIgnore ?? [], preparing.includes(project.name) ? [] : leftOut].flat() });
  return {
    ...(theirs.projects ? { ...theirs, projects: theirs.projects.map(narrowed) } : narrowed(theirs)),
    webServer: Array.isArray(servers) ? servers.map(own) : servers && own(servers),
    reporter: [...(request.isPartial ? [] : customReporters(theirs.reporter)), [__filename]],
    maxFailures: 0,
    updateSnapshots: "none",
  };
}

// It lies beside the project's, since paths in a configuration start at its folder.
function writeConfiguration(words) {
  const place = path.resolve(/\0(?:-c|--config)[\0=]([^\0]+)/.exec(words.join("\0"))?.[1] ?? ".");
  const isFolder = fs.statSync(place).isDirectory();
  const name = isFolder ? fs.readdirSync(place).findLast((each) => /^playwright\.config\.[cm]?[jt]s$/.test(each)) : path.basename(place);
  const file = path.join(isFolder ? place : path.dirname(place), `.agentproof-${process.pid}.config.${/\.m[jt]s$/.test(name) ? "mts" : "ts"}`);
  const theirs = name ? `import theirs from ${JSON.stringify(`./${name}`)};` : "const theirs = {};";
  fs.writeFileSync(file, `${theirs}\nimport ours from ${JSON.stringify(__filename)};\nexport default ours.configured(theirs);\n`);
  process.on("exit", () => fs.rmSync(file, { force: true }));
  return file;
}

function start() {
  const words = [...process.argv.slice(2), ...request.arguments];
  if (words[0] !== "test" || words.includes("--list")) return false;
  begin("playwright");
  const plain = words.filter((word, at) => !(/^(-u|--update-snapshots)$/.test(words[at - 1]) && /^(all|changed|missing|none)$/.test(word)));
  const kept = without(plain, /^(-[xu]|--(ui|headed|debug|update-snapshots|last-failed))$/, /^(-c|--(config|reporter|max-failures))$/);
  setArguments(kept, [`--config=${writeConfiguration(words)}`, ...(request.isPartial ? ["--pass-with-no-tests"] : [])]);
  return true;
}

module.exports = Object.assign(Reporter, { start, configured });
