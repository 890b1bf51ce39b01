// Preloaded into a side's Node processes: they resolve to that side's code, and say what they loaded.
"use strict";
const children = require("node:child_process");
const crypto = require("node:crypto");
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { types } = require("node:util");
const { isMainThread, parentPort } = require("node:worker_threads");

const side = JSON.parse(fs.readFileSync(path.join(__dirname, "side.json"), "utf8"));
const log = process.env.AGENTPROOF_LOADED;
const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => /^AGENTPROOF_(LOADED|PROBES|PROCESS|HOSTS|CLOCK|TIME_MACHINE|LINES|COVERAGE|WRITES)$/.test(name)));
const reported = new Set();
const filesRead = new Map();
const { readFileSync } = fs;

const below = (file, folder) => (file + path.sep).startsWith(folder + path.sep);
const isProjects = (file, top) => below(file, top) && !/[\\/](node_modules|site-packages)[\\/]/.test(file.slice(top.length));

// Where this side has a file of the user's checkout, or of another side.
function counterpart(file) {
  if (below(file, side.top) || below(file, __dirname)) return null;
  const other = side.others.find((top) => below(file, top));
  return other && isProjects(file, other) ? side.top + file.slice(other.length) : null;
}

function write(kind, digest, file) {
  try {
    if (log) fs.appendFileSync(log, `${kind}\t${digest}\t${file}\0`, { flag: fs.constants.O_WRONLY | fs.constants.O_APPEND });
  } catch {
    // Its run is over.
  }
}

// A module from elsewhere whose path ends as one of this side's does. It may be of a clone or a deployment.
function hasATwin(file) {
  const parts = file.split(path.sep).slice(1);
  if (parts.includes("node_modules") || below(file, side.top) || below(file, __dirname)) return false;
  return parts.some((_, n) => fs.existsSync(path.join(side.top, ...parts.slice(n))));
}

// An app that serves several contracts tells each one of the files that it read for it.
function wasRead(file, digest) {
  const served = fs.statSync(`${log}.served`, { throwIfNoEntry: false })?.size ?? 0;
  if (filesRead.get(file)?.served !== served) write("file", digest, file);
  filesRead.set(file, { served, digest });
}

function saw(kind, file) {
  if (kind === "file" && filesRead.has(file)) return wasRead(file, filesRead.get(file).digest);
  if (reported.has(`module ${file}`) || reported.has(`${kind} ${file}`)) return;
  reported.add(`${kind} ${file}`);
  if (!isProjects(file, side.top) && !counterpart(file)) {
    if (kind !== "module" || !hasATwin(file)) return;
    kind = "twin";
  }
  try {
    const about = fs.statSync(file);
    if (about.isFile() && (kind !== "file" || about.size < 2 ** 24)) {
      const digest = crypto.createHash("sha256").update(readFileSync(file)).digest("hex");
      if (kind === "file") wasRead(file, digest);
      else write(kind, digest, file);
    }
  } catch {
    // Whoever asked for it will be told why it cannot be read.
  }
}

// Dev servers and bundlers read the project's sources; they do not import them.
function watchReads(owner, name) {
  const read = owner[name];
  owner[name] = function (file, ...rest) {
    if (typeof file === "string") saw("file", path.resolve(file));
    else if (file instanceof URL && file.protocol === "file:") saw("file", fileURLToPath(file));
    return read.call(this, file, ...rest);
  };
}

// A child that is given an environment of its own must still run this side's code.
function carrying(env) {
  if ((env.AGENTPROOF_LOADED ?? log) !== log) return env; // a proof inside a side brings its own probes
  const whole = { ...inherited };
  for (const name in env) if (env[name] !== undefined) whole[name] = String(env[name]);
  for (const [name, ours, separator] of [["NODE_OPTIONS", side.preload, " "], ["PYTHONPATH", __dirname, path.delimiter]]) {
    if (!whole[name]?.includes(ours)) whole[name] = whole[name] ? ours + separator + whole[name] : ours;
  }
  return whole;
}

function watchChildren() {
  const { spawn } = children.ChildProcess.prototype;
  children.ChildProcess.prototype.spawn = function (options) {
    const env = Object.fromEntries((options.envPairs ?? []).map((pair) => /^([^]+?)=([^]*)$/.exec(pair)?.slice(1) ?? [pair]));
    options.envPairs = Object.entries(carrying(env)).map((entry) => entry.join("="));
    return spawn.call(this, options);
  };
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    const start = children[name];
    children[name] = (...given) => start(...given.map((each) => (each?.env ? { ...each, env: carrying(each.env) } : each)));
  }
}

function ontoSide(file, code) {
  const mapped = counterpart(file);
  if (mapped && !fs.existsSync(mapped)) {
    write("absent", "", mapped);
    throw Object.assign(new Error(`Cannot find module '${mapped}'`), { code });
  }
  saw("module", mapped ?? file);
  return mapped ?? file;
}

function resolved(found) {
  if (!found.url.startsWith("file:")) return found;
  const [original, file] = [new URL(found.url), fileURLToPath(found.url)];
  const mapped = ontoSide(file, "ERR_MODULE_NOT_FOUND");
  return mapped === file ? found : { ...found, url: pathToFileURL(mapped).href + original.search + original.hash };
}

// Until 24.11.1 and 25.1, `registerHooks` makes anybody else's `register` or `--loader` throw (nodejs/node#59666).
function hooksCoexist() {
  const [major, minor, patch] = process.versions.node.split(".").map(Number);
  return major > 25 || (major === 25 && minor >= 1) || (major === 24 && (minor > 11 || (minor === 11 && patch >= 1)));
}

// The error of a failed import comes back from the hooks' thread as a plain copy. pnpm 11 gives up on such an error.
function keepImportErrorsNative() {
  const { isNativeError } = types;
  types.isNativeError = (value) => isNativeError(value) || (value instanceof Error && /^ERR_/.test(value.code));
}

if (!globalThis[Symbol.for("agentproof")]) {
  globalThis[Symbol.for("agentproof")] = true;
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = function (...given) {
    const file = resolveFilename.apply(this, given);
    return path.isAbsolute(file) ? ontoSide(file, "MODULE_NOT_FOUND") : file;
  };
  if (Module.registerHooks && hooksCoexist()) {
    Module.registerHooks({ resolve: (specifier, context, next) => resolved(next(specifier, context)) });
  } else if (Module.register && (isMainThread || parentPort)) {
    // The thread that runs the hooks loads this file too, and has no parent port.
    Module.register(pathToFileURL(path.join(__dirname, "node_hooks.mjs")));
    keepImportErrorsNative();
  }
  for (const name of ["readFile", "readFileSync", "createReadStream"]) watchReads(fs, name);
  watchReads(fs.promises, "readFile");
  watchChildren();
  if (process.env.AGENTPROOF_CRASHES && isMainThread) require("./node_crashes.cjs");
  if (process.env.AGENTPROOF_HOSTS) require("./node_hosts.cjs");
  if (process.env.AGENTPROOF_CLOCK) require("./node_clock.cjs");
  if (process.env.AGENTPROOF_COVERAGE) require("./node_coverage.cjs");
  if (process.env.AGENTPROOF_WRITES) require("./node_writes.cjs")(write);
  Module.syncBuiltinESMExports();
  if (process.env.AGENTPROOF_REPORTERS) require(process.env.AGENTPROOF_REPORTERS);
}

module.exports = { resolved };

// Under a name that is no file, this stays out of the coverage that a project measures.
//# sourceURL=agentproof:node.cjs
