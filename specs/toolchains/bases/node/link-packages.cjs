// Usage: node link-packages.cjs RUNNER
// Moves what was installed in this copy of the project to the downloads, and notes the links that the tree will need.
// Fills visible/node_modules with links to the root's downloads. A copy of the project gets none, so only the packages
// that depend on it can load it. The test runner's command leads to run.cjs.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { globAsRegex } = require("./globs.cjs");
const { DEPS, LAYOUT, TREE, filesIn, manifestOf } = require("./project.cjs");

const [runner] = process.argv.slice(2);
const manifest = manifestOf(".");
const visible = path.join(DEPS, "visible");
const projects = filesIn(".")
  .filter((file) => path.basename(file) === "package.json")
  .map(path.dirname);

function workspacePackages() {
  const yaml = fs.existsSync("pnpm-workspace.yaml") ? fs.readFileSync("pnpm-workspace.yaml", "utf8") : "";
  const [, listed = ""] = /^packages:(.*(?:\n[\s#-].*)*)/m.exec(yaml.replace(/(^|\s)#.*/g, "")) ?? [];
  /** @type {string[]} */
  const globs = listed.match(/[^\s"'[\],-][^\s"'[\],]*/g) ?? manifest.workspaces?.packages ?? manifest.workspaces ?? [];
  const wanted = globs.filter((glob) => !glob.startsWith("!")).map(globAsRegex);
  const unwanted = globs.filter((glob) => glob.startsWith("!")).map((glob) => globAsRegex(glob.slice(1)));
  const fits = (/** @type {RegExp[]} */ all, /** @type {string} */ folder) => all.some((it) => it.test(folder));
  return projects.filter((folder) => folder !== "." && fits(wanted, folder) && !fits(unwanted, folder));
}

/**
 * @param {string} folder
 * @returns {string[]} The packages and commands in a `node_modules`.
 */
function entriesOf(folder) {
  return (fs.existsSync(folder) ? fs.readdirSync(folder) : []).flatMap((name) => {
    const entry = path.join(folder, name);
    if (name === ".bin" || name.startsWith("@")) {
      return entriesOf(entry);
    }
    return name.startsWith(".") || !fs.existsSync(entry) ? [] : [entry];
  });
}

/**
 * @param {string} target
 * @param {string} link
 */
function linkVisibly(target, link) {
  const place = path.join(visible, link);
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.rmSync(place, { force: true });
  fs.symlinkSync(path.relative(path.dirname(place), path.join(DEPS, target)), place);
}

/** @type {import("./project.cjs").Layout} */
const layout = { packages: workspacePackages(), siblings: {}, nested: [] };
const folders = [".", ...layout.packages].map((folder) => path.join(folder, "node_modules"));
fs.mkdirSync("node_modules", { recursive: true });
for (const entry of folders.flatMap(entriesOf)) {
  const real = path.relative(TREE, fs.realpathSync(entry));
  if (!/^\.\.\/|(^|\/)node_modules\//.test(real)) {
    layout.siblings[entry] = real || ".";
  } else if (!entry.startsWith("node_modules/")) {
    layout.nested.push(entry);
  } else if (entry !== `node_modules/${manifest.name}`) {
    linkVisibly(entry, entry);
  }
}
for (const folder of folders.filter((it) => fs.existsSync(it))) {
  fs.rmSync(path.join(DEPS, folder), { recursive: true, force: true });
  fs.mkdirSync(path.dirname(path.join(DEPS, folder)), { recursive: true });
  fs.renameSync(folder, path.join(DEPS, folder));
}
for (const command of entriesOf(path.join(DEPS, "manager/node_modules/.bin"))) {
  linkVisibly(path.relative(DEPS, command), `node_modules/.bin/${path.basename(command)}`);
}
fs.writeFileSync(LAYOUT, JSON.stringify(layout));

// Mocha and Node.js keep their own commands, which a project's scripts call with options that ours would add again.
const command = path.join(visible, "node_modules/.bin", /^(jest|vitest)$/.test(runner) ? runner : `run-${runner}`);
fs.mkdirSync(path.dirname(command), { recursive: true });
fs.rmSync(command, { force: true });
fs.writeFileSync(command, '#!/bin/sh\nexec node "$PIPELINE_TOOLS/run.cjs" "$0" "$@"\n', { mode: 0o755 });
// Without a manifest here, npm would look for one in the folders above.
const { allowScripts } = manifest;
fs.writeFileSync(path.join(DEPS, "package.json"), JSON.stringify({ private: true, allowScripts }));
