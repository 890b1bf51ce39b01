// Patterns on the command line would add to the project's own. A filter sees what those have chosen.
"use strict";
const { theirFilter } = require("./jest.cjs");
const { write, isWanted } = require("./journal.cjs");

const theirs = theirFilter() && require(theirFilter());

module.exports = async (found) => {
  const chosen = theirs ? (await theirs(found)).filtered.map((each) => each.test ?? each) : found;
  const files = chosen.filter(isWanted);
  write("files", { files });
  return { filtered: [...files, ...files.map((test) => ({ test }))] }; // Jest 30 reads the first form, 29 the second
};
module.exports.setup = theirs?.setup;
