// Keeps Vitest's main process, with its compiled modules. Each test file gets a new worker of the project's own pool or,
// in a light run, a new context in a worker that stays.
"use strict";
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { checksTypes } = require("./launch.cjs");
const { inTree } = require("./project.cjs");
const stayingPool = require("./vitest-pool.cjs");

/**
 * Vitest's objects, whose shapes differ between its versions.
 * @typedef {Record<string, any>} Loose
 */

const [OLDEST, NEWEST] = [1, 5];
/** By version, the pool of a light run. Earlier versions cannot choose one for a single run. */
const LIGHT_POOLS = new Map([
  [3, "vmThreads"],
  [4, "staying"],
]);
const POOLS = ["forks", "threads", "vmForks", "vmThreads"];

/**
 * @param {Loose} config
 * @returns {string | undefined}
 */
function refusalOf({ browser, typecheck, runner, pool, poolMatchGlobs }) {
  if (browser?.enabled) {
    return "the tests run in a browser";
  }
  if (typecheck?.enabled && checksTypes) {
    return "Vitest is set to check types, which takes a run of the compiler";
  }
  if (runner) {
    return "the project has its own `runner` for Vitest";
  }
  return POOLS.includes(pool) && !poolMatchGlobs?.length ? undefined : "the project has its own pool for Vitest";
}

/**
 * Writes the module that workers load as their `runner`. Under `node_modules`, Vite leaves it alone.
 * @param {string} home
 * @param {string} folder
 */
function writeRunner(home, folder) {
  const url = (/** @type {string} */ file) => JSON.stringify(pathToFileURL(file).href);
  const file = path.join(folder, "node_modules/runner.mjs");
  const hasMoved = fs.readFileSync(path.join(home, "dist/index.js"), "utf8").includes("TestRunner");
  const [name, from] = hasMoved ? ["TestRunner", "dist/index.js"] : ["VitestTestRunner", "dist/runners.js"];
  const lines = [
    `import { ${name} } from ${url(path.join(home, from))};`,
    `import following from ${url(path.join(__dirname, "vitest-runner.cjs"))};`,
    `export default following(${name}, ${JSON.stringify(path.join(folder, "plan.json"))});`,
  ];
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, lines.join("\n"));
  return file;
}

/**
 * Vitest chooses a place for compiled modules as it starts. The usual one is emptied between requests.
 * @param {string} folder
 * @param {() => Promise<Loose>} create
 */
async function withTemporaryFolder(folder, create) {
  const usual = process.env.TMPDIR;
  process.env.TMPDIR = folder;
  const vitest = await create();
  Reflect.deleteProperty(process.env, "TMPDIR");
  Object.assign(process.env, usual === undefined ? {} : { TMPDIR: usual });
  return vitest;
}

/** @param {string} file */
function stampOf(file) {
  const stats = fs.existsSync(file) ? fs.statSync(file) : undefined;
  return stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
}

/** What Vite and Vitest have compiled. */
class Modules {
  /** @type {Map<string, string | undefined>} */
  #stamps = new Map();
  #vitest;
  #graphs;

  /** @param {Loose} vitest */
  constructor(vitest) {
    this.#vitest = vitest;
    /** @type {Loose[]} */
    const servers = vitest.projects.map((/** @type {Loose} */ project) => project.vite ?? project.server);
    this.#graphs = servers
      .flatMap((server) => Object.values(server.environments ?? [server]))
      .map((it) => it.moduleGraph);
  }

  /** @param {string} file */
  forget(file) {
    this.#stamps.delete(file);
    this.#vitest.invalidateFile?.(file);
    for (const graph of this.#graphs) {
      graph.onFileChange(file);
    }
    for (const { vitenode } of this.#vitest.projects) {
      for (const cache of Object.values(vitenode?.fetchCaches ?? {})) {
        cache.delete(file);
      }
    }
  }

  stamp() {
    for (const file of this.#graphs.flatMap((graph) => [...graph.fileToModulesMap.keys()])) {
      if (path.isAbsolute(file) && !file.includes("/node_modules/") && !this.#stamps.has(file)) {
        this.#stamps.set(file, stampOf(file));
      }
    }
  }

