// Usage: versions.cjs list NPM_LOCK | lock LINES
// Turns npm's lock into a line for each package, or those lines into a lock.
"use strict";

const fs = require("node:fs");

/**
 * A line has the package's folder, its version, and the rest of its entry.
 * @param {string} text
 * @returns {string}
 */
function list(text) {
  let lines = "";
  for (const [folder, { version, ...rest }] of Object.entries(JSON.parse(text).packages)) {
    // A registry's address is the user's own.
    if (/\/-\/.*\.tgz$/.test(rest.resolved ?? "")) rest.resolved = undefined;
    if (folder.startsWith("node_modules/") && !rest.link) lines += `${folder} ${version} ${JSON.stringify(rest)}\n`;
  }
  return lines;
}

/**
 * @param {string} lines
 * @returns {string}
 */
function lock(lines) {
  /** @type {Record<string, object>} */
  const packages = { "": {} };
  for (const [, folder, version, rest] of lines.matchAll(/^(\S+) (\S+) (.+)$/gm)) {
    packages[folder] = { version, ...JSON.parse(rest) };
  }
  return JSON.stringify({ lockfileVersion: 3, requires: true, packages });
}

const [action, file] = process.argv.slice(2);
if (fs.existsSync(file)) process.stdout.write((action === "list" ? list : lock)(fs.readFileSync(file, "utf8")));
