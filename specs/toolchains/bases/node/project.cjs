// Where a project's parts are: its tree, its downloads, and the folders in which its test runner starts.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

/**
 * What preparing found. Its paths are from the root of the tree.
 * @typedef {object} Layout
 * @property {string[]} packages The folders of the workspace's packages.
 * @property {Record<string, string>} siblings For each link to a part of the project, where it leads.
 * @property {string[]} nested The downloads that only one package of the workspace sees.
 */

const TREE = fs.realpathSync(process.env.PIPELINE_TREE ?? ".");
const DEPS = process.env.PIPELINE_DEPS ?? "";
const LAYOUT = path.join(DEPS, "layout.json");

/** @param {string} file */
function inTree(file) {
  return path.resolve(TREE, file);
}

/**
 * @param {string} folder
 * @returns {Record<string, any>}
 */
function manifestOf(folder) {
  const file = path.join(inTree(folder), "package.json");
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8").trimStart()) : {};
}

/** @returns {Layout} */
function layout() {
  // Downloads that an earlier release made have none.
  const plain = { packages: [], siblings: {}, nested: [] };
  return fs.existsSync(LAYOUT) ? JSON.parse(fs.readFileSync(LAYOUT, "utf8")) : plain;
}

/**
 * The regular files of a folder and those below it, from the root of the tree.
 * @param {string} folder
 * @returns {string[]}
 */
function filesIn(folder) {
  return fs.readdirSync(inTree(folder), { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) {
      return entry.name === "node_modules" || entry.name === ".git" ? [] : filesIn(file);
    }
    return entry.isFile() ? [file] : [];
  });
}

/**
 * @param {string} file
 * @param {string} folder
 */
function isIn(file, folder) {
  return folder === "." || file.startsWith(`${folder}/`);
}

/**
 * The real folder of a download, as a package of the project sees it.
 * @param {string} name
 * @param {string} folder
 * @returns {string | undefined}
 */
function downloaded(name, folder) {
  const place = path.join(DEPS, folder, "node_modules", name);
  if (fs.existsSync(place)) {
    return fs.realpathSync(place);
  }
  return folder === "." ? undefined : downloaded(name, path.dirname(folder));
}

/**
 * @param {string} name A download that has a command of the same name.
 * @param {string} folder
 */
function programOf(name, folder) {
  const home = downloaded(name, folder);
  if (!home) {
    throw new Error(`${name} is not among the project's dependencies`);
  }
  const { bin } = manifestOf(home);
  return path.join(home, bin[name] ?? bin);
}

/** Makes the links that a package manager would have left in the tree. Each reset of the tree removes them. */
function layLinks() {
  const { siblings, nested } = layout();
  const links = [
    ...Object.entries(siblings).map(([link, target]) => [link, path.relative(path.dirname(link), target) || "."]),
    ...nested.map((link) => [link, path.join(DEPS, link)]),
  ];
  for (const [link, target] of links) {
    if (!fs.lstatSync(inTree(link), { throwIfNoEntry: false })) {
      fs.mkdirSync(path.dirname(inTree(link)), { recursive: true });
      fs.symlinkSync(target, inTree(link));
    }
  }
}

module.exports = { DEPS, LAYOUT, TREE, downloaded, filesIn, inTree, isIn, layLinks, layout, manifestOf, programOf };
