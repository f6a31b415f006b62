// Usage: node host.cjs HOME RUNNER ARGUMENT...
// A host keeps what it can of the test runner loaded, and runs one test file for each request on descriptor 3.
// The results go to the file PIPELINE_RESULTS.
// When it cannot vouch that its next run would be like a new process's, it says that it is spent.
"use strict";
const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");
const { isHooked } = require("./launch.cjs");
const { hasProbedHere } = require("./preload.cjs");
const { downloaded, filesIn, inTree } = require("./project.cjs");

/**
 * @typedef {object} Plan
 * @property {string} file
 * @property {string[] | null} methods The ids of the chosen tests, or null for all.
 * @property {boolean} stopsAtFailure
 * @property {boolean} isTraced
 * @property {boolean} mayBeLight Whether a new context in a used worker will do, instead of the project's own pool.
 *
 * @typedef {{ plan: Plan } | { changed: string[] }} Request
 *
 * @typedef {object} Reply
 * @property {string} [refusal]
 * @property {number} [status]
 * @property {boolean} [isSpent]
 * @property {boolean} [wasLight]
 * @property {boolean} [isFresh] Whether the next test file would still get a process of its own.
 *
 * @typedef {object} Tool
 * @property {(plan: Plan) => Promise<Reply>} run
 * @property {(file: string) => boolean} forget Drops what it has cached of a file. False if it cannot.
 */

const SOURCE = /\.[cm]?[jt]sx?$/;
const CONFIGURATION = /(^|\/)(\.[^/]*|[^/]*\.(config|workspace|projects|preset)\.[^/]*)$/;
/** Both tools keep something of every run. */
const MOST_GROWTH = 800 << 20;

const [home, runner, ...options] = process.argv.slice(2);

/** @returns {Promise<Tool | string> | Tool} A text says why it cannot serve the project. */
function startTool() {
  if (isHooked(runner)) {
    return require("./hooked-host.cjs").start(runner, home, options);
  }
  return require(`./${runner}-host.cjs`).start(downloaded(runner, home), options);
}

async function serve() {
  const channel = new net.Socket({ fd: 3 });
  const send = (/** @type {Reply} */ reply) => channel.write(`${JSON.stringify(reply)}\n`);
  // Output is then all written before the reply, and a flood of it cannot pile up in memory.
  for (const stream of [process.stdout, process.stderr]) {
    Reflect.get(stream, "_handle")?.setBlocking?.(true);
  }
  const known = new Set(filesIn("."));
  const tool = await startTool();
  if (typeof tool === "string") {
    send({ refusal: tool });
    return;
  }
  const mostMemory = process.memoryUsage.rss() + MOST_GROWTH;
  // A file that comes or goes changes what imports lead to, and other kinds of files may be settings.
  const forget = (/** @type {string} */ file) => {
    const isEditedSource =
      known.has(file) && fs.existsSync(inTree(file)) && SOURCE.test(file) && !CONFIGURATION.test(file);
    return isEditedSource && !(inTree(file) in require.cache) && tool.forget(inTree(file));
  };
  send({});
  for await (const line of readline.createInterface({ input: channel })) {
    /** @type {Request} */
    const request = JSON.parse(line);
    if ("changed" in request) {
      send({ isSpent: !request.changed.every(forget) });
      continue;
    }
    const reply = await tool.run(request.plan);
    // Code of the project that the tool itself runs, as a plugin, must show in every test's trace.
    reply.isSpent ||= hasProbedHere() || process.memoryUsage.rss() > mostMemory;
    send(reply);
  }
  process.exit();
}

serve().catch((error) => {
  console.error(error);
  process.exit(1);
});
