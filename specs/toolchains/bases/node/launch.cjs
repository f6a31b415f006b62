// The options and variables with which Jest or Vitest is started.
"use strict";
const path = require("node:path");

/** @type {Record<string, (results: string) => string[]>} */
const OPTIONS = {
  // Jest's own JSON report breaks on a circular value in a failed assertion.
  jest: () => [
    "--runInBand",
    "--no-watchman",
    "--forceExit",
    "--reporters=default",
    `--reporters=${path.join(__dirname, "jest-reporter.cjs")}`,
    "--coverage=false",
  ],
  vitest: (results) => [
    "--reporter=default",
    "--reporter=json",
    `--outputFile.json=${results}`,
    "--coverage.enabled=false",
  ],
};

/**
 * @param {string} runner
 * @param {string[]} given
 * @param {string} results The file that gets the results.
 */
function argumentsFor(runner, given, results) {
  // The runners refuse an option that is given twice.
  const key = (/** @type {string} */ option) => option.split("=")[0].replace(/^(-w|--maxWorkers)$/, "--runInBand");
  const added = [...OPTIONS[runner](results), "--passWithNoTests", "--bail=0"];
  return [...given, ...added.filter((it) => it.startsWith("--reporter") || !given.map(key).includes(key(it)))];
}

/** @param {string} results */
function variablesFor(results) {
  return {
    ...process.env,
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --require ${JSON.stringify(path.join(__dirname, "preload.cjs"))}`,
    PIPELINE_RESULTS: results,
  };
}

module.exports = { argumentsFor, variablesFor };
