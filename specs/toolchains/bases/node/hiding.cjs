// Keeps source files from the tests. The files are emptied, and only code that loads modules gets their real text.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const zlib = require("node:zlib");

/** @typedef {{ sources: Record<string, string>, tests: string[] }} Hidden The sources are in Base64, by their paths. */

const LOADER =
  /^node:internal\/modules\/|\/node_modules\/(jest-runtime|@jest\/transform|ts-jest|typescript|vite|vite-node|vitest|ts-node|tsx|pirates|@babel\/(register|core)|@swc-node\/register|esbuild-register)\//;

/**
 * Empties the files in PIPELINE_HIDE, and gives the variables with which `load` finds their text.
 * @param {string} folder
 * @param {string[]} given The runner's arguments, which name the test files.
 * @param {string[]} outputs What the project's build wrote, whose code is hidden too.
 * @returns {Record<string, string>}
 */
function hide(folder, given, outputs) {
  const { PIPELINE_HIDE: list, PIPELINE_HIDDEN: proof } = process.env;
  if (!list || !proof) {
    return {};
  }
  /** @type {Hidden} */
  const hidden = { sources: {}, tests: given.filter((it) => fs.existsSync(it)).map((it) => fs.realpathSync(it)) };
  const built = outputs.filter((file) => /\.[cm]?js(\.map)?$/.test(file));
  for (const file of new Set([...list.split("\n"), ...built].filter((it) => fs.existsSync(it)))) {
    hidden.sources[fs.realpathSync(file)] = fs.readFileSync(file, "base64");
    fs.truncateSync(file);
  }
  const saved = path.join(folder, "sources");
  fs.writeFileSync(saved, zlib.deflateSync(JSON.stringify(hidden)));
  fs.writeFileSync(proof, "");
  return { PIPELINE_SOURCES: saved };
}

/** @returns {Hidden | undefined} */
function load() {
  const saved = process.env.PIPELINE_SOURCES;
  return saved ? JSON.parse(zlib.inflateSync(fs.readFileSync(saved)).toString()) : undefined;
}

/** The file whose code called into this one, past built-in functions and wrappers of `fs`. */
function caller() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (/** @type {Error} */ _, /** @type {unknown} */ sites) => sites });
  Error.stackTraceLimit = 10;
  const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const files = sites.map((it) => it.getFileName());
  return files.find((it) => it && it !== __filename && !it.includes("/node_modules/graceful-fs/")) ?? "";
}

/** @param {Hidden} hidden */
function serveLoaders({ sources }) {
  /**
   * @param {unknown} file
   * @param {BufferEncoding | { encoding?: BufferEncoding }} [options]
   */
  function real(file, options) {
    const name = file instanceof URL ? fileURLToPath(file) : file;
    const source = typeof name === "string" ? sources[path.resolve(name)] : undefined;
    if (source === undefined || !LOADER.test(caller())) {
      return undefined;
    }
    const [bytes, encoding] = [
      Buffer.from(source, "base64"),
      typeof options === "string" ? options : options?.encoding,
    ];
    return encoding ? bytes.toString(encoding) : bytes;
  }
  fs.readFileSync = new Proxy(fs.readFileSync, {
    apply: (read, self, given) => real(given[0], given[1]) ?? Reflect.apply(read, self, given),
  });
  fs.promises.readFile = new Proxy(fs.promises.readFile, {
    apply: async (read, self, given) => real(given[0], given[1]) ?? Reflect.apply(read, self, given),
  });
}

/**
 * A function's text is source code too, so the test files get none.
 * @param {FunctionConstructor} functions
 * @param {Hidden} hidden
 */
function maskFunctions({ prototype }, { tests }) {
  const isTest = (/** @type {string} */ file) => tests.includes(file.startsWith("file:") ? fileURLToPath(file) : file);
  prototype.toString = new Proxy(prototype.toString, {
    apply: (show, self, given) => (isTest(caller()) ? "function () {}" : Reflect.apply(show, self, given)),
  });
}

module.exports = { hide, load, serveLoaders, maskFunctions };
