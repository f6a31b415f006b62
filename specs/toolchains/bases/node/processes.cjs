// Finds the processes that tests have left running, which could hold a port or a file that a later test needs.
"use strict";
const fs = require("node:fs");

/** @param {string} id */
function describe(id) {
  try {
    const [, name, state, parent, group] =
      /\((.*)\) (\S) (\d+) (\d+)/s.exec(fs.readFileSync(`/proc/${id}/stat`, "utf8")) ?? [];
    return state === "Z" ? [] : [{ id: Number(id), name, parent: Number(parent), group: Number(group) }];
  } catch {
    // It has just ended.
    return [];
  }
}

/**
 * @param {number} host The leader of a process group.
 * @param {boolean} hasWorkers Whether its own children run the tests, and so are not theirs.
 */
function hasStrays(host, hasWorkers) {
  const ids = fs.existsSync("/proc") ? fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
  const others = ids.flatMap(describe).filter(({ id, group }) => group === host && id !== host);
  // Compilers keep esbuild running as a service.
  return others.some(({ name, parent }) => parent !== host || !(hasWorkers || name === "esbuild"));
}

module.exports = { hasStrays };
