// Usage: node find-copies.cjs DEPS SOURCE_FILE
// Prints the files that may hold SOURCE_FILE as built: in the project's output, and in downloaded copies of the project.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { isIn, layout, manifestOf } = require("./project.cjs");

const [deps, source] = process.argv.slice(2);
const around = layout().packages.filter((folder) => isIn(source, folder));
const own = around.sort().at(-1) ?? ".";
const { name } = manifestOf(own);
const CODE = /\.[cm]?[jt]sx?(\.map)?$/;

/**
 * @param {string} folder
 * @returns {string[]}
 */
function filesIn(folder) {
  const entries = fs.existsSync(folder) ? fs.readdirSync(folder, { withFileTypes: true }) : [];
  return entries.flatMap((it) => {
    const entry = path.resolve(folder, it.name);
    return it.isDirectory() ? filesIn(entry) : [entry];
  });
}

// A bundle has another name than its sources, so all built code counts.
const outputs = [
  "dist",
  "build",
  "out",
  "coverage",
  ...(isIn(source, path.join(own, "src")) && /\.[cm]?tsx?$/.test(source) ? ["lib"] : []),
];
const written = outputs.flatMap((folder) => filesIn(path.join(own, folder)));
const built = written.filter((it) => CODE.test(it) || it.includes(`/${path.basename(source)}.`));
const downloaded = filesIn(deps).filter((it) => it.includes(`/node_modules/${name}/`) && CODE.test(it));
for (const file of [...built, ...downloaded].filter((it) => !/\.d\.[cm]?ts$/.test(it))) {
  console.log(file);
}
