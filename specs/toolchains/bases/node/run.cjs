// Usage: node run.cjs jest|vitest ARGUMENT...
//        node run.cjs run-mocha|run-node-test [OPTION...] [-- TEST...]
// Runs the test runner, after the project's build if it needs one, and writes its results as JUnit XML.
// PIPELINE_RUN is `all` for the whole suite, `some` for chosen tests, and unset for a case's own command.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { build } = require("./building.cjs");
const { hide } = require("./hiding.cjs");
const { Hooked } = require("./hooked.cjs");
const { argumentsFor, isHooked, variablesFor } = require("./launch.cjs");
const { TREE, filesIn, inTree, layLinks, programOf } = require("./project.cjs");
const { asReported, byFile, explained, isEmpty, loadErrors, rowsOf } = require("./results.cjs");
const { homeOf, homesOf } = require("./scripts.cjs");

/**
 * @typedef {import("./results.cjs").FileResult} FileResult
 * @typedef {{ status: number, files?: FileResult[] }} Outcome It has no files if the runner gave no results.
 * @typedef {{ folder: string, env: NodeJS.ProcessEnv & { PIPELINE_RESULTS: string } }} Place
 */

const REPORT = inTree(".pipeline-report.xml");
const MODE = process.env.PIPELINE_RUN;
const [called, ...given] = process.argv.slice(2);
const runner = path.basename(called).replace(/^run-/, "");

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
 * Jest or Vitest.
 * @param {string} home
 * @param {string[]} options
 * @param {Place} place
 * @returns {Outcome}
 */
function runTool(home, options, { env }) {
  const results = env.PIPELINE_RESULTS;
  const command = [programOf(runner, home), ...argumentsFor(runner, options, results)];
  const cwd = home === "." ? undefined : inTree(home);
  fs.rmSync(results, { force: true });
  const { status } = spawnSync(process.execPath, command, { cwd, env, stdio: "inherit" });
  if (status === null || !fs.existsSync(results)) {
    // A test that ends the process with 0 has not passed.
    return { status: status || Number(!given.some((it) => /^--(help|listTests|showConfig)$/.test(it))) };
  }
  /** @type {FileResult[]} */
  const files = JSON.parse(fs.readFileSync(results, "utf8")).testResults;
  if (files.flatMap(rowsOf).some((row) => row.failure !== undefined)) {
    // A pattern of names may also choose tests that nobody asked for, and their failure is no crash.
    const allLoaded = files.every((it) => it.assertionResults.length > 0);
    return { files, status: MODE === "some" && allLoaded ? 0 : status };
  }
  return { files, status: files.some(isEmpty) ? 0 : status };
}

/** The argument that narrows a workspace's suite to the subject's package, if that has tests. */
function packageFilter() {
  const only = MODE === "all" && process.env.PIPELINE_PACKAGE;
  if (!only || !filesIn(only).some((file) => /\.(test|spec)\.|\/__tests__\//.test(file))) {
    return [];
  }
  return [runner === "jest" ? `${inTree(only)}/`.replace(/[$()*+.?[-^{-}]/g, "\\$&") : `${inTree(only)}/`];
}

/**
 * @param {string[]} homes
 * @param {Place} place
 */
function runTools(homes, place) {
  if (homes[0] === ".") {
    // The first argument is ours, and a later option could take the filter for its value.
    return [runTool(".", [...given.slice(0, 1), ...packageFilter(), ...given.slice(1)], place)];
  }
  const isFile = (/** @type {string} */ word) => fs.statSync(word, { throwIfNoEntry: false })?.isFile();
  const [files, options] = [given.filter(isFile).map((it) => path.resolve(it)), given.filter((it) => !isFile(it))];
  return homes.flatMap((home) => {
    const own = files.filter((file) => homeOf(path.relative(TREE, file), homes) === home);
    return own.length > 0 || files.length === 0 ? [runTool(home, [...options, ...own], place)] : [];
  });
}

/**
 * Mocha or node:test.
 * @param {string} home
 * @param {string[]} options
 * @param {string[] | undefined} names
 * @param {Place} place
 * @returns {Outcome}
 */
function runHooked(home, options, names, { folder, env }) {
  const chosen = names ? Object.fromEntries(byFile(names)) : null;
  const hooked = new Hooked(runner, home, options, folder, env);
  const { status, files, dead } = hooked.run({ chosen, stopsAtFailure: false, isTraced: false });
  if (MODE === "all") {
    const message = "Error: its process ended before its tests did";
    const lost = dead.map((file) => ({ name: inTree(file), status: "failed", message, assertionResults: [] }));
    return { status, files: [...files, ...lost] };
  }
  if (dead.length > 0) {
    console.error(`\nThe test process died in ${dead.join(", ")}`);
  }
  const ran = new Set(files.flatMap(rowsOf).flatMap(({ file, name }) => [file, asReported(`${file}::${name}`)]));
  const missing = MODE ? [] : (names ?? []).filter((name) => !ran.has(name));
  for (const name of missing) {
    console.error(`Did not run: ${name}`);
  }
  return { status: status || Number(missing.length > 0), files };
}

/**
 * @param {string} folder
 * @returns {number} The exit code.
 */
function run(folder) {
  fs.rmSync(REPORT, { force: true });
  layLinks();
  const { outputs, error } = build();
  if (error) {
    console.error(error);
    return 1;
  }
  const end = isHooked(runner) && given.includes("--") ? given.indexOf("--") : undefined;
  const names = end === undefined ? undefined : given.slice(end + 1);
  const fileOf = (/** @type {string} */ name) => name.split("::")[0];
  const hiding = hide(folder, names?.map(fileOf) ?? given, outputs);
  const place = { folder, env: { ...variablesFor(path.join(folder, "results.json")), ...hiding } };
  const homes = homesOf(runner);
  const inHome = (/** @type {string} */ home) => {
    const own = names?.filter((name) => homeOf(fileOf(name), homes) === home);
    return own?.length === 0 ? [] : [runHooked(home, given.slice(0, end), own, place)];
  };
  const outcomes = isHooked(runner) ? homes.flatMap(inHome) : runTools(homes, place);
  if (outcomes.some((outcome) => outcome.files)) {
    const files = outcomes.flatMap((outcome) => outcome.files ?? []);
    if (MODE !== "all") {
      process.stderr.write(loadErrors(files).join(""));
    }
    fs.writeFileSync(REPORT, `<testsuite>\n${files.flatMap(rowsOf).map(asXml).join("")}</testsuite>\n`);
  }
  return outcomes.find((outcome) => outcome.status !== 0)?.status ?? 0;
}

function showVersion() {
  const program = runner === "node-test" ? [] : [programOf(runner, homesOf(runner)[0])];
  return spawnSync(process.execPath, [...program, "--version"], { stdio: "inherit" }).status ?? 1;
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "pipeline-"));
try {
  process.exitCode = given[0] === "--version" ? showVersion() : run(folder);
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
