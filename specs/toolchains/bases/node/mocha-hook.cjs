// Mocha loads this first. It chooses the files and tests, marks each test in the trace, and writes the results.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { mark } = require("./preload.cjs");
const { TREE, downloaded, inTree, isIn } = require("./project.cjs");
const { described, idOf, save, takeOrders, testResult } = require("./recording.cjs");

/**
 * Mocha's objects, whose shapes differ between its versions.
 * @typedef {Record<string, any>} Loose
 * @typedef {import("./recording.cjs").Orders} Orders
 */

const DEFINES_TESTS = /(?<![.\w])(describe|context|suite|it|specify|test)(\.\w+)?\s*\(/;
const SETS_UP = /^\s*(before|after)(Each)?\s*\(|\bglobal(This)?\.\w+\s*=|\bchai\W*\.(use|should|config)\b/m;

const { exit } = process;
/** @type {Map<string, import("./results.cjs").FileResult>} */
const results = new Map();
/** @type {WeakMap<Loose, string>} The file that was being loaded when each outermost test or suite was defined. */
const origins = new WeakMap();

/** @param {string} file */
function resultOf(file) {
  const result = results.get(file) ?? { name: inTree(file), status: "passed", message: "", assertionResults: [] };
  results.set(file, result);
  return result;
}

/**
 * @param {string} file
 * @param {unknown} error
 */
function failFile(file, error) {
  Object.assign(resultOf(file), { status: "failed", message: described(error) });
}

/**
 * @param {Loose} item A test, a hook or a suite.
 * @returns {string}
 */
function fileOf(item) {
  const outer = item.parent && !item.parent.root ? fileOf(item.parent) : undefined;
  return outer ?? origins.get(item) ?? (item.file ? path.relative(TREE, item.file) : [...results.keys()][0]);
}

/**
 * @param {Loose} item
 * @returns {string[]}
 */
function titles(item) {
  return item.parent ? [...titles(item.parent), item.title] : [];
}

/**
 * @param {Loose} suite
 * @returns {Loose[]}
 */
function testsIn(suite) {
  return [...suite.tests, ...suite.suites.flatMap(testsIn)];
}

/**
 * The chosen files, after those of the suite that only set up the others.
 * @param {Loose} mocha
 * @param {Orders} orders
 * @returns {string[]}
 */
function filesToLoad({ files, options }, { chosen }) {
  const first = [options?.file ?? []].flat().map((file) => path.resolve(file));
  const setsUp = (/** @type {string} */ file) => {
    const text = fs.readFileSync(file, "utf8");
    return first.includes(file) || (SETS_UP.test(text) && !DEFINES_TESTS.test(text));
  };
  /** @type {string[]} */
  const all = files.map((/** @type {string} */ file) => path.resolve(file));
  if (chosen) {
    const own = Object.keys(chosen).map(inTree);
    return [...all.filter((file) => !own.includes(file) && setsUp(file)), ...own.filter(fs.existsSync)];
  }
  const ofPackage = (/** @type {string} */ file) =>
    isIn(path.relative(TREE, file), process.env.PIPELINE_PACKAGE || ".");
  return all.some(ofPackage) ? all.filter((file) => ofPackage(file) || setsUp(file)) : all;
}

/**
 * Gives Mocha a file at a time, so that one which does not load costs only its own tests.
 * @param {Loose} mocha
 * @param {Orders} orders
 * @returns {Generator<(error?: unknown) => void>} What to call once the file is loaded, or has failed to.
 */
function* eachFile(mocha, orders) {
  const root = mocha.suite;
  const all = filesToLoad(mocha, orders);
  root.bail(orders.stopsAtFailure);
  for (const file of all) {
    const name = path.relative(TREE, file);
    const [tests, suites] = [root.tests.length, root.suites.length];
    mocha.files = [file];
    resultOf(name);
    yield (...errors) => {
      if (errors.length > 0) {
        root.tests.splice(tests);
        root.suites.splice(suites);
        console.error(errors[0]);
        failFile(name, errors[0]);
      }
      for (const item of [...root.tests.slice(tests), ...root.suites.slice(suites)]) {
        origins.set(item, name);
      }
    };
  }
  mocha.files = all;
}

/**
 * @param {Loose} suite
 * @param {(test: Loose) => boolean} isChosen
 */
function prune(suite, isChosen) {
  suite.tests = suite.tests.filter(isChosen);
  for (const inner of suite.suites) {
    prune(inner, isChosen);
  }
  suite.suites = suite.suites.filter((/** @type {Loose} */ inner) => testsIn(inner).length > 0);
}

/**
 * @param {Loose} runner
 * @param {Orders} orders
 */
function follow(runner, { chosen, isTraced }) {
  const id = (/** @type {Loose} */ test) => idOf(fileOf(test), titles(test));
  /** @param {Loose} test @param {string} [failure] */
  const record = (test, failure) =>
    resultOf(fileOf(test)).assertionResults.push(testResult(titles(test), test.duration ?? 0, failure));
  runner.on("start", () => {
    if (chosen) {
      const ids = new Set(Object.values(chosen).flat());
      prune(runner.suite, (test) => chosen[fileOf(test)] === null || ids.has(id(test)));
    }
  });
  runner.on("pass", (/** @type {Loose} */ test) => record(test));
  runner.on("fail", (/** @type {Loose} */ item, /** @type {unknown} */ error) => {
    if (item.type === "test") {
      record(item, described(error));
      return;
    }
    // A hook that fails keeps the rest of its suite from running.
    const suite = item.type === "hook" ? testsIn(item.parent) : [];
    const stopped = suite.filter((test) => !test.state && !test.isPending?.());
    for (const test of stopped) {
      record(test, described(error, true));
    }
    if (stopped.length === 0) {
      failFile(fileOf(suite.at(-1) ?? item), error);
    }
  });
  if (isTraced) {
    runner.on("test", (/** @type {Loose} */ test) => mark(id(test)));
    runner.on("hook", (/** @type {Loose} */ hook) => /^"(before|after) all"/.test(hook.title) && mark(""));
    runner.on("suite end", () => mark(""));
  }
}

/** @param {Orders} orders */
function install(orders) {
  const loaded = require(downloaded("mocha", path.relative(TREE, ".") || ".") ?? "mocha");
  const Mocha = loaded.Mocha ?? loaded.default ?? loaded;
  const { loadFiles, loadFilesAsync, run } = Mocha.prototype;
  const runSuites = Mocha.Runner.prototype.run;
  // A test may start a Mocha of its own.
  const restore = () => Object.assign(Mocha.prototype, { loadFiles, loadFilesAsync, run });

  Mocha.prototype.loadFiles = function () {
    restore();
    for (const done of eachFile(this, orders)) {
      try {
        loadFiles.call(this);
        done();
      } catch (error) {
        done(error);
      }
    }
  };
  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = async function (/** @type {unknown} */ options) {
      Object.assign(Mocha.prototype, { loadFiles, loadFilesAsync });
      for (const done of eachFile(this, orders)) {
        await loadFilesAsync.call(this, options).then(() => done(), done);
      }
    };
  }
  Mocha.prototype.run = function () {
    Mocha.prototype.run = run;
    return run.call(this, (/** @type {number} */ failures) => {
      const files = [...results.values()];
      save(orders, files);
      exit(Number(failures > 0 || files.some((file) => file.status === "failed")));
    });
  };
  Mocha.Runner.prototype.run = function (/** @type {unknown[]} */ ...given) {
    Mocha.Runner.prototype.run = runSuites;
    follow(this, orders);
    return runSuites.apply(this, given);
  };
}

const orders = takeOrders();
if (orders) {
  if (orders.isTraced) {
    mark("");
  }
  install(orders);
}
