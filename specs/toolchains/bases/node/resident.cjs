// Usage: node resident.cjs serve|check DEPS RUNNER ARGUMENT...
// The resident runner. It runs none of the project's code itself: a host does, and is replaced when it cannot go on.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const { Host } = require("./host-handle.cjs");
const { asReported, explained, isEmpty, loadErrors, rowsOf } = require("./results.cjs");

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

const [mode, deps, runner, ...given] = process.argv.slice(2);
/** The temporary folder is emptied between requests, and this one is not. */
const folder = path.resolve("node_modules/.pipeline");
/** @type {Host | undefined} */
let host;
/** @type {string[]} The paths in which the tree differs from the clean one. */
let edited = [];
let isTraced = false;

/** @param {string[]} paths */
async function build(paths) {
  const changed = [...new Set([...edited, ...paths])];
  edited = paths;
  const isFile = (/** @type {string} */ file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile();
  isTraced = paths.some((file) => isFile(file) && fs.readFileSync(file).includes("pipelineProbe"));
  await host?.forget(changed);
  return {};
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

/**
 * Adds one file's results to the answer, with the verdict that run.cjs and the toolchain give them.
 * @param {Answer} answer
 * @param {import("./host-handle.cjs").Run} run
 */
function record(answer, { breakdown, status, files, log, seconds }) {
  const [rows, unloaded] = [files.flatMap(rowsOf), loadErrors(files)];
  for (const { file, name, failure } of rows) {
    const test = `${file}::${name}`;
    if (failure === undefined) {
      answer.passed.push(test);
    } else {
      answer.failures.push({ test, ...explained(failure) });
    }
  }
  answer.seconds += seconds;
  answer.log = (answer.log + log + unloaded.join("")).slice(-LOG_LENGTH);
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
}

/**
 * @param {string} manner `warm` or `fresh` for one name, `first` or `all` for a list.
 * @param {number} seconds
 * @param {number} bytes
 * @param {string[]} names
 */
async function test(manner, seconds, bytes, names) {
  /** @type {Answer} */
  const answer = { passed: [], failures: [], seconds: 0, log: "" };
  const stopsAtFailure = manner === "first";
  let printed = 0;
  for (const [file, methods] of byFile(names)) {
    if (!host?.canServe(manner === "fresh")) {
      await host?.end();
      host = await Host.start({ deps, runner, given, folder });
    }
    const limits = { seconds: seconds - answer.seconds, bytes: bytes - printed };
    const run = await host.run({ file, methods, stopsAtFailure, isTraced }, limits);
    printed += run.printed;
    record(answer, run);
    if (answer.breakdown && answer.breakdown !== "build-error") {
      await host.end();
    }
    if (answer.breakdown || (stopsAtFailure && answer.failures.length > 0)) {
      break;
    }
  }
  return answer;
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
  host = await Host.start({ deps, runner, given, folder });
  if (host.refusal) {
    console.error(host.refusal);
    process.exitCode = 1;
  }
}

(mode === "check" ? check() : serve()).finally(async () => {
  await host?.end();
  fs.rmSync(folder, { recursive: true, force: true });
});
