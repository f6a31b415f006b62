// A pool for Vitest 4 whose one thread stays from run to run, as those of Vitest 3 do. Each run gets a new context.
"use strict";

/** @typedef {(...given: any[]) => void} Listener */

/** @param {new (options: object) => Record<string, any>} Worker Vitest's `VmThreadsPoolWorker`. */
module.exports = (Worker) => {
  class StayingWorker extends Worker {
    hasEnded = false;
    #isRunning = false;
    #isSetUp = false;
    /** @type {[string, Listener][]} */
    #listeners = [];

    async start() {
      if (!this.#isRunning) {
        await super.start();
        this.#isRunning = true;
        super.on("exit", () => {
          this.hasEnded = true;
        });
      }
    }

    async stop() {
      for (const [event, listener] of this.hasEnded ? [] : this.#listeners.splice(0)) {
        super.off(event, listener);
      }
    }

    /**
     * @param {string} event
     * @param {Listener} listener
     */
    on(event, listener) {
      this.#listeners.push([event, listener]);
      super.on(event, listener);
    }

    /** @param {{ type?: string }} message */
    send(message) {
      if (message.type === "stop" || (message.type === "start" && this.#isSetUp)) {
        const answer = { type: message.type === "stop" ? "stopped" : "started", __vitest_worker_response__: true };
        setImmediate(() => this.thread.emit("message", answer));
      } else {
        this.#isSetUp = true;
        super.send(message);
      }
    }
  }

  /** @type {StayingWorker | undefined} */
  let worker;
  return {
    name: "staying",
    /** @param {object} options */
    createPoolWorker(options) {
      worker = worker && !worker.hasEnded ? worker : new StayingWorker(options);
      return worker;
    },
  };
};
