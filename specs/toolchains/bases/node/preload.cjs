// Loaded into every process of a test run. Gives each realm, such as a test file's or jsdom's, the functions that
// probes and loop counters call. It holds on to the real `fs`, which tests may mock.
"use strict";
const { openSync, writeSync, closeSync } = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const vm = require("node:vm");
const hiding = require("./hiding.cjs");

const trace = process.env.PIPELINE_TRACE;
const hidden = hiding.load();
/** By id, whether a probe has run since the last marker. */
let seen = new Uint8Array(1024);
let hasProbedHere = false;

/** @param {number | string} line */
function append(line) {
  if (trace) {
    const file = openSync(trace, "a");
    writeSync(file, `${line}\n`);
    closeSync(file);
  }
}

/** @param {number} id */
function probe(id) {
  if (seen[id] === 1) {
    return;
  }
  if (id >= seen.length) {
    const longer = new Uint8Array(id * 2);
    longer.set(seen);
    seen = longer;
  }
  seen[id] = 1;
  append(id);
}

/** @param {number} id */
function probeHere(id) {
  hasProbedHere = true;
  probe(id);
}

/** @param {string} method The id of the test that starts, or nothing for code outside any test. */
function mark(method) {
  seen.fill(0);
  append(/\p{Cc}/u.test(method) ? "@" : `@${method}`);
}

/**
 * The error that halts a loop may be caught, so the output tells of it too.
 * @param {string} message
 */
function halt(message) {
  writeSync(2, `${message}\n`);
}

/**
 * @param {object} global
 * @param {() => FunctionConstructor} functions
 */
function equip(global, functions) {
  Reflect.defineProperty(global, "pipelineProbe", {
    value: global === globalThis ? probeHere : probe,
    configurable: true,
  });
  Reflect.defineProperty(global, "pipelineMark", { value: mark });
  Reflect.defineProperty(global, "pipelineHalt", { value: halt });
  if (hidden) {
    hiding.maskFunctions(functions(), hidden);
  }
}

equip(globalThis, () => Function);
const { createContext } = vm;
vm.createContext = (...given) => {
  const context = createContext(...given);
  equip(context, () => vm.runInContext("(() => {}).constructor", context));
  // A context's global properties are slow to read, and its constants are not.
  vm.runInContext("const pipelineProbe = this.pipelineProbe;", context);
  return context;
};
if (hidden) {
  hiding.serveLoaders(hidden);
}
syncBuiltinESMExports();

/** `hasProbedHere` says whether traced code has run in this process's own realm. */
module.exports = { mark, hasProbedHere: () => hasProbedHere };
