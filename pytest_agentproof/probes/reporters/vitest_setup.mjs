// Runs in Vitest's workers, and names the test under way. A reporter gets no word from a worker that is blocked.
import { createRequire } from "node:module";

const { afterEach, beforeEach } = await import(process.env.AGENTPROOF_VITEST);
const { request, write } = createRequire(import.meta.url)("./journal.cjs");
const titlesOf = (task) => (!task || task.filepath ? [] : [...titlesOf(task.suite), task.name]);

beforeEach(({ task, skip }) => {
  const [file, titles] = [task.file.filepath, titlesOf(task)];
  if (request.without.some((each) => each.file === file && each.titles.join("\0") === titles.join("\0"))) skip();
  write("running", { file, titles });
});

afterEach(({ task }) => write("running", { file: task.file.filepath }));
