// Ties servers, processes and folders to the test, or the test file, that made them.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

/** @typedef {{ after(hook: () => unknown): void }} Scope A test's context, or `fileScope`. */

/** @type {Scope} Lasts until the last test of the file has ended. */
export const fileScope = { after };

const stacks = new WeakMap();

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
  defer(scope, () => rmSync(dir, { recursive: true, force: true }));
  return dir;
}
