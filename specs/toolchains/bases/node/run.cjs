// Usage: node run.cjs COMMAND ARGUMENT...
// Runs Jest or Vitest, whichever COMMAND stands for, and writes its results as JUnit XML.
// PIPELINE_RUN is `all` for the whole suite, `some` for chosen tests, and unset for a case's own command.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { hide } = require("./hiding.cjs");
const { argumentsFor, variablesFor } = require("./launch.cjs");
const { explained, isEmpty, loadErrors, rowsOf } = require("./results.cjs");

const REPORT = ".pipeline-report.xml";

/** @param {string} text */
function escaped(text) {
  return text.replace(/[<>&"\t\n\r]/g, (it) => `&#${it.charCodeAt(0)};`);
}

/** @param {import("./results.cjs").Row} row */
function asXml({ file, name, seconds, failure }) {
  let inner = "";
  if (failure !== undefined) {
    const { kind, message, trace } = explained(failure);
    inner = `<failure type="${escaped(kind)}" message="${escaped(message)}">${escaped(trace)}</failure>`;
  }
  return `<testcase classname="${escaped(file)}" name="${escaped(name)}" time="${seconds}">${inner}</testcase>\n`;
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
  const env = { ...variablesFor(results), ...hide(folder, given) };
  const program = path.join(fs.realpathSync(command), "../../../../node_modules/.bin", runner);
  const options = argumentsFor(runner, given, results);
  fs.rmSync(REPORT, { force: true });
  const { status } = spawnSync(process.execPath, [program, ...options], { env, stdio: "inherit" });
  if (status === null || !fs.existsSync(results)) {
    // A test that ends the process with 0 has not passed.
    return status || Number(!given.some((it) => /^--(version|help|listTests|showConfig)$/.test(it)));
  }
  /** @type {import("./results.cjs").FileResult[]} */
  const files = JSON.parse(fs.readFileSync(results, "utf8")).testResults;
  const rows = files.flatMap(rowsOf);
  if (process.env.PIPELINE_RUN !== "all") {
    process.stderr.write(loadErrors(files).join(""));
  }
  fs.writeFileSync(REPORT, `<testsuite>\n${rows.map(asXml).join("")}</testsuite>\n`);
  if (rows.some((row) => row.failure !== undefined)) {
    // A pattern of names may also choose tests that nobody asked for, and their failure is no crash.
    const allLoaded = files.every((it) => it.assertionResults.length > 0);
    return process.env.PIPELINE_RUN === "some" && allLoaded ? 0 : status;
  }
  return files.some(isEmpty) ? 0 : status;
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "pipeline-"));
try {
  process.exitCode = run(process.argv[2], process.argv.slice(3), folder);
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
