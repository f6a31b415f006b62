// Usage: node run.cjs COMMAND ARGUMENT...
// Runs Jest or Vitest, whichever COMMAND stands for, and writes its results as JUnit XML.
// PIPELINE_RUN is `all` for the whole suite, `some` for chosen tests, and unset for a case's own command.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");
const { hide } = require("./hiding.cjs");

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

const REPORT = ".pipeline-report.xml";
const NO_TESTS = /^(Your test suite must contain at least one test|No test suite found in file)/;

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

/** @param {string} text */
function escaped(text) {
  return text.replace(/[<>&"\t\n\r]/g, (it) => `&#${it.charCodeAt(0)};`);
}

/**
 * Jest's matchers throw a plain `Error`, and a test may throw what is no error at all.
 * @param {string} failure
 */
function kindAndMessage(failure) {
  const text = failure.replace(/\n\s+at .*/s, "");
  const [, kind = "Error", message = text] = /^([A-Z][\w$.]*)(?: \[\w+\])?(?::\s|$)(.*)/s.exec(text) ?? [];
  return [/^(expect[.(]|assert[.(])/.test(message) ? "AssertionError" : kind, message];
}

/** @param {Row} row */
function asXml({ file, name, seconds, failure }) {
  let inner = "";
  if (failure !== undefined) {
    // For what is thrown without being an error, Jest gives the frames that loaded the test.
    const trace = stripVTControlCharacters(failure).replace(/^(Error: thrown: .*?)\n\s+at .*/s, "$1");
    const [kind, message] = kindAndMessage(trace);
    inner = `<failure type="${escaped(kind)}" message="${escaped(message)}">${escaped(trace)}</failure>`;
  }
  return `<testcase classname="${escaped(file)}" name="${escaped(name)}" time="${seconds}">${inner}</testcase>\n`;
}

/**
 * A failure outside any test gets a row without a name.
 * @param {FileResult} result
 * @returns {Row[]}
 */
function rowsOf({ name, status, message, assertionResults }) {
  const file = path.relative(".", name);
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
  if (assertionResults.length === 0 && process.env.PIPELINE_RUN !== "all") {
    console.error(
      `\nCannot load the test file ${file}: ${stripVTControlCharacters(message).replace(/\s+/g, " ").slice(0, 500)}`,
    );
  }
  return [...rows, { file, name: "", seconds: 0, failure: message }];
}

/**
 * @param {string} command
 * @param {string[]} given
 * @param {string} folder
 * @returns {number} The exit code.
 */
function run(command, given, folder) {
  const runner = path.basename(command);
  const results = path.join(folder, "results.json");
  const env = {
    ...process.env,
    ...hide(folder, given),
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --require ${JSON.stringify(path.join(__dirname, "preload.cjs"))}`,
    PIPELINE_RESULTS: results,
  };
  const program = path.join(fs.realpathSync(command), "../../../../node_modules/.bin", runner);
  // The runners refuse an option that is given twice.
  const key = (/** @type {string} */ option) => option.split("=")[0].replace(/^(-w|--maxWorkers)$/, "--runInBand");
  const added = [...OPTIONS[runner](results), "--passWithNoTests", "--bail=0"];
  const options = added.filter((it) => it.startsWith("--reporter") || !given.map(key).includes(key(it)));
  fs.rmSync(REPORT, { force: true });
  const { status } = spawnSync(process.execPath, [program, ...given, ...options], { env, stdio: "inherit" });
  if (status === null || !fs.existsSync(results)) {
    // A test that ends the process with 0 has not passed.
    return status || Number(!given.some((it) => /^--(version|help|listTests|showConfig)$/.test(it)));
  }
  /** @type {FileResult[]} */
  const files = JSON.parse(fs.readFileSync(results, "utf8")).testResults;
  const rows = files.flatMap(rowsOf);
  fs.writeFileSync(REPORT, `<testsuite>\n${rows.map(asXml).join("")}</testsuite>\n`);
  if (rows.some((row) => row.failure !== undefined)) {
    // A pattern of names may also choose tests that nobody asked for, and their failure is no crash.
    const allLoaded = files.every((it) => it.assertionResults.length > 0);
    return process.env.PIPELINE_RUN === "some" && allLoaded ? 0 : status;
  }
  return files.some((it) => NO_TESTS.test(it.message)) ? 0 : status;
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "pipeline-"));
try {
  process.exitCode = run(process.argv[2], process.argv.slice(3), folder);
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
