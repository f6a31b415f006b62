// Keeps Jest loaded, with its compiled modules. As with `--runInBand`, each test file gets a new context and new modules.
"use strict";
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { watchLeaks } = require("./leaks.cjs");
const { mark } = require("./preload.cjs");
const { inTree } = require("./project.cjs");
const { asReported } = require("./results.cjs");

/**
 * Jest's objects, whose shapes differ between its versions.
 * @typedef {Record<string, any>} Loose
 * @typedef {import("./host.cjs").Plan} Plan
 */

const [OLDEST, NEWEST] = [27, 30];
/** Transformers whose output depends on nothing but the file's own text. */
const STATELESS = /\/node_modules\/(babel-jest|@swc\/jest|@sucrase\/jest-plugin|esbuild-jest)\//;
const RETRIES = Symbol.for("RETRY_TIMES");

/**
 * @param {Loose} config
 * @returns {string | undefined}
 */
function refusalOf({ runner, testRunner }) {
  if (!/(^|\/)jest-runner(\/|$)/.test(runner)) {
    return "the project has its own `runner` for Jest";
  }
  return testRunner.includes("/jest-circus/") ? undefined : "Jest's `testRunner` is not jest-circus";
}

/** @param {[string, string, Loose | undefined]} transform */
function isStateless([, transformer, options]) {
  return STATELESS.test(transformer) || (transformer.includes("/ts-jest/") && options?.isolatedModules === true);
}

/**
 * A transformer that checks types remembers other files, and the project's own environment may import its code.
 * @param {Loose} config
 */
function remembersNoCode({ transform, testEnvironment }) {
  return transform.every(isStateless) && testEnvironment.includes("/node_modules/");
}

/**
 * @param {Loose} block
 * @returns {Loose[]}
 */
function testsIn(block) {
  return block.children.flatMap((/** @type {Loose} */ child) => (child.children ? testsIn(child) : [child]));
}

/**
 * The outermost block stands for the file, and has no title.
 * @param {Loose} test
 * @returns {string[]}
 */
function titles(test) {
  return test.parent ? [...titles(test.parent), test.name] : [];
}

/**
 * Leaves out the tests that the plan does not choose, and marks each test in the trace.
 * @param {Plan} plan
 * @param {Loose} environment
 */
function follow(plan, environment) {
  const idOf = (/** @type {Loose} */ test) => asReported(`${plan.file}::${titles(test).join(" ")}`);
  const handleOwn = environment.handleTestEvent?.bind(environment);
  let [marksTests, isStopped] = [false, false];
  environment.handleTestEvent = (/** @type {Loose} */ event, /** @type {Loose} */ state) => {
    if (event.name === "run_start") {
      const [tests, chosen] = [testsIn(state.rootDescribeBlock), new Set(plan.methods)];
      // What runs while tests overlap counts for the whole file. Jest 27 does not say which tests do.
      const overlaps =
        tests.some((test) => test.concurrent) || /\.concurrent\b/.test(fs.readFileSync(inTree(plan.file), "utf8"));
      marksTests = plan.isTraced && !overlaps;
      for (const test of tests.filter((test) => plan.methods && !chosen.has(idOf(test)))) {
        test.mode = "skip";
      }
    } else if (event.name === "test_start" && isStopped) {
      event.test.mode = "skip";
    } else if (event.name === "test_start" && marksTests) {
      mark(idOf(event.test));
    } else if (["test_done", "test_skip", "test_todo"].includes(event.name)) {
      // A failure is not final while the test may be tried again.
      isStopped ||= plan.stopsAtFailure && event.test.errors.length > 0 && !environment.global[RETRIES];
      if (marksTests) {
        mark("");
      }
    }
    return handleOwn?.(event, state);
  };
}

/**
 * Shows each test environment to `see` before its file is loaded.
 * @param {string} testRunner
 * @param {(environment: Loose) => void} see
 */
function intercept(testRunner, see) {
  const loaded = require(testRunner);
  const run = loaded.default ?? loaded;
  Object.assign(require.cache[testRunner] ?? {}, {
    exports: (/** @type {Loose[]} */ ...given) => {
      see(given[2]);
      return run(...given);
    },
  });
}

/**
 * @param {string} home
 * @param {string[]} given
 * @returns {Promise<import("./host.cjs").Tool | string>}
 */
async function start(home, given) {
  const fromJest = createRequire(`${home}/`);
  const { version } = fromJest("./package.json");
  const major = Number.parseInt(version);
  if (major < OLDEST || major > NEWEST) {
    return `it serves Jest ${OLDEST} to ${NEWEST}, and this is ${version}`;
  }
  process.env.NODE_ENV ??= "test";
  const cli = path.dirname(fromJest.resolve("jest-cli"));
  const fromCli = createRequire(`${cli}/`);
  const places = ["run.js", "cli/index.js", "index.js"].map((file) => path.join(cli, file));
  const argv = await require(places.filter(fs.existsSync)[0]).buildArgv([...given, "--runTestsByPath"]);
  const projects = argv.projects ?? [process.cwd()];
  /** @type {{ configs: Loose[], globalConfig: Loose }} */
  const { configs, globalConfig } = await fromCli("jest-config").readConfigs(argv, projects);
  const refusal = configs.map(refusalOf).find(Boolean);
  if (refusal) {
    return refusal;
  }
  const { runCLI } = fromCli("@jest/core");
  const outlivesEdits = configs.every(remembersNoCode);
  const own = path.dirname(process.env.PIPELINE_RESULTS ?? "");
  const cacheDirectory = path.join(outlivesEdits ? path.dirname(own) : own, "cache");
  const hasGlobalSetup = [globalConfig, ...configs].some((config) => config.globalSetup || config.globalTeardown);
  /** @type {Plan} */
  let current;
  /** @type {(() => boolean) | undefined} */
  let hasLeaked;
  for (const testRunner of new Set(configs.map((config) => config.testRunner))) {
    intercept(testRunner, (environment) => {
      // By now Jest has made its own changes to Node's modules.
      hasLeaked ??= watchLeaks();
      follow(current, environment);
    });
  }

  return {
    // Jest knows a compiled module by its file's time, which some file systems round to seconds.
    forget: (file) => outlivesEdits && fs.statSync(file).mtimeMs % 1000 !== 0,

    async run(plan) {
      current = plan;
      if (plan.isTraced) {
        mark("");
      }
      const { results } = await runCLI({ ...argv, cacheDirectory, _: [inTree(plan.file)] }, projects);
      await new Promise((resolve) => setImmediate(resolve));
      return { status: Number(!results.success), isSpent: hasGlobalSetup || hasLeaked?.() };
    },
  };
}

module.exports = { start };
