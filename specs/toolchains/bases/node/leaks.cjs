// Notices what a test has left in the process that ran it, since a later run could meet it.
"use strict";
const { builtinModules } = require("node:module");

/** Loading these has effects, or prints a warning. */
const LEFT_OUT = /^_|^(domain|inspector|process|punycode|repl|sys|trace_events|wasi|node:.*)(\/|$)/;

/** Jest gives every test file the same built-in modules. Their getters are left alone, since some are deprecated. */
function exported() {
  const modules = builtinModules.filter((name) => !LEFT_OUT.test(name)).map((name) => require(name));
  return modules.flatMap((module) => {
    const properties = Object.entries(Object.getOwnPropertyDescriptors(module));
    return properties.filter(([, it]) => "value" in it).map(([key, { value }]) => ({ module, key, value }));
  });
}

/** Timers, sockets, child processes and the like, without what ends by itself. */
function resources() {
  /** @type {string[]} */
  const kinds = Reflect.get(process, "getActiveResourcesInfo")();
  return kinds.filter((kind) => !/^(Immediate|FSReq|CloseReq)/.test(kind)).length;
}

/** @returns {() => boolean} Says whether anything is left that was not there at this call. */
function watchLeaks() {
  const [values, open, folder] = [exported(), resources(), process.cwd()];
  return () => {
    const isPatched = values.some(({ module, key, value }) => !Object.is(module[key], value));
    return isPatched || resources() > open || process.cwd() !== folder;
  };
}

module.exports = { watchLeaks };
