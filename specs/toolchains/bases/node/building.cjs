// Runs the project's build before its tests, where they need one. PIPELINE_BUILD is its command, as a JSON list.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { TREE, filesIn, inTree } = require("./project.cjs");

/** @type {string[]} */
const COMMAND = JSON.parse(process.env.PIPELINE_BUILD || "[]");
const MOST_SECONDS = 1800;

/** @param {string} file */
function stampOf(file) {
  const { ino, size, ctimeMs } = fs.statSync(inTree(file));
  return `${ino} ${size} ${ctimeMs}`;
}

/**
 * @param {string[]} command
 * @returns {{ outputs: string[], error?: string }} The files that it wrote, and its log if it failed.
 */
function build(command = COMMAND) {
  if (command.length === 0) {
    return { outputs: [] };
  }
  const before = new Map(filesIn(".").map((file) => [file, stampOf(file)]));
  const { status, stdout, stderr, error } = spawnSync(command[0], command.slice(1), {
    cwd: TREE,
    env: { ...process.env, PATH: `${inTree("../node_modules/.bin")}:${process.env.PATH}` },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: MOST_SECONDS * 1000,
    maxBuffer: 64 << 20,
  });
  const outputs = filesIn(".").filter((file) => before.get(file) !== stampOf(file));
  if (status === 0) {
    return { outputs };
  }
  const log = error?.message ?? `${stdout}${stderr}`;
  const [, file = "package.json"] = /^(\S+)\(\d+,\d+\): error TS/m.exec(log) ?? [];
  return { outputs, error: `${log}\nCannot build ${file}: \`${command.join(" ")}\` failed\n` };
}

/**
 * @param {string[]} files
 * @returns {() => void} Writes them again as they are now.
 */
function remember(files) {
  const saved = files.map(inTree).map((file) => ({ file, bytes: fs.readFileSync(file), mode: fs.statSync(file).mode }));
  return () => {
    for (const { file, bytes, mode } of saved) {
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, bytes, { mode });
    }
  };
}

module.exports = { build, isNeeded: COMMAND.length > 0, remember };
