import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";

const { request, write, keepAllTests, isWanted, described, appended } = createRequire(import.meta.url)("./journal.cjs");
const SETUP = fileURLToPath(new URL("vitest_setup.mjs", import.meta.url));
const fileOf = (specification) => specification.moduleId ?? specification[1];
const errorsOf = (task) => (task.result?.errors ?? []).map(described);

const BUILT_IN = /^(default|basic|verbose|dot|tree|agent|minimal|json|junit|html|blob|tap|tap-flat|hanging-process|github-actions)$/;

// `--reporter` has replaced those of the configuration, and a project's own reporter may fail the run.
async function restoreCustomReporters(vitest) {
  for (const entry of [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat()) {
    const [given, options] = [entry].flat();
    if (BUILT_IN.test(given)) continue;
    const load = () => (vitest.runner ? vitest.runner.executeId?.(given) ?? vitest.runner.import(given) : import(given));
    const reporter = typeof given === "string" ? new (await load()).default(options) : given;
    vitest.reporters.push(reporter);
    await reporter.onInit?.(vitest);
  }
}

export default class Reporter {
  reported = new Set();
  printed = new Map();
  isRed = false;

  onInit(vitest) {
    const config = (this.config = vitest.config);
    // For vitest_setup.mjs, which lies outside the project and must use the very Vitest that is running.
    process.env.AGENTPROOF_VITEST = pathToFileURL(realpathSync(process.argv[1])).href.replace(/(dist\/)?[^/]+$/, "dist/index.js");
    if (config.coverage?.enabled) keepAllTests();
    this.allowsObsolete = config.snapshotOptions.updateSnapshot !== "none";
    for (const each of [config, ...vitest.projects.map((project) => project.config)]) {
      Object.assign(each, { bail: 0, changed: false });
      each.snapshotOptions.updateSnapshot = "none";
      if (request.namesTests && !each.browser?.enabled) each.setupFiles = [...new Set([SETUP, ...each.setupFiles])];
    }
    // Or one old failure would keep the coverage floor from being checked.
    for (const options of [config.coverage, vitest.coverageProvider?.options]) if (options) options.reportOnFailure = true;
    // Filters on the command line would add to the project's own. A sequencer sees what those have chosen.
    config.sequence.sequencer = class extends config.sequence.sequencer {
      sort(specifications) {
        // Borrowed packages are outside the copy, and Vite would refuse to transform them for jsdom.
        for (const project of vitest.projects) (project.vite ?? project.server).config.server.fs.strict = false;
        const wanted = specifications.filter((each) => isWanted(fileOf(each)));
        if (!wanted.length && specifications.length) config.passWithNoTests = true;
        write("files", { files: wanted.map(fileOf) });
        return super.sort(wanted);
      }
    };
    return request.isPartial ? undefined : restoreCustomReporters(vitest);
  }

  onTestModuleQueued(module) {
    write("started", { file: module.moduleId });
  }

  onTaskUpdate() {
    write("progress");
  }

  onUserConsoleLog({ taskId, content }) {
    this.printed.set(taskId, appended(this.printed.get(taskId), content));
  }

  onTestModuleEnd(module) {
    this.report(module.task);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  // Before Vitest 3, this is the only one that is called. Coverage is checked later, and sets the exit code again.
  onFinished(files = [], errors = []) {
    if (this.isOver) return;
    this.isOver = true;
    for (const file of files) this.report(file);
    const unhandled = this.config.dangerouslyIgnoreUnhandledErrors ? [] : errors;
    for (const error of unhandled) {
      if (error.VITEST_TEST_PATH) write("failed", { file: error.VITEST_TEST_PATH, error: described(error) });
      else console.error(described(error));
    }
    if ((this.isRed || unhandled.length) && unhandled.every((error) => error.VITEST_TEST_PATH)) process.exitCode = 0;
    write("finished");
  }

  report(file) {
    const state = file.result?.state ?? file.mode;
    if (!["pass", "fail", "skip", "todo"].includes(state) || this.reported.has(file.id)) return;
    this.reported.add(file.id);
    this.isRed ||= state === "fail";
    this.reportSuite(file, [], "", { file: file.filepath, project: file.projectName });
    write("ended", { file: file.filepath });
  }

  reportSuite(suite, above, obstacle, where) {
    const error = errorsOf(suite).filter((each) => !(this.allowsObsolete && each.startsWith("Error: Obsolete snapshots"))).join("\n");
    // What a failed `beforeAll` keeps from running is marked as skipped.
    for (const task of suite.tasks) {
      const titles = [...above, task.name];
      const outcome = !task.tasks && outcomeOf(task, error || obstacle);
      if (outcome) write("test", { ...where, titles, ...outcome, output: outcome.error && this.printed.get(task.id) });
      else this.reportSuite(task, titles, error || obstacle, where);
    }
    if (error && !hasUnrun(suite)) write("failed", { ...where, error, output: this.printed.get(suite.id) });
  }
}

const hasUnrun = (task) => (task.tasks ? task.tasks.some(hasUnrun) : !["pass", "fail"].includes(task.result?.state));

// The errors of all tries are in one list.
function outcomeOf(task, obstacle) {
  const [state, errors] = [task.result?.state ?? task.mode, errorsOf(task)];
  const retries = Array.from({ length: task.result?.retryCount ?? 0 }, (_, n) => errors[n] ?? "");
  if (state === "pass") return task.fails ? { status: "xfailed" } : { status: "passed", retries };
  if (state === "fail") return { status: "failed", error: (errors.length > retries.length ? errors.slice(retries.length) : errors).join("\n"), retries };
  if (obstacle) return { status: "error", error: obstacle };
  return { status: ["skip", "todo"].includes(state) ? "skipped" : "not_run" };
}
