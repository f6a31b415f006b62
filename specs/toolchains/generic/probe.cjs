// Gives each realm of a Node.js process the functions that probes and loop counters call.
"use strict";
const { appendFileSync, writeSync } = require("node:fs");
const vm = require("node:vm");

const trace = process.env.PIPELINE_TRACE;
/** @type {Set<number>} */
const seen = new Set();

/** @param {number} id */
function probe(id) {
  if (trace && !seen.has(id)) {
    seen.add(id);
    appendFileSync(trace, `${id}\n`);
  }
}

/** @param {string} message */
function halt(message) {
  writeSync(2, `${message}\n`);
}

/** @param {object} global */
function equip(global) {
  Reflect.defineProperty(global, "pipelineProbe", { value: probe });
  Reflect.defineProperty(global, "pipelineHalt", { value: halt });
}

equip(globalThis);
const { createContext } = vm;
vm.createContext = (...given) => {
  const context = createContext(...given);
  equip(context);
  return context;
};
