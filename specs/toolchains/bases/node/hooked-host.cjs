// Serves Mocha and node:test. They do not isolate one run from the next, so each run has a process of its own.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { Hooked } = require("./hooked.cjs");

/**
 * @param {string} runner
 * @param {string} home
 * @param {string[]} options
 * @returns {import("./host.cjs").Tool}
 */
function start(runner, home, options) {
  const results = process.env.PIPELINE_RESULTS ?? "";
  const folder = path.dirname(results);
  // From version 22, Node.js keeps compiled modules there, and knows them by their text.
  const env = { ...process.env, NODE_COMPILE_CACHE: path.join(folder, "../compiled") };
  const hooked = new Hooked(runner, home, options, folder, env);
  return {
    forget: () => true,

    async run({ file, methods, stopsAtFailure, isTraced }) {
      const { status, files, dead } = hooked.run({ chosen: { [file]: methods }, stopsAtFailure, isTraced });
      if (dead.length === 0) {
        fs.writeFileSync(results, JSON.stringify({ testResults: files }));
      }
      return { status, isFresh: true };
    },
  };
}

module.exports = { start };
