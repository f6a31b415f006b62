// Writes Jest's results to the file PIPELINE_RESULTS, in the form of Vitest's JSON report.
"use strict";
const fs = require("node:fs");

/**
 * @typedef {object} JestFile
 * @property {string} testFilePath
 * @property {{ message?: string, stack?: string }} [testExecError]
 * @property {string | null} [failureMessage]
 * @property {Record<string, unknown>[]} testResults
 */

const destination = process.env.PIPELINE_RESULTS ?? "";

module.exports = class {
  /**
   * @param {unknown} _contexts
   * @param {{ testResults: JestFile[] }} all
   */
  onRunComplete(_contexts, all) {
    const testResults = all.testResults.map((file) => ({
      name: file.testFilePath,
      status: file.testExecError ? "failed" : "passed",
      message: file.testExecError?.message || file.failureMessage || "",
      assertionResults: file.testResults.map(({ ancestorTitles, title, status, duration, failureMessages }) => ({
        ancestorTitles,
        title,
        status,
        duration,
        failureMessages,
      })),
    }));
    fs.writeFileSync(destination, JSON.stringify({ testResults }));
  }
};
