// Starts Mocha or node:test with our hook in it, as the project's own script would. The plain command and the resident
// runner both come here, and every run has a new process.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { globAsRegex } = require("./globs.cjs");
const { downloaded, filesIn, inTree, isIn, manifestOf, programOf } = require("./project.cjs");
const { ownCall } = require("./scripts.cjs");

/**
 * @typedef {Omit<import("./recording.cjs").Orders, "results">} Wish
 * @typedef {object} Outcome
 * @property {number} status
 * @property {import("./results.cjs").FileResult[]} files
 * @property {string[]} dead The files whose process gave no results, or an exit code that they do not explain.
 */

/** The options of Node.js whose value may be the next argument. */
const TAKES_VALUE =
  /^(-r|-C|--(require|import|(experimental-)?loader|conditions|env-file|disable-warning|test-(reporter(-destination)?|concurrency|timeout|shard|isolation|(name|skip)-pattern|coverage-\w+)))$/;
/** Those that only a run of many files has, or that say how it reports. */
const LEFT_OUT = /^--(test$|watch|(experimental-)?test-(reporter|concurrency|shard|isolation|coverage|update))/;

class Hooked {
  /**
   * @param {string} runner
   * @param {string} home
   * @param {string[]} options The subject's own.
   * @param {string} folder For the files that pass between us and the hook.
   * @param {NodeJS.ProcessEnv} env
   */
  constructor(runner, home, options, folder, env) {
    const { program, given, variables } = ownCall(runner, home);
    this.runner = runner;
    this.home = home;
    this.folder = folder;
    this.program = program;
    // borp's options are not Node's.
    this.given = [...(program === "borp" ? [] : given), ...options];
    this.env = {
      ...env,
      ...variables,
      NODE_OPTIONS: `${variables.NODE_OPTIONS ?? ""} ${env.NODE_OPTIONS}`,
      PATH: [path.join(home, "node_modules/.bin"), "../node_modules/.bin"].map(inTree).concat(`${env.PATH}`).join(":"),
    };
  }

  /**
   * @param {Wish} wish
   * @returns {Outcome}
   */
  run(wish) {
    return this.runner === "mocha" ? this.#mocha(wish) : this.#nodeTest(wish);
  }

  /** @param {Wish} wish */
  #mocha(wish) {
    const program = programOf("mocha", this.home);
    const { version } = manifestOf(downloaded("mocha", this.home) ?? "");
    const serial = Number.parseInt(version) >= 8 ? ["--no-parallel"] : [];
    const given = this.given.filter((it) => !/^(-w|--watch|-p|--parallel)$/.test(it));
    const files = Object.keys(wish.chosen ?? {});
    // Mocha stops if it finds no file, as where the chosen one is the only one left.
    const spec = given.some((it) => !it.startsWith("-")) || fs.existsSync(inTree(`${this.home}/test`)) ? [] : files;
    const hook = ["--require", path.join(__dirname, "mocha-hook.cjs")];
    return this.#start([program, ...hook, ...serial, ...given, ...spec.map(inTree)], wish, files);
  }

  /** @param {Wish} wish */
  #nodeTest(wish) {
    const { options, patterns } = this.#nodeArguments();
    const log = path.join(this.folder, "log");
    // Tests that mock the output would see the reporter's.
    const reporter = ["--test-reporter=spec", `--test-reporter-destination=${log}`];
    const command = [`--require=${path.join(__dirname, "node-test-hook.cjs")}`, ...options, ...reporter];
    /** @type {Outcome} */
    const whole = { status: 0, files: [], dead: [] };
    for (const file of wish.chosen ? Object.keys(wish.chosen) : this.#find(patterns, options)) {
      if (!fs.existsSync(inTree(file))) {
        continue;
      }
      fs.writeFileSync(log, "");
      const chosen = { [file]: wish.chosen?.[file] ?? null };
      const { status, files, dead } = this.#start([...command, inTree(file)], { ...wish, chosen }, [file]);
      process.stdout.write(fs.readFileSync(log));
      whole.status ||= status;
      whole.files.push(...files);
      whole.dead.push(...dead);
    }
    return whole;
  }

  #nodeArguments() {
    const options = this.program === "tsx" ? ["--import=tsx"] : [];
    const patterns = this.program === "borp" ? ["**/*.test.{js,cjs,mjs}"] : [];
    for (let at = 0; at < this.given.length; at++) {
      const word = this.given[at];
      const option = TAKES_VALUE.test(word) ? [word, this.given[++at]] : [word];
      if (!word.startsWith("-")) {
        patterns.push(word);
      } else if (!LEFT_OUT.test(word)) {
        options.push(...option);
      }
    }
    return { options, patterns };
  }

  /**
   * The files that `node --test` would run.
   * @param {string[]} patterns
   * @param {string[]} options
   */
  #find(patterns, options) {
    const readsTypes = Reflect.get(process.features, "typescript") || /tsx|ts-node|-types|swc/.test(options.join(" "));
    const ending = readsTypes ? "?(c|m)[jt]s" : "?(c|m)js";
    const usual = [`**/{test,test-*,*[._-]test}.${ending}`, `**/test/**/*.${ending}`];
    const inFolder = (/** @type {string} */ folder) =>
      path.basename(folder) === "test" ? [`${folder}/**/*.${ending}`] : usual.map((glob) => `${folder}/${glob}`);
    const globs = patterns.map(path.normalize).flatMap((pattern) => {
      const stats = fs.statSync(path.resolve(inTree(this.home), pattern), { throwIfNoEntry: false });
      return stats?.isDirectory() ? inFolder(pattern).map(path.normalize) : [pattern];
    });
    const wanted = (patterns.length > 0 ? globs : usual).map(globAsRegex);
    const fits = (/** @type {string} */ file) => wanted.some((regex) => regex.test(path.relative(this.home, file)));
    const all = filesIn(this.home).filter(fits).sort();
    const ofPackage = all.filter((file) => isIn(file, process.env.PIPELINE_PACKAGE || "."));
    return ofPackage.length > 0 ? ofPackage : all;
  }

  /**
   * @param {string[]} command
   * @param {Wish} wish
   * @param {string[]} names The files that it runs, if they are known.
   * @returns {Outcome}
   */
  #start(command, wish, names) {
    const [orders, results] = ["orders.json", "hooked.json"].map((name) => path.join(this.folder, name));
    fs.rmSync(results, { force: true });
    fs.writeFileSync(orders, JSON.stringify({ ...wish, results }));
    const { status } = spawnSync(process.execPath, command, {
      cwd: inTree(this.home),
      env: { ...this.env, PIPELINE_ORDERS: orders },
      stdio: ["ignore", "inherit", "inherit"],
    });
    if (status === null || !fs.existsSync(results)) {
      return { status: 1, files: [], dead: names.length > 0 ? names : [this.home] };
    }
    /** @type {import("./results.cjs").FileResult[]} */
    const files = JSON.parse(fs.readFileSync(results, "utf8")).testResults;
    const hasFailed = files.some((it) => [it, ...it.assertionResults].some((result) => result.status === "failed"));
    return { status: Number(hasFailed || status !== 0), files, dead: status !== 0 && !hasFailed ? names : [] };
  }
}

module.exports = { Hooked };
