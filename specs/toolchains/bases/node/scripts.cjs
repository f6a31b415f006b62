// Finds how the scripts in a package.json start the test runner, and so the folders in which it starts.
"use strict";
const { execFileSync } = require("node:child_process");
const path = require("node:path");
const { inTree, isIn, layout, manifestOf } = require("./project.cjs");

/** A word of the shell with its quotes, or what ends a command. */
const TOKEN = /[;&|\n]+|(?:\$\([^)]*\)|`[^`]*`|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|"'`\\])+/g;
const STARTS_SCRIPTS = /^(npm|pnpm|yarn|run-s|run-p|npm-run-all2?)$/;
const ASSIGNMENT = /^[A-Za-z_]\w*=/;

/**
 * @param {string} script
 * @returns {string[][]} The words of each command, as they are written, up to any redirection.
 */
function commandsIn(script) {
  /** @type {string[][]} */
  const commands = [[]];
  for (const token of script.match(TOKEN) ?? []) {
    if (/^([;&|\n]|\d?[<>])/.test(token)) {
      commands.push([]);
    } else {
      commands[commands.length - 1].push(token);
    }
  }
  return commands;
}

/**
 * The commands that some scripts run, with those of the scripts that they start.
 * @param {Record<string, string>} scripts
 * @param {string[]} names
 * @param {Set<string>} seen
 * @returns {string[][]}
 */
function commandsOf(scripts, names, seen = new Set()) {
  return names.flatMap((name) => {
    if (!Object.hasOwn(scripts, name) || seen.has(name)) {
      return [];
    }
    seen.add(name);
    return commandsIn(scripts[name]).flatMap((words) => {
      const at = words.findIndex((word) => STARTS_SCRIPTS.test(word));
      const started = at < 0 ? [] : words.slice(at + 1).filter((word) => Object.hasOwn(scripts, word));
      return started.length > 0 ? commandsOf(scripts, started, seen) : [words];
    });
  });
}

/**
 * @param {string} runner
 * @param {string[]} words
 * @returns {number} Which of the words is the runner's program, or -1.
 */
function placeOf(runner, words) {
  const programs = words.map((word) => path.basename(word).replace(/^_|\.[cm]?js$/g, ""));
  if (runner !== "node-test") {
    return programs.indexOf(runner);
  }
  const before = programs.slice(0, Math.max(words.indexOf("--test"), 0));
  return Math.max(programs.indexOf("borp"), before.lastIndexOf("node"), before.lastIndexOf("tsx"));
}

/**
 * The first command with the runner that `npm test` reaches, or else one in another script for tests.
 * @param {string} runner
 * @param {string} folder
 */
function commandWith(runner, folder) {
  const { scripts = {} } = manifestOf(folder);
  const others = Object.keys(scripts).filter((name) => /^(test|unit|spec|mocha)/.test(name) && !/watch/.test(name));
  return commandsOf(scripts, ["test", ...others]).find((words) => placeOf(runner, words) >= 0);
}

/**
 * The program, arguments and variables with which a package's own script starts the runner.
 * @param {string} runner
 * @param {string} folder
 */
function ownCall(runner, folder) {
  const words = commandWith(runner, folder) ?? [];
  const at = placeOf(runner, words);
  const assignments = words.slice(0, Math.max(at, 0)).filter((word) => ASSIGNMENT.test(word));
  const variables = expanded(assignments, folder).map((it) => it.split(/=(.*)/s, 2));
  return {
    program: path.basename(words[at] ?? ""),
    given: expanded(words.slice(at + 1), folder).filter((it) => it !== "--"),
    /** @type {Record<string, string>} */
    variables: Object.fromEntries(variables),
  };
}

/**
 * A script is written for a shell, so one takes off its quotes and fills in its globs.
 * @param {string[]} words
 * @param {string} folder
 */
function expanded(words, folder) {
  if (!words.some((word) => /[^\w./:=@,+-]/.test(word))) {
    return words;
  }
  const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.join(" ")}`], { cwd: inTree(folder) });
  return printed.toString().split("\0").slice(0, -1);
}

/**
 * The folders in which the runner starts: the root, unless only the scripts of a workspace's packages start it.
 * @param {string} runner
 */
function homesOf(runner) {
  const only = process.env.PIPELINE_PACKAGE;
  const packages = commandWith(runner, ".") ? [] : layout().packages;
  const homes = packages.filter((folder) => (!only || folder === only) && commandWith(runner, folder));
  return homes.length > 0 ? homes : ["."];
}

/**
 * @param {string} file
 * @param {string[]} homes
 */
function homeOf(file, homes) {
  const around = homes.filter((home) => isIn(file, home));
  return around.sort((a, b) => b.length - a.length)[0] ?? homes[0];
}

module.exports = { homeOf, homesOf, ownCall };
