// Lists the installed packages, a line for each, and turns npm's lines into a lock again.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

/**
 * A line has the package's folder, its version, and the rest of its entry.
 * @param {string} lock
 * @returns {string}
 */
function ofNpm(lock) {
  let lines = "";
  for (const [folder, { version, ...rest }] of Object.entries(lock ? JSON.parse(lock).packages : {})) {
    // A registry's address is the user's own.
    if (/\/-\/.*\.tgz$/.test(rest.resolved ?? "")) rest.resolved = undefined;
    if (folder.includes("node_modules/") && !rest.link) lines += `${folder} ${version} ${JSON.stringify(rest)}\n`;
  }
  return lines;
}

/**
 * @param {string} lines
 * @returns {string}
 */
function asLock(lines) {
  /** @type {Record<string, object>} */
  const packages = { "": {} };
  for (const [, folder, version, rest] of lines.matchAll(/^(\S+) (\S+) (.+)$/gm)) {
    packages[folder] = { version, ...JSON.parse(rest) };
  }
  return JSON.stringify({ lockfileVersion: 3, requires: true, packages });
}

/**
 * @param {string} folder
 * @returns {string[]} The packages in it, or in the folders below, as names with versions.
 */
function packagesIn(folder) {
  const manifest = path.join(folder, "package.json");
  const isPackage = /node_modules\/(@[^/]+\/)?[^/@.][^/]*$/.test(folder) && fs.existsSync(manifest);
  const inner = fs
    .readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && (!isPackage || entry.name === "node_modules"))
    .flatMap((entry) => packagesIn(path.join(folder, entry.name)));
  if (!isPackage) {
    return inner;
  }
  const { name, version } = JSON.parse(fs.readFileSync(manifest, "utf8").trimStart());
  return [`${name} ${version}\n`, ...inner];
}

/** What any other manager has installed in this folder. */
function installed() {
  return [...new Set(packagesIn("."))].sort().join("");
}

module.exports = { asLock, installed, ofNpm };
