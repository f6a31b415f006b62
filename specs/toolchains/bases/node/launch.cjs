// The options and variables with which a test runner is started.
"use strict";
const path = require("node:path");
const { DEPS, inTree, layout } = require("./project.cjs");

const checksTypes = process.env.PIPELINE_TYPECHECK === "true";
const UNTYPED = path.join(DEPS, "own/node_modules/vitest-untyped.mjs");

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
    ...(checksTypes ? [] : [`--reporter=${UNTYPED}`]),
    `--outputFile.json=${results}`,
    "--coverage.enabled=false",
  ],
};

/**
 * Whether it gets a hook of ours instead of options.
 * @param {string} runner
 */
function isHooked(runner) {
  return !(runner in OPTIONS);
}

/**
 * @param {string} runner
 * @param {string[]} given
 * @param {string} results The file that gets the results.
 */
function argumentsFor(runner, given, results) {
  if (isHooked(runner)) {
    return given;
  }
  // The runners refuse an option that is given twice.
  const key = (/** @type {string} */ option) => option.split("=")[0].replace(/^(-w|--maxWorkers)$/, "--runInBand");
  const added = [...OPTIONS[runner](results), "--passWithNoTests", "--bail=0"];
  return [...given, ...added.filter((it) => it.startsWith("--reporter") || !given.map(key).includes(key(it)))];
}

/** @param {string} results */
function variablesFor(results) {
  // A download that requires a package of the workspace is not below the link to it.
  const hasSiblings = Object.keys(layout().siblings).length > 0;
  return {
    ...process.env,
    ...(hasSiblings ? { NODE_PATH: inTree("node_modules") } : {}),
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --require ${JSON.stringify(path.join(__dirname, "preload.cjs"))}`,
    PIPELINE_RESULTS: results,
  };
}

module.exports = { argumentsFor, checksTypes, isHooked, variablesFor };
