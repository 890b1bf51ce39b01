"use strict";
const path = require("node:path");
const { request, isPiped, begin, without, setArguments } = require("./journal.cjs");

// The rest is set by the reporter, once Vitest has read its configuration.
function start() {
  let words = [...process.argv.slice(2), ...request.arguments];
  if (/^(bench|list|init|--version|--help)$/.test(words[0])) return false;
  begin("vitest");
  if (/^(watch|dev)$/.test(words[0])) words[0] = "run";
  const keepsReporters = isPiped || words.some((word) => word.startsWith("--outputFile"));
  words = without(words, /^(-w|--(watch|run|ui))$/, keepsReporters ? undefined : /^--reporter$/);
  if (!request.isWhole || request.without.length) words = [...without(words, /^--(no-)?coverage(\.enabled)?$/), "--coverage.enabled=false"];
  setArguments(words, [`--reporter=${path.join(__dirname, "vitest.mjs")}`, "--run"]);
  return true;
}

module.exports = { start };
