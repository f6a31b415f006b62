// Usage: node find-build.cjs
// Prints vars that name the project's build, if most of its tests load the build's output instead of the sources.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const building = require("./building.cjs");
const { filesIn, inTree, isIn, layLinks, layout, manifestOf } = require("./project.cjs");

const TEST = /((^|\/)(test|tests|spec|__tests__)\/.*|(^|[/.])(test|spec))\.[cm]?[jt]sx?$/;
const IMPORTED = /\b(?:from|import|require)[\s(]*['"]([^'"\n]+)['"]/g;
const ENDINGS = ["", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".json"];

/** @param {string} file */
function isThere(file) {
  const stem = file.replace(/\.[cm]?js$/, "");
  return ENDINGS.some((ending) => fs.existsSync(inTree(stem + ending)));
}

/**
 * @param {unknown} exported A part of `exports`.
 * @returns {string[]}
 */
function targetsOf(exported) {
  return typeof exported === "string" ? [exported] : Object.values(exported ?? {}).flatMap(targetsOf);
}

/**
 * The files that an import may stand for. A download has none.
 * @param {string} name
 * @param {string} importer
 * @param {string} folder
 */
function filesOf(name, importer, folder) {
  const manifest = manifestOf(folder);
  const target = name.startsWith(".") ? path.join(path.dirname(importer), name).replace(/\/$/, "") : undefined;
  if (name !== manifest.name && target !== folder) {
    return target ? [target] : [];
  }
  const entries = [...targetsOf(manifest.exports?.["."] ?? manifest.exports), manifest.main ?? []].flat();
  return entries.filter((entry) => !/\.d\.[cm]?ts$/.test(entry)).map((entry) => path.join(folder, entry));
}

/** @param {string} folder */
function testsLoadOutput(folder) {
  const isOutput = (/** @type {string} */ file) =>
    /^(dist|build|out)(\/|$)/.test(path.relative(folder, file)) || !isThere(file);
  const tests = filesIn(folder).filter((file) => TEST.test(file));
  let [ofOutput, ofSources] = [0, 0];
  for (const test of tests) {
    const names = [...fs.readFileSync(inTree(test), "utf8").matchAll(IMPORTED)].map(([, name]) => name);
    const imports = names.map((name) => filesOf(name, test, folder)).filter((files) => files.length > 0);
    if (imports.some((files) => files.every(isOutput))) {
      ofOutput++;
    } else if (imports.flat().some((file) => isIn(path.relative(folder, file), "src"))) {
      ofSources++;
    }
  }
  return ofOutput > ofSources;
}

/** @param {string} folder */
function commandFor(folder) {
  const { scripts = {} } = manifestOf(folder);
  const script = ["build", "compile", "pretest"].find((name) => name in scripts);
  const place = folder === "." ? [] : ["--prefix", folder];
  return script && testsLoadOutput(folder) ? ["npm", ...place, "run", script] : undefined;
}

/** Building leaves the tree as it was, since the resident runner starts from there. */
function tryOut(/** @type {string[]} */ command) {
  const sources = filesIn(".");
  const restore = building.remember(sources);
  layLinks();
  const { outputs, error } = building.build(command);
  for (const file of outputs) {
    fs.rmSync(inTree(file));
  }
  restore();
  for (const folder of [".", ...layout().packages]) {
    fs.rmSync(path.join(inTree(folder), "node_modules"), { recursive: true, force: true });
  }
  return error;
}

const command = building.isNeeded ? undefined : commandFor(process.env.PIPELINE_PACKAGE || ".");
const error = command && tryOut(command);
if (error) {
  console.error(error);
  const warning = `the tests seem to need \`${command.join(" ")}\`, which fails; \`overrides.vars.build\` names another\n`;
  fs.appendFileSync(path.join(process.env.PIPELINE_DEPS ?? "", "warnings.txt"), warning);
}
console.log(JSON.stringify(command && !error ? { build: command } : {}));
