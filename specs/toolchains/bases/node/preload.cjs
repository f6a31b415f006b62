// Loaded into every process of a test run. Gives each realm, such as a test file's or jsdom's, the function that
// probes call. It holds on to the real `fs`, which tests may mock.
"use strict";
const { openSync, writeSync, closeSync } = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const vm = require("node:vm");
const hiding = require("./hiding.cjs");

const trace = process.env.PIPELINE_TRACE;
const hidden = hiding.load();
/** @type {Set<number>} */
const seen = new Set();

/** @param {number} id */
function probe(id) {
  if (trace && !seen.has(id)) {
    seen.add(id);
    const file = openSync(trace, "a");
    writeSync(file, `${id}\n`);
    closeSync(file);
  }
}

/**
 * @param {object} global
 * @param {() => FunctionConstructor} functions
 */
function equip(global, functions) {
  Reflect.defineProperty(global, "pipelineProbe", { value: probe });
  if (hidden) {
    hiding.maskFunctions(functions(), hidden);
  }
}

equip(globalThis, () => Function);
const { createContext } = vm;
vm.createContext = (...given) => {
  const context = createContext(...given);
  equip(context, () => vm.runInContext("(() => {}).constructor", context));
  return context;
};
if (hidden) {
  hiding.serveLoaders(hidden);
}
syncBuiltinESMExports();
