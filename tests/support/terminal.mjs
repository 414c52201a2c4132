// A program on a pseudo-terminal, with the test at the keyboard.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { atExit, defer } from "./scope.mjs";
import { until } from "./wait.mjs";

const RELAY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

export class Terminal {
  /** All that has been shown, with plain line ends. */
  screen = "";
  #seen = 0;
  #process;
  #code;

  /**
   * The terminal closes when the program ends.
   * @param {import("./scope.mjs").Scope} scope
   * @param {string[]} command
   * @param {Record<string, string>} env The program's whole environment.
   */
  constructor(scope, command, env) {
    const variables = Object.entries(env).map((pair) => pair.join("="));
    const child = (this.#process = spawn("python3", ["-c", RELAY, "/usr/bin/env", "-i", ...variables, ...command]));
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => (this.screen += text.replaceAll("\r", "")));
    }
    child.on("close", (code, signal) => (this.#code = code ?? signal));
    atExit(() => child.kill("SIGKILL"));
    defer(scope, () => child.kill("SIGKILL"));
  }

  /**
   * Waits for the next question, which must be `question`.
   * @param {string | RegExp} question
   * @returns {Promise<string>} What has been shown since the last answer.
   */
  async asked(question) {
    const isAsked = (text) => (typeof question === "string" ? text.endsWith(question) : question.test(text));
    const shown = await until(question, () => {
      assert.equal(this.#code, undefined, "the program has ended");
      const text = this.screen.slice(this.#seen);
      return isAsked(text) && text;
    }).catch((error) => assert.fail(`"${question}" was not asked (${error.message}):\n${this.screen}`));
    this.#seen = this.screen.length;
    return shown;
  }

  /** @param {string} line */
  type(line) {
    this.#process.stdin.write(`${line}\n`);
  }

  /**
   * @param {string | RegExp} question
   * @param {string} line
   * @returns {Promise<string>} What was shown between the last answer and this one.
   */
  async answer(question, line) {
    const shown = await this.asked(question);
    this.type(line);
    return shown;
  }

  /** Waits for the program to end with `code`. */
  async ended(code = 0) {
    await until("the program to end", () => this.#code !== undefined).catch(() => {});
    assert.equal(this.#code, code, this.screen);
  }
}
