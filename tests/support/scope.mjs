// Ties servers, processes and folders to the test, or the test file, that made them.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

/** @typedef {{ after(hook: () => unknown): void }} Scope A test's context, or `fileScope`. */

/** @type {Scope} Lasts until the last test of the file has ended. */
export const fileScope = { after };

const stacks = new WeakMap();

// A file that is interrupted, or whose set-up throws, never reaches its `after` hooks. In the second
// case the test runner dies without even an `exit` event.
const lastResorts = [];
for (const event of ["exit", "uncaughtExceptionMonitor"]) {
  process.on(event, () => {
    while (lastResorts.length > 0) lastResorts.pop()();
  });
}
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/**
 * Runs `cleanup` when this process ends, however it does.
 * @param {() => unknown} cleanup Synchronous, and harmless if the work is already done.
 */
export function atExit(cleanup) {
  lastResorts.push(cleanup);
}

/**
 * Runs `cleanup` when the scope ends. Last in, first out, so a process stops before its folder goes.
 * @param {Scope} scope
 * @param {() => unknown} cleanup
 */
export function defer(scope, cleanup) {
  if (!stacks.has(scope)) {
    stacks.set(scope, []);
    scope.after(() => unwind(stacks.get(scope)));
  }
  stacks.get(scope).push(cleanup);
}

async function unwind(stack) {
  const errors = [];
  while (stack.length > 0) {
    try {
      await stack.pop()();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

/**
 * Makes an empty folder that is removed when the scope ends.
 * @param {Scope} scope
 * @returns {string}
 */
export function tempDir(scope) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "purser-test-")));
  const remove = () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  defer(scope, remove);
  atExit(remove);
  return dir;
}
