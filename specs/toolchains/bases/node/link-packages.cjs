// Usage: node link-packages.cjs DEPS RUNNER
// Fills DEPS/visible/node_modules with links to the downloaded packages. A copy of the project gets none, so only the
// packages that depend on it can load it. The test runner's command leads to run.cjs.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const [deps, runner] = process.argv.slice(2);
const manifest = JSON.parse(fs.readFileSync("package.json", "utf8").trimStart());
const [downloads, visible] = [path.join(deps, "node_modules"), path.join(deps, "visible/node_modules")];

/** @param {string} folder */
function linkAll(folder) {
  fs.mkdirSync(path.join(visible, folder), { recursive: true });
  for (const name of fs.readdirSync(path.join(downloads, folder)).map((it) => path.join(folder, it))) {
    if (name === ".bin" || (folder === "" && name.startsWith("@"))) {
      linkAll(name);
    } else if (name !== manifest.name && name !== `.bin/${runner}` && !path.basename(name).startsWith(".")) {
      fs.symlinkSync(path.relative(path.join(visible, folder), path.join(downloads, name)), path.join(visible, name));
    }
  }
}

linkAll("");
const command = '#!/bin/sh\nexec node "$PIPELINE_TOOLS/run.cjs" "$0" "$@"\n';
fs.writeFileSync(path.join(visible, ".bin", runner), command, { mode: 0o755 });
// Without a manifest here, npm would look for one in the folders above.
const { allowScripts } = manifest;
fs.writeFileSync(path.join(deps, "package.json"), JSON.stringify({ private: true, allowScripts }));
