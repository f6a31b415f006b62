// What the hooks in Mocha and node:test share: the plan that they follow, and the results that they write.
"use strict";
const { readFileSync, writeFileSync } = require("node:fs");
const { inspect, types } = require("node:util");
const { asReported } = require("./results.cjs");

/**
 * @typedef {object} Orders What one process is to do. Its paths are from the root of the tree.
 * @property {Record<string, string[] | null> | null} chosen By file, the ids of its tests or null for all. Null for the suite.
 * @property {boolean} stopsAtFailure
 * @property {boolean} isTraced
 * @property {string} results The file for its results.
 */

/** A process that a test starts must not take the orders for its own. */
function takeOrders() {
  const file = process.env.PIPELINE_ORDERS;
  Reflect.deleteProperty(process.env, "PIPELINE_ORDERS");
  return file ? /** @type {Orders} */ (JSON.parse(readFileSync(file, "utf8"))) : undefined;
}

/**
 * @param {string} file
 * @param {string[]} titles
 */
function idOf(file, titles) {
  return asReported(`${file}::${titles.join(" ")}`);
}

/**
 * An error's stack may lack its name or its latest message.
 * @param {unknown} error
 * @param {boolean} isInHook
 */
function described(error, isInHook = false) {
  const last = isInHook ? "\n    at a hook" : "";
  if (!(types.isNativeError(error) || error instanceof Error)) {
    return `Error: thrown ${inspect(error)}${last}`;
  }
  const frames = String(error.stack).match(/\n\s+at .*/g) ?? [];
  return `${error.name}: ${error.message}${frames.join("")}${last}`;
}

/**
 * @param {string[]} titles
 * @param {number} duration
 * @param {string} [failure]
 * @returns {import("./results.cjs").TestResult}
 */
function testResult(titles, duration, failure) {
  return {
    ancestorTitles: titles.slice(0, -1),
    title: titles[titles.length - 1],
    status: failure === undefined ? "passed" : "failed",
    duration,
    failureMessages: failure === undefined ? [] : [failure],
  };
}

/**
 * @param {Orders} orders
 * @param {import("./results.cjs").FileResult[]} testResults
 */
function save({ results }, testResults) {
  writeFileSync(results, JSON.stringify({ testResults }));
}

module.exports = { described, idOf, save, takeOrders, testResult };
