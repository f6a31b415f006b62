// Reads the results of a test runner, for the plain command and for the resident runner.
"use strict";
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");
const { TREE } = require("./project.cjs");

/**
 * @typedef {object} TestResult
 * @property {string[]} ancestorTitles
 * @property {string} title
 * @property {string} status
 * @property {number | null} [duration]
 * @property {string[]} failureMessages
 * @typedef {{ name: string, status: string, message: string, assertionResults: TestResult[] }} FileResult
 * @typedef {{ file: string, name: string, seconds: number, failure?: string }} Row
 */

const NO_TESTS = /^(Your test suite must contain at least one test|No test suite found in file)/;

/**
 * Jest's matchers throw a plain `Error`, and a test may throw what is no error at all.
 * @param {string} failure
 */
function kindAndMessage(failure) {
  const text = failure.replace(/\n\s+at .*/s, "");
  const [, kind = "Error", message = text] = /^([A-Z][\w$.]*)(?: \[\w+\])?(?::\s|$)(.*)/s.exec(text) ?? [];
  return [/^(expect[.(]|assert[.(])/.test(message) ? "AssertionError" : kind, message];
}

/** @param {string} failure */
function explained(failure) {
  // For what is thrown without being an error, Jest gives the frames that loaded the test.
  const trace = stripVTControlCharacters(failure).replace(/^(Error: thrown: .*?)\n\s+at .*/s, "$1");
  const [kind, message] = kindAndMessage(trace);
  return { kind, message, trace };
}

/** @param {FileResult} result */
function isEmpty({ message }) {
  return NO_TESTS.test(message);
}

/**
 * A failure outside any test gets a row without a name.
 * @param {FileResult} result
 * @returns {Row[]}
 */
function rowsOf({ name, status, message, assertionResults }) {
  const file = path.relative(TREE, name);
  /** @type {Row[]} */
  const rows = assertionResults
    .filter((test) => test.status === "passed" || test.status === "failed")
    .map((test) => ({
      file,
      name: [...test.ancestorTitles, test.title].join(" "),
      seconds: (test.duration ?? 0) / 1000,
      failure: test.status === "failed" ? (test.failureMessages[0] ?? "") : undefined,
    }));
  if (status !== "failed" || NO_TESTS.test(message) || rows.some((row) => row.failure !== undefined)) {
    return rows;
  }
  return [...rows, { file, name: "", seconds: 0, failure: message }];
}

/**
 * A line for each file that could not be loaded.
 * @param {FileResult[]} files
 */
function loadErrors(files) {
  const unloaded = files.filter((file) => file.status === "failed" && !isEmpty(file) && !file.assertionResults.length);
  return unloaded.map(({ name, message }) => {
    const cause = stripVTControlCharacters(message).replace(/\s+/g, " ").slice(0, 500);
    return `\nCannot load the test file ${path.relative(TREE, name)}: ${cause}\n`;
  });
}

/**
 * A text as it is read from an XML report, which can hold neither control characters nor half of a surrogate pair.
 * @param {string} text
 */
function asReported(text) {
  return text.replace(/[^\t\n\r -\ufffd]/g, "?").replace(/\p{Cs}/gu, "\ufffd");
}

/**
 * For each file, the ids of its chosen tests, or null for all of them.
 * @param {string[]} names
 */
function byFile(names) {
  /** @type {Map<string, string[] | null>} */
  const files = new Map();
  for (const name of names) {
    const [file] = name.split("::");
    const methods = files.get(file);
    if (name === file || methods === undefined) {
      files.set(file, name === file ? null : [name]);
    } else {
      methods?.push(name);
    }
  }
  return files;
}

module.exports = { asReported, byFile, explained, isEmpty, loadErrors, rowsOf };
