// Stand-ins for the programs that open a session. They record how they were started, and show nothing.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/**
 * @typedef {object} Start
 * @property {string} name
 * @property {string[]} args
 * @property {string} cwd
 * @property {Record<string, string>} env
 * @property {boolean} piped Whether any standard stream led anywhere but to a device.
 */

export class Desktop {
  #bin;
  #record;
  #installed = new Set();

  /** @param {import("./pearl.mjs").Pearl} pearl Whose `PATH` the programs go on. */
  constructor(pearl) {
    this.#bin = pearl.bin;
    this.#record = join(pearl.dir, "started.jsonl");
  }

  /** Removes every program, and forgets what was started. */
  clear() {
    for (const path of [...this.#installed, this.#record]) rmSync(path, { force: true });
  }

  /**
   * The link opener.
   * @param {string[]} schemes Those that have a handler. It fails on the others, as the real one does.
   */
  addOpener(schemes) {
    this.#add("xdg-open", `process.exit(${JSON.stringify(schemes)}.includes(args[0].split(":")[0]) ? 0 : 4);`);
  }

  /** A login shell that reads no profile, which could put real programs on the `PATH`. */
  addShell(name = "bash") {
    this.#add(name, `run("/bin/sh", ["-c", ...args.slice(args.findIndex((arg) => /^-\\w*c$/.test(arg)) + 1)]);`);
  }

  /**
   * A terminal, which runs its arguments from the shell's name on.
   * @param {string} name
   * @param {"runs" | "fails" | "stays open"} [behaviour] One that stays open does so until it is removed.
   */
  addTerminal(name, behaviour = "runs") {
    const bodies = {
      runs: `const at = args.findIndex((arg) => /(^|\\/)(ba|z)sh$/.test(arg)); run(args[at], args.slice(at + 1));`,
      fails: "process.exit(1);",
      "stays open": "setInterval(() => fs.existsSync(__filename) || process.exit(0), 25);",
    };
    this.#add(name, bodies[behaviour]);
  }

  addCodex() {
    this.#add("codex", "");
  }

  /**
   * @param {string} [name] Only this program's.
   * @returns {Start[]} Oldest first.
   */
  starts(name) {
    const lines = existsSync(this.#record) ? readFileSync(this.#record, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line)).filter((start) => name === undefined || start.name === name);
  }

  /** The links that the opener was given. */
  links() {
    return this.starts("xdg-open").map(({ args }) => args[0]);
  }

  #add(name, body) {
    const script = `#!${process.execPath}
      const fs = require("node:fs");
      const args = process.argv.slice(2);
      const run = (...call) => process.exit(require("node:child_process").spawnSync(...call).status ?? 1);
      const piped = [0, 1, 2].some((stream) => !fs.fstatSync(stream).isCharacterDevice());
      const start = { name: ${JSON.stringify(name)}, args, cwd: process.cwd(), env: process.env, piped };
      fs.appendFileSync(${JSON.stringify(this.#record)}, JSON.stringify(start) + "\\n");
      ${body}`;
    const path = join(this.#bin, name);
    writeFileSync(path, script, { mode: 0o700 });
    this.#installed.add(path);
  }
}
