// Loaded before one file of node:test. It chooses the tests, marks each in the trace, and writes the results.
// Node's reporters learn of a test only after it has run, so this reads the runner's own objects. A subtest cannot run
// without its parent, and so is a part of it.
"use strict";
const { createHook } = require("node:async_hooks");
const { rmSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { mark } = require("./preload.cjs");
const { inTree } = require("./project.cjs");
const { described, idOf, save, takeOrders, testResult } = require("./recording.cjs");

/**
 * Node's tests, suites and hooks, whose shapes differ between its versions.
 * @typedef {Record<string, any>} Loose
 * @typedef {import("./recording.cjs").Orders} Orders
 */

const isSuite = (/** @type {Loose} */ item) => item.constructor.name === "Suite";

/**
 * @param {Loose} item
 * @returns {boolean} Whether only suites are around it.
 */
function isOutermost({ parent, constructor: type }) {
  return Boolean(parent) && type.name !== "TestHook" && (!parent.parent || (isSuite(parent) && isOutermost(parent)));
}

/**
 * @param {Loose} item
 * @returns {string[]}
 */
function titles(item) {
  return item.parent ? [...titles(item.parent), item.name] : [];
}

/** @param {Loose} item */
function hasOwnFailure({ error }) {
  return Boolean(error) && !["subtestsFailed", "cancelledByParent"].includes(error.failureType);
}

/**
 * @param {Loose} test One that has failed.
 * @returns {string}
 */
function failureOf(test) {
  const { error, subtests } = test;
  const inner = subtests?.find((/** @type {Loose} */ it) => it.error && !it.isTodo);
  if (error?.failureType === "subtestsFailed" && inner) {
    return failureOf(inner);
  }
  for (let outer = test.parent; outer && !hasOwnFailure(test); outer = outer.parent) {
    if (hasOwnFailure(outer)) {
      return described(outer.error.cause ?? outer.error, true);
    }
  }
  const isThrown = /^(testCodeFailure|hookFailed|uncaughtException|unhandledRejection)$/.test(error?.failureType);
  return described(isThrown ? (error.cause ?? error) : error, error?.failureType === "hookFailed");
}

/** Says in the trace which test runs. What runs while the file loads, or once tests overlap, counts for all. */
class Markers {
  #running = "";
  #overlaps = false;
  #isLoading = true;

  constructor() {
    queueMicrotask(() => {
      this.#isLoading = false;
      this.resume();
    });
  }

  /** @param {string} id */
  begin(id) {
    this.#overlaps ||= this.#running !== "";
    this.#running = id;
    this.resume();
  }

  end() {
    this.#running = "";
    mark("");
  }

  resume() {
    mark(this.#overlaps || this.#isLoading ? "" : this.#running);
  }
}

/** @param {Orders} orders */
function install(orders) {
  const [[file, chosen]] = Object.entries(orders.chosen ?? {});
  const ids = new Set(chosen);
  /** @type {(item: Loose) => boolean} */
  const isChosen = (item) =>
    !chosen || (isSuite(item) ? item.subtests.some(isChosen) : ids.has(idOf(file, titles(item))));
  /** @type {Set<Loose>} The suites and outermost tests that have ended, and at last their root. */
  const ended = new Set();
  /** @type {string | undefined} */
  let uncaught;
  let [hasBegun, isStopped] = [false, false];

  /** @param {Loose} prototype That of all tests. */
  function intercept(prototype) {
    const { run, postRun, runHook } = prototype;
    const markers = orders.isTraced ? new Markers() : undefined;
    prototype.run = function (/** @type {unknown[]} */ ...given) {
      if (isOutermost(this)) {
        if (isStopped || !isChosen(this)) {
          Object.assign(this, { fn() {}, expectedAssertions: undefined, expectFailure: false }).skip();
        }
        markers?.begin(idOf(file, titles(this)));
      }
      return run.apply(this, given);
    };
    prototype.postRun = function (/** @type {unknown[]} */ ...given) {
      if (isOutermost(this) || (!this.parent && this.harness)) {
        ended.add(this);
        const hasFailed = this.error || this.subtests?.some((/** @type {Loose} */ it) => it.error && !it.isTodo);
        isStopped ||= orders.stopsAtFailure && Boolean(hasFailed) && !this.isTodo && !this.skipped;
        markers?.end();
      }
      return postRun.apply(this, given);
    };
    prototype.runHook = function (/** @type {string} */ hook, /** @type {unknown[]} */ ...given) {
      if (isOutermost(this) && isSuite(this) && !isChosen(this)) {
        return Promise.resolve();
      }
      if (!markers || hook !== "before" || this.parent) {
        return runHook.call(this, hook, ...given);
      }
      // The first test runs the file's own `before`.
      mark("");
      return runHook.call(this, hook, ...given).finally(() => markers.resume());
    };
  }

  /** @param {number} status */
  function report(status) {
    const all = [...ended];
    const isTest = (/** @type {Loose} */ item) => item.parent && !isSuite(item);
    const tests = all.filter((it) => isTest(it) && isChosen(it) && (!it.skipped || it.error) && !it.isTodo);
    const isComplete = hasBegun ? all.some((item) => !item.parent) : status === 0;
    if (!isComplete && (uncaught === undefined || tests.length > 0)) {
      rmSync(orders.results, { force: true });
      return;
    }
    const assertionResults = tests.map((test) => {
      const duration = test.endTime && test.startTime ? Number(test.endTime - test.startTime) / 1e6 : 0;
      return testResult(titles(test), duration, test.passed ? undefined : failureOf(test));
    });
    const outside = all.find((item) => !isTest(item) && hasOwnFailure(item) && !item.isTodo);
    const message = isComplete ? outside && failureOf(outside) : uncaught;
    save(orders, [
      { name: inTree(file), status: message ? "failed" : "passed", message: message ?? "", assertionResults },
    ]);
  }

  const watch = createHook({
    init(_id, type, _trigger, resource) {
      if (type === "Test" && !hasBegun) {
        hasBegun = true;
        watch.disable();
        intercept(Object.getPrototypeOf(resource));
      }
    },
  }).enable();
  process.on("uncaughtExceptionMonitor", (error) => {
    uncaught ??= described(error);
    // The runner may throw it again, which ends the process with no `exit` event.
    report(1);
  });
  process.on("exit", report);
}

const orders = isMainThread ? takeOrders() : undefined;
if (orders) {
  // Children inherit these options, which are not the project's.
  process.execArgv = process.execArgv.filter((it) => !/^--test-reporter/.test(it) && !it.includes(__filename));
  if (orders.isTraced) {
    mark("");
  }
  install(orders);
}
