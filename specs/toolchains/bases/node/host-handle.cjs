// The resident runner's hold on a host: it starts one, holds it to its limits, and ends all that it started.
"use strict";
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const { argumentsFor, variablesFor } = require("./launch.cjs");
const { hasStrays } = require("./processes.cjs");
const { inTree } = require("./project.cjs");

/**
 * @typedef {{ home: string, runner: string, given: string[], folder: string }} Setting
 * @typedef {{ seconds: number, bytes: number }} Limits
 * @typedef {import("./host.cjs").Reply & { breakdown?: string }} Reply
 * @typedef {object} Run
 * @property {string} [breakdown]
 * @property {number} [status] The exit code that the tool would have.
 * @property {import("./results.cjs").FileResult[]} files
 * @property {boolean} [wasLight]
 * @property {string} log
 * @property {number} printed
 * @property {number} seconds
 */

const LOG_BYTES = 64 << 10;
/** For what runs no test. */
const PATIENT = { seconds: 60, bytes: 64 << 20 };

class Host {
  /** @type {string | undefined} Why it cannot run this project's tests. */
  refusal;
  #results;
  #child;
  #channel;
  #exited;
  #isUsable = true;
  #isFresh = true;
  #isWarm = false;
  #secondsToStart = 0;
  #log = Buffer.alloc(0);
  #printed = 0;
  #mostBytes = PATIENT.bytes;
  /** @type {(reply: Reply) => void} */
  #settle = () => {};

  /** @param {Setting} setting */
  static async start(setting) {
    const [started, host] = [performance.now(), new Host(setting)];
    const { breakdown, refusal } = await host.#reply(PATIENT);
    const lastWords = () => host.#log.toString().trim().replace(/\s+/g, " ").slice(-300);
    host.refusal = breakdown ? `${setting.runner} does not start (${breakdown}): ${lastWords()}` : refusal;
    host.#secondsToStart = (performance.now() - started) / 1000;
    return host;
  }

  /** @param {Setting} setting */
  constructor({ home, runner, given, folder }) {
    this.home = home;
    const own = path.join(folder, "host");
    fs.rmSync(own, { recursive: true, force: true });
    fs.mkdirSync(own, { recursive: true });
    this.#results = path.join(own, "results.json");
    const command = [path.join(__dirname, "host.cjs"), home, runner, ...argumentsFor(runner, given, this.#results)];
    // With Node's own channel, tests would find a `process.send` that the plain tool does not have.
    this.#child = spawn(process.execPath, command, {
      cwd: inTree(home),
      env: variablesFor(this.#results),
      stdio: ["ignore", "pipe", "pipe", "pipe"],
      detached: true,
    });
    this.#channel = /** @type {import("node:net").Socket} */ (this.#child.stdio[3]);
    this.#child.stdout?.on("data", (chunk) => this.#take(chunk));
    this.#child.stderr?.on("data", (chunk) => this.#take(chunk));
    // A broken channel means that the host has ended, which is noticed below.
    this.#channel.on("error", () => {});
    const replies = readline.createInterface({ input: this.#channel }).on("error", () => {});
    replies.on("line", (line) => this.#settle(JSON.parse(line)));
    this.#exited = new Promise((resolve) => this.#child.on("exit", resolve)).then(() => {
      this.#isUsable = false;
      this.#killGroup();
      this.#settle({ breakdown: "crash" });
    });
  }

  /** @param {boolean} needsNewProcess */
  canServe(needsNewProcess) {
    return this.#isUsable && (this.#isFresh || !needsNewProcess) && fs.existsSync(path.dirname(this.#results));
  }

  /** @param {string[]} changed The files that differ from those that it last saw. */
  async forget(changed) {
    if (this.#isUsable && changed.length > 0) {
      await this.#ask({ changed }, PATIENT);
    }
  }

  /**
   * @param {import("./host.cjs").Plan} plan
   * @param {Limits} limits
   * @returns {Promise<Run>}
   */
  async run(plan, { seconds, bytes }) {
    if (this.refusal) {
      await this.end();
      return { breakdown: "crash", files: [], log: this.refusal, printed: 0, seconds: 0 };
    }
    fs.rmSync(this.#results, { force: true });
    // A first run also loads the tool's compilers.
    const allowance = this.#isWarm ? 0 : this.#secondsToStart * 2;
    const started = performance.now();
    const reply = await this.#ask({ plan }, { seconds: seconds + allowance, bytes });
    const took = (performance.now() - started) / 1000;
    this.#isWarm = true;
    this.#isFresh = reply.isFresh === true;
    if (hasStrays(Number(this.#child.pid), this.#isFresh)) {
      await this.end();
    }
    const breakdown = reply.breakdown ?? (fs.existsSync(this.#results) ? undefined : "crash");
    const files = breakdown ? [] : JSON.parse(fs.readFileSync(this.#results, "utf8")).testResults;
    const [log, printed] = [this.#log.toString(), this.#printed];
    return { breakdown, status: reply.status, wasLight: reply.wasLight, files, log, printed, seconds: took };
  }

  async end() {
    if (this.#child.exitCode === null && this.#child.signalCode === null) {
      this.#killGroup();
    }
    await this.#exited;
    for (const stream of this.#child.stdio) {
      stream?.destroy();
    }
  }

  #killGroup() {
    try {
      process.kill(-Number(this.#child.pid), "SIGKILL");
    } catch {
      // Nothing is left of it.
    }
  }

  /** @param {Buffer} chunk */
  #take(chunk) {
    this.#log = Buffer.concat([this.#log, chunk]).subarray(-LOG_BYTES);
    this.#printed += chunk.length;
    if (this.#printed > this.#mostBytes) {
      this.#settle({ breakdown: "output-flood" });
    }
  }

  /**
   * @param {import("./host.cjs").Request} request
   * @param {Limits} limits
   */
  async #ask(request, limits) {
    this.#log = Buffer.alloc(0);
    this.#printed = 0;
    this.#channel.write(`${JSON.stringify(request)}\n`);
    const reply = await this.#reply(limits);
    if (reply.breakdown || reply.isSpent) {
      await this.end();
    }
    return reply;
  }

  /**
   * @param {Limits} limits
   * @returns {Promise<Reply>}
   */
  async #reply({ seconds, bytes }) {
    this.#mostBytes = bytes;
    const longest = 2 ** 31 - 1;
    const timer = setTimeout(() => this.#settle({ breakdown: "timeout" }), Math.min(seconds * 1000, longest));
    const reply = await new Promise((resolve) => {
      this.#settle = resolve;
    });
    clearTimeout(timer);
    // Output that was written before the reply is read in the same turn of the event loop.
    await new Promise((resolve) => setImmediate(resolve));
    return reply;
  }
}

module.exports = { Host };
