// Waiting for conditions. Deadlines only turn a hang into a failure; no test depends on their length.
import { setTimeout as pause } from "node:timers/promises";

const DEADLINE_MS = 60_000;
const RECHECK_MS = 25;

/**
 * Calls `check` until it gives something truthy, and returns that.
 * @template T
 * @param {string} what Completes "gave up waiting for ...".
 * @param {() => T | Promise<T>} check
 * @returns {Promise<T>}
 */
export async function until(what, check) {
  const deadline = performance.now() + DEADLINE_MS;
  for (;;) {
    const found = await check();
    if (found) return found;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await pause(RECHECK_MS);
  }
}

/** Holds a seller's handler at one point until the test lets it go on. */
export class Gate {
  #arrivals = 0;
  #open;
  #opened = new Promise((resolve) => (this.#open = resolve));

  /** For the handler: returns once the gate is open. */
  async pass() {
    this.#arrivals += 1;
    await this.#opened;
  }

  /** For the test: returns once `count` handlers have come to the gate. */
  async reached(count = 1) {
    await until(`${count} request(s) at the gate`, () => this.#arrivals >= count);
  }

  open() {
    this.#open();
  }
}
