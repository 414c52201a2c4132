// A Purser home in a temporary folder, driven through the real executable. It knows no chain.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connectAgent } from "./agent.mjs";
import { builtBinary, Child } from "./process.mjs";
import { tempDir } from "./scope.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {import("./process.mjs").Exit} Exit */

export const PASSWORD = "correct horse battery staple";

/** @returns {string} The executable under test. */
export function purserBinary() {
  return builtBinary("purser", process.env.PURSER_BIN);
}

export class Wallet {
  /** The EVM address, after `init`. */
  address;
  /** @type {Child | undefined} The sidecar last started. */
  sidecar;
  /** Its origin. */
  url;
  #scope;

  /**
   * Makes the home, with no wallet in it yet.
   * @param {Scope} scope
   * @param {string} config The text of `config.toml`. It must point every network that the policy
   *   will name at loopback: the built-in defaults are public providers.
   */
  constructor(scope, config) {
    this.#scope = scope;
    /** Holds the home, and stands in for the user's own folders. */
    this.dir = tempDir(scope);
    this.home = join(this.dir, "home");
    this.env = { HOME: this.dir, TMPDIR: this.dir };
    mkdirSync(this.home, { mode: 0o700 });
    this.write("config.toml", config);
  }

  /**
   * Runs `purser init`, which makes a fresh key unless `args` names one.
   * @param {object | string} [policy] The starter policy unless given.
   * @param {string[]} [args]
   */
  async init(policy, args = []) {
    const policyArgs = policy === undefined ? [] : ["--policy", this.scratchFile("initial-policy.json", policy)];
    const report = await this.operatorJson("init", ...policyArgs, ...args);
    this.address = report.addresses.evm;
    return report;
  }

  /** @param {string} name A file in the home. */
  path(name) {
    return join(this.home, name);
  }

  /** @param {string} name */
  read(name) {
    return readFileSync(this.path(name), "utf8");
  }

  /**
   * @param {string} name
   * @param {object | string} content An object is written as JSON.
   */
  write(name, content) {
    writeFileSync(this.path(name), asText(content), { mode: 0o600 });
  }

  /**
   * Writes a file outside the home, and gives its path.
   * @param {string} name
   * @param {object | string} content
   */
  scratchFile(name, content) {
    const path = join(this.dir, name);
    writeFileSync(path, asText(content), { mode: 0o600 });
    return path;
  }

  token(agent = "default") {
    return this.read(`agents/${agent}.token`).trim();
  }

  /**
   * Starts any `purser` command on this home.
   * @param {string[]} args
   * @param {{ password?: string }} [options]
   */
  spawn(args, { password } = {}) {
    const passwordArgs = password === undefined ? [] : ["--password-stdin"];
    const input = password === undefined ? "" : `${password}\n`;
    const allArgs = [...args, "--home", this.home, ...passwordArgs];
    return new Child(this.#scope, purserBinary(), allArgs, { env: this.env, input });
  }

  /**
   * Runs a command to its end, whatever that is.
   * @param {string[]} args
   * @param {{ password?: string }} [options]
   * @returns {Promise<Exit>}
   */
  attempt(args, options) {
    return this.spawn(args, options).exited();
  }

  /** Runs a command that must succeed without the password, and gives its stdout. */
  async cli(...args) {
    return stdoutOf(await this.attempt(args), args);
  }

  async cliJson(...args) {
    return JSON.parse(await this.cli(...args, "--json"));
  }

  /** Runs a command that must succeed with the password, and gives its stdout. */
  async operator(...args) {
    return stdoutOf(await this.attempt(args, { password: PASSWORD }), args);
  }

  async operatorJson(...args) {
    return JSON.parse(await this.operator(...args, "--json"));
  }

  /** @param {object} policy */
  async applyPolicy(policy) {
    this.write("policy.json", policy);
    await this.operator("policy", "apply");
  }

  /** Every audit record, oldest first. */
  async audit() {
    const lines = await this.operator("audit", "export", "--format", "jsonl");
    return lines
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  }

  /**
   * Starts the sidecar and waits until it is ready.
   * @param {{ port?: number }} [options]
   */
  async start({ port } = {}) {
    const portArgs = port === undefined ? [] : ["--port", String(port)];
    this.sidecar = this.spawn(["sidecar", ...portArgs], { password: PASSWORD });
    [this.url] = await this.sidecar.printed(/http:\/\/127\.0\.0\.1:\d+/);
  }

  /** Stops the sidecar with SIGTERM, which must be a clean stop. */
  async stop() {
    stdoutOf(await this.sidecar.signal("SIGTERM"), ["sidecar"]);
  }

  /** Stops the sidecar with SIGKILL. */
  async kill() {
    await this.sidecar.signal("SIGKILL");
  }

  /**
   * Starts an MCP server on this home, and connects to it.
   * @param {{ agent?: string, revision?: string, env?: Record<string, string>, scope?: Scope }} [options]
   */
  connect({ agent, revision, env, scope = this.#scope } = {}) {
    const args = agent === undefined ? [] : ["mcp", "--agent", agent];
    const server = { command: purserBinary(), args, env: { ...this.env, PURSER_HOME: this.home, ...env } };
    return connectAgent(scope, server, revision);
  }
}

function asText(content) {
  return typeof content === "string" ? content : JSON.stringify(content, null, 2);
}

function stdoutOf({ code, signal, stdout, stderr }, args) {
  assert.equal(code, 0, `\`purser ${args.join(" ")}\` ended with ${code ?? signal}:\n${stderr}`);
  return stdout;
}
