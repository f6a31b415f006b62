// Runs in Vitest's workers: leaves out the tests that the plan does not choose, and marks each test in the trace.
"use strict";
const { readFileSync } = require("node:fs");
const { asReported } = require("./results.cjs");

/**
 * @typedef {object} Task A file, a suite or a test.
 * @property {string} name
 * @property {string} mode
 * @property {boolean} [concurrent]
 * @property {Task} [suite]
 * @property {Task[]} [tasks]
 * @property {{ state: string }} [result]
 */

/**
 * @param {Task} task
 * @returns {string[]}
 */
function titles(task) {
  return task.suite ? [...titles(task.suite), task.name] : [task.name];
}

/**
 * @param {Task} task
 * @returns {boolean}
 */
function overlaps(task) {
  return Boolean(task.concurrent || task.tasks?.some(overlaps));
}

/**
 * @param {Task} task
 * @param {(test: Task) => boolean} isChosen
 * @returns {boolean} Whether any of it is chosen.
 */
function choose(task, isChosen) {
  const stays = task.tasks ? task.tasks.filter((inner) => choose(inner, isChosen)).length > 0 : isChosen(task);
  if (!stays && task.mode === "run") {
    task.mode = "skip";
  }
  return stays;
}

/**
 * @param {new (config: object) => Record<string, any>} Runner Vitest's own.
 * @param {string} planFile
 */
module.exports = (Runner, planFile) => {
  /** @type {import("./host.cjs").Plan} */
  const plan = JSON.parse(readFileSync(planFile, "utf8"));
  const idOf = (/** @type {Task} */ test) => asReported(`${plan.file}::${titles(test).join(" ")}`);
  /** @type {(method: string) => void} */
  const mark = Reflect.get(globalThis, "pipelineMark");
  const variables = { ...process.env };
  let [marksTests, isStopped] = [false, false];

  return class extends Runner {
    /** @param {Task[]} files */
    onBeforeRunFiles(files) {
      // What runs while tests overlap counts for the whole file.
      marksTests = plan.isTraced && !files.some(overlaps);
      const chosen = new Set(plan.methods);
      for (const task of plan.methods ? files.flatMap((file) => file.tasks ?? []) : []) {
        choose(task, (test) => chosen.has(idOf(test)));
      }
      return super.onBeforeRunFiles?.(files);
    }

    /** @param {Task[]} files */
    onAfterRunFiles(files) {
      // The contexts of light runs share their thread's variables.
      for (const name of Object.keys(process.env).filter((it) => !(it in variables))) {
        Reflect.deleteProperty(process.env, name);
      }
      Object.assign(process.env, variables);
      return super.onAfterRunFiles?.(files);
    }

    /** @param {Task} test */
    onBeforeRunTask(test) {
      if (isStopped) {
        test.mode = "skip";
      } else if (marksTests) {
        mark(test.mode === "run" ? idOf(test) : "");
      }
      return super.onBeforeRunTask?.(test);
    }

    /** @param {Task} test */
    onAfterRunTask(test) {
      isStopped ||= plan.stopsAtFailure && test.result?.state === "fail";
      if (marksTests) {
        mark("");
      }
      return super.onAfterRunTask?.(test);
    }
  };
};