  /** No request tells of the modules that tests write. */
  forgetRewritten() {
    for (const [file, stamp] of this.#stamps) {
      if (stamp === undefined || stamp !== stampOf(file)) {
        this.forget(file);
      }
    }
  }
}

/**
 * @param {string} home
 * @param {string[]} given
 * @returns {Promise<import("./host.cjs").Tool | string>}
 */
async function start(home, given) {
  const { version } = createRequire(`${home}/`)("./package.json");
  const major = Number.parseInt(version);
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  const api = major >= OLDEST && major <= NEWEST && (await import(pathToFileURL(path.join(home, "dist/node.js")).href));
  if (!api?.parseCLI) {
    return `it serves Vitest 1.6 to ${NEWEST}, and this is ${version}`;
  }
  const { exclude, ...options } = api.parseCLI(["vitest", ...given]).options;
  const oneWorker = major < 4 ? { minWorkers: 1, maxWorkers: 1 } : {};
  const cliExclude = exclude && [exclude].flat();
  const folder = path.dirname(process.env.PIPELINE_RESULTS ?? "");
  const all = { ...options, ...oneWorker, cliExclude, run: true, watch: false };
  const vitest = await withTemporaryFolder(folder, () => api.createVitest("test", all));
  /** @type {Loose[]} */
  const configs = vitest.projects.map((/** @type {Loose} */ project) => project.config);
  const refusal = configs.map(refusalOf).find(Boolean);
  if (refusal) {
    return refusal;
  }
  const runner = writeRunner(home, folder);
  for (const config of configs) {
    config.runner = runner;
    config.poolRunner = api.VmThreadsPoolWorker && stayingPool(api.VmThreadsPoolWorker);
  }
  await vitest.report("onInit", vitest);
  /** @type {Loose[]} */
  const specifications = await (vitest.globTestSpecifications ?? vitest.globTestFiles).call(vitest);
  const modules = new Modules(vitest);
  const settings = [vitest, ...vitest.projects].flatMap((it) => (it.vite ?? it.server).config.configFileDependencies);
  const hasGlobalSetup = [vitest.config, ...configs].some((config) => config.globalSetup?.length > 0);
  const isolates = (/** @type {Loose} */ { pool, isolate, poolOptions }) =>
    !pool.startsWith("vm") && isolate !== false && poolOptions?.[pool]?.isolate !== false;
  const reusesWorkers = ![vitest.config, ...configs].every(isolates);
  const isFresh = configs.every(({ pool }) => pool === "forks" || pool === "vmForks");
  const inLightPool = (/** @type {Loose} */ { project, moduleId }) =>
    project.createSpecification(moduleId, undefined, LIGHT_POOLS.get(major));

  return {
    forget(file) {
      modules.forget(file);
      // A test in a source file may come or go with an edit.
      return !settings.includes(file) && !configs.some((config) => config.includeSource?.length > 0);
    },

    async run(plan) {
      fs.writeFileSync(path.join(folder, "plan.json"), JSON.stringify(plan));
      modules.forgetRewritten();
      vitest.state.filesMap.clear();
      vitest.state.idMap.clear();
      process.exitCode = 0;
      const own = specifications.filter((it) => (it.moduleId ?? it[1]) === inTree(plan.file));
      const wasLight = plan.mayBeLight && LIGHT_POOLS.has(major) && !hasGlobalSetup;
      const chosen = wasLight ? own.map(inLightPool) : own;
      await (vitest.runTestSpecifications ?? vitest.runFiles).call(vitest, chosen, false);
      modules.stamp();
      if (hasGlobalSetup) {
        await vitest.close();
      } else if (reusesWorkers && !wasLight) {
        await vitest.pool?.close?.();
        vitest.pool = undefined;
      }
      return { status: Number(process.exitCode), isFresh, wasLight, isSpent: hasGlobalSetup };
    },
  };
}

module.exports = { start };
