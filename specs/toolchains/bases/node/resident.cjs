// Usage: node resident.cjs serve|check RUNNER ARGUMENT...
// The resident runner. It runs none of the project's code itself: a host does, and is replaced when it cannot go on.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const building = require("./building.cjs");
const { Host } = require("./host-handle.cjs");
const { layLinks } = require("./project.cjs");
const { asReported, byFile, explained, isEmpty, loadErrors, rowsOf } = require("./results.cjs");
const { homeOf, homesOf } = require("./scripts.cjs");

/**
 * @typedef {object} Answer
 * @property {string} [breakdown]
 * @property {string[]} passed
 * @property {{ test: string, kind: string, message: string, trace: string }[]} failures
 * @property {number} seconds
 * @property {string} log
 */

const LOG_LENGTH = 64 << 10;
const OUT_OF_MEMORY = /JavaScript heap out of memory|ERR_WORKER_OUT_OF_MEMORY/;

const [mode, runner, ...given] = process.argv.slice(2);
/** The temporary folder is emptied between requests, and this one is not. */
const folder = path.resolve("node_modules/.pipeline");
const homes = homesOf(runner);
/** @type {Host | undefined} */
let host;
/** @type {string[]} The paths in which the tree differs from the clean one. */
let edited = [];
let isTraced = false;
/** Each reset of the tree removes what the project's build wrote. */
let restoreOutputs = () => {};
/** The tests that a light run is known to judge as a usual one does: on any tree, and on this one. */
const [passedLight, failedAlike] = [new Set(), new Set()];

/** @param {string[]} paths */
async function build(paths) {
  const changed = [...new Set([...edited, ...paths])];
  edited = paths;
  failedAlike.clear();
  const isFile = (/** @type {string} */ file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile();
  isTraced = paths.some((file) => isFile(file) && fs.readFileSync(file).includes("pipelineProbe"));
  layLinks();
  if (!building.isNeeded) {
    await host?.forget(changed);
    return {};
  }
  await host?.end();
  const { outputs, error } = building.build();
  restoreOutputs = building.remember(outputs);
  return error ? { breakdown: "build-error", log: error.slice(-LOG_LENGTH) } : {};
}

/**
 * One file's results, with the verdict that run.cjs and the toolchain give them.
 * @param {import("./host-handle.cjs").Run} run
 */
function answerOf({ breakdown, status, files, log, seconds }) {
  const [rows, unloaded] = [files.flatMap(rowsOf), loadErrors(files)];
  /** @type {Answer} */
  const answer = { passed: [], failures: [], seconds, log: log + unloaded.join("") };
  for (const { file, name, failure } of rows) {
    const test = `${file}::${name}`;
    if (failure === undefined) {
      answer.passed.push(test);
    } else {
      answer.failures.push({ test, ...explained(failure) });
    }
  }
  const hasFailed = rows.some((row) => row.failure !== undefined);
  const hasCrashed = breakdown === "crash" || (status !== 0 && !hasFailed && !files.some(isEmpty));
  if (breakdown && breakdown !== "crash") {
    answer.breakdown = breakdown;
  } else if (unloaded.length > 0) {
    answer.breakdown = "build-error";
  } else if ((hasFailed || hasCrashed || rows.length === 0) && OUT_OF_MEMORY.test(log)) {
    answer.breakdown = "out-of-memory";
  } else if (hasCrashed || rows.length === 0) {
    answer.breakdown = hasCrashed ? "crash" : "missing";
  }
  return answer;
}

/**
 * @param {import("./host.cjs").Plan} plan
 * @param {import("./host-handle.cjs").Limits} limits
 * @param {boolean} needsNewProcess
 */
async function runInHost(plan, limits, needsNewProcess) {
  const home = homeOf(plan.file, homes);
  if (!host?.canServe(needsNewProcess) || host.home !== home) {
    await host?.end();
    host = await Host.start({ home, runner, given, folder });
  }
  const run = await host.run(plan, limits);
  const answer = answerOf(run);
  if (answer.breakdown && answer.breakdown !== "build-error") {
    await host.end();
  }
  return { answer, printed: run.printed, wasLight: run.wasLight };
}

/**
 * Some tests fail only because a run is light, so a failure stands only once a usual run has vouched for its test.
 * @param {import("./host.cjs").Plan} plan
 * @param {import("./host-handle.cjs").Limits} limits
 * @param {boolean} needsNewProcess
 */
async function runFile(plan, limits, needsNewProcess) {
  const first = await runInHost(plan, limits, needsNewProcess);
  if (!first.wasLight) {
    return first;
  }
  const { passed, failures, breakdown } = first.answer;
  for (const test of passed) {
    passedLight.add(test);
  }
  if (!breakdown && failures.every(({ test }) => passedLight.has(test) || failedAlike.has(test))) {
    return first;
  }
  const usual = await runInHost({ ...plan, mayBeLight: false }, limits, needsNewProcess);
  for (const { test } of usual.answer.failures) {
    failedAlike.add(test);
  }
  return usual;
}

/**
 * @param {string} manner `warm` or `fresh` for one name, `first` or `all` for a list.
 * @param {number} seconds
 * @param {number} bytes
 * @param {string[]} names
 */
async function test(manner, seconds, bytes, names) {
  /** @type {Answer} */
  const whole = { passed: [], failures: [], seconds: 0, log: "" };
  const [stopsAtFailure, mayBeLight] = [manner === "first", manner === "first" || manner === "all"];
  let bytesLeft = bytes;
  layLinks();
  restoreOutputs();
  for (const [file, methods] of byFile(names)) {
    const plan = { file, methods, stopsAtFailure, isTraced, mayBeLight };
    const limits = { seconds: seconds - whole.seconds, bytes: bytesLeft };
    const { answer, printed } = await runFile(plan, limits, manner === "fresh");
    bytesLeft -= printed;
    whole.passed = whole.passed.concat(answer.passed);
    whole.failures = whole.failures.concat(answer.failures);
    whole.seconds += answer.seconds;
    whole.log = (whole.log + answer.log).slice(-LOG_LENGTH);
    whole.breakdown = answer.breakdown;
    if (whole.breakdown || (stopsAtFailure && whole.failures.length > 0)) {
      break;
    }
  }
  return whole;
}

async function serve() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [verb, ...fields] = line.split("\t");
    const [manner, milliseconds, bytes, ...rest] = fields;
    const names = verb === "test" ? [rest.join("\t")] : rest;
    const answer = await (verb === "build" ? build(fields) : test(manner, +milliseconds / 1000, +bytes, names));
    const json = JSON.stringify(answer, (_, value) => (typeof value === "string" ? asReported(value) : value));
    process.stdout.write(`${json}\n`);
  }
}

async function check() {
  layLinks();
  const refusals = [];
  for (const home of homes) {
    host = await Host.start({ home, runner, given, folder });
    refusals.push(host.refusal);
    await host.end();
  }
  // The baseline sets aside the tests of a package that only some of the hosts refuse.
  if (refusals.every(Boolean)) {
    console.error(refusals[0]);
    process.exitCode = 1;
  }
}

(mode === "check" ? check() : serve()).finally(async () => {
  await host?.end();
  fs.rmSync(folder, { recursive: true, force: true });
});
