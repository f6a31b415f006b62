// Usage: node type-errors.cjs FILE...
// Prints what the project's own TypeScript says of these files. Checking a whole project would take far longer.
"use strict";
const { createRequire } = require("node:module");
const path = require("node:path");

/** @param {string} file */
function compilerFor(file) {
  try {
    return createRequire(file)("typescript");
  } catch {
    return undefined;
  }
}

/** @param {string} name */
function printErrors(name) {
  const file = path.resolve(name);
  const ts = compilerFor(file);
  const settings = ts?.findConfigFile?.(path.dirname(file), ts.sys.fileExists);
  if (!settings) {
    return;
  }
  const written = ts.readConfigFile(settings, ts.sys.readFile).config ?? {};
  const { options, fileNames } = ts.parseJsonConfigFileContent(written, ts.sys, path.dirname(settings));
  const declarations = fileNames.filter((/** @type {string} */ it) => it.endsWith(".d.ts"));
  // Reading the comments of the standard library would take a third of the time.
  const host = { ...ts.createCompilerHost(options), jsDocParsingMode: ts.JSDocParsingMode?.ParseForTypeErrors };
  const program = ts.createProgram([file, ...declarations], { ...options, noEmit: true }, host);
  for (const error of program.getSemanticDiagnostics(program.getSourceFile(file))) {
    console.log(`${name}:1: TS${error.code} ${ts.flattenDiagnosticMessageText(error.messageText, " ")}`);
  }
}

for (const name of process.argv.slice(2).filter((it) => /\.[cm]?tsx?$/.test(it))) {
  printErrors(name);
}
