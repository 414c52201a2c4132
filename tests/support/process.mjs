// Child processes. Each is signalled only through its own handle, and none outlives its scope.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { atExit, defer } from "./scope.mjs";
import { until } from "./wait.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {{ code: number | null, signal: string | null, stdout: string, stderr: string }} Exit */

const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));

/**
 * The path of one of the workspace's debug executables.
 * @param {string} name
 * @param {string} [override] Used instead, when given.
 * @returns {string}
 */
export function builtBinary(name, override) {
  const target = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR || "target");
  const path = override ? resolve(override) : resolve(target, "debug", name);
  if (!existsSync(path)) throw new Error(`${path} is missing: run \`cargo build --workspace\``);
  return path;
}

/** A running program and all that it has printed. */
export class Child {
  stdout = "";
  stderr = "";
  #name;
  #process;
  #ending;

  /**
   * @param {Scope} scope
   * @param {string} command
   * @param {string[]} args
   * @param {{ env?: Record<string, string>, input?: string }} [options] `env` is the whole
   *   environment: the developer's proxy settings and `PURSER_*` variables never reach a child.
   */
  constructor(scope, command, args, { env = {}, input = "" } = {}) {
    this.#name = [basename(command), ...args].join(" ");
    const child = (this.#process = spawn(command, args, { env }));
    atExit(() => child.kill("SIGKILL"));
    child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    child.on("error", (error) => (this.stderr += error.message));
    child.on("close", (code, signal) => (this.#ending = { code, signal }));
    // A program may exit without reading its input.
    child.stdin.on("error", () => {}).end(input);
    defer(scope, () => this.signal("SIGKILL"));
  }

  get pid() {
    return this.#process.pid;
  }

  get hasExited() {
    return this.#ending !== undefined;
  }

  /**
   * Waits for `pattern` in the complete lines of stdout. Fails if the program exits first.
   * @param {RegExp} pattern
   * @returns {Promise<RegExpMatchArray>}
   */
  printed(pattern) {
    return until(`\`${this.#name}\` to print ${pattern}`, () => {
      const match = this.stdout.slice(0, this.stdout.lastIndexOf("\n") + 1).match(pattern);
      if (!match && this.hasExited) {
        throw new Error(`\`${this.#name}\` ended with ${this.#ending.code}:\n${this.stderr}`);
      }
      return match;
    });
  }

  /** @returns {Promise<Exit>} */
  async exited() {
    await until(`\`${this.#name}\` to exit`, () => this.hasExited);
    return { ...this.#ending, stdout: this.stdout, stderr: this.stderr };
  }

  /**
   * Sends a signal, unless the program has ended, and waits for it to end.
   * @param {NodeJS.Signals} signal
   * @returns {Promise<Exit>}
   */
  signal(signal) {
    this.#process.kill(signal);
    return this.exited();
  }
}
