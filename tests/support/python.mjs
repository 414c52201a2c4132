// Python scripts, run in a provisioned workspace as an agent would run them.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Child } from "./process.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {{ env?: Record<string, string>, cwd?: string, flags?: string[] }} RunOptions */

/** Where the skill's client is, from a workspace. */
export const CLIENT_FOLDER = ".agents/skills/pearl-connect/scripts";

// `say` reports one value to the test. `failure` describes the error that an action raises.
// `pause` holds the script until the test calls `resume`.
const PRELUDE = `
import json, os, sys, time
def say(value):
    print(json.dumps(value), flush=True)
def failure(action):
    try:
        return {"returned": repr(action())}
    except Exception as error:
        return {"type": type(error).__name__, "text": str(error), **vars(error)}
def pause():
    say("paused")
    while not os.path.exists(f"resume-{os.getpid()}"):
        time.sleep(0.025)
`;

/**
 * A program of the environment that `tests/requirements.txt` pins.
 * @param {string} name
 */
export function pythonProgram(name) {
  const path = fileURLToPath(new URL(`../../target/venv/scripts/bin/${name}`, import.meta.url));
  if (!existsSync(path)) throw new Error(`${path} is missing: run \`tests/run pearl\``);
  return path;
}

let written = 0;

export class Script {
  #scope;
  #workspace;
  #path;

  /**
   * Writes the script into the workspace.
   * @param {Scope} scope
   * @param {string} workspace
   * @param {string} source It may be indented as a whole.
   */
  constructor(scope, workspace, source) {
    this.#scope = scope;
    this.#workspace = workspace;
    this.#path = join(workspace, `job_${++written}.py`);
    const [indent] = source.match(/^ *(?=\S)/m);
    writeFileSync(this.#path, PRELUDE + source.replaceAll(new RegExp(`^${indent}`, "gm"), ""));
  }

  /** @param {RunOptions} [options] */
  start({ env, cwd = this.#workspace, flags = [] } = {}) {
    const args = ["-c", 'cd "$0" && exec "$@"', cwd, pythonProgram("python"), ...flags, this.#path];
    const all = { PYTHONPATH: join(this.#workspace, CLIENT_FOLDER), ...env };
    const child = new Child(this.#scope, "/bin/sh", args, { env: all });
    return Object.assign(child, {
      paused: () => child.printed(/^"paused"$/m),
      resume: () => writeFileSync(join(cwd, `resume-${child.pid}`), ""),
      /** Waits for a clean end, and gives all that the script said. */
      async said() {
        const { code, stdout, stderr } = await child.exited();
        assert.equal(code, 0, stderr);
        const values = stdout.split("\n").slice(0, -1);
        return values.map((line) => JSON.parse(line)).filter((value) => value !== "paused");
      },
    });
  }

  /** @param {RunOptions} [options] */
  run(options) {
    return this.start(options).said();
  }
}
