// The executable as Pearl's middleware runs it: a keystore in its folder, variables, and SIGKILL to stop.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
// The library beneath viem. It writes the keystores, so that none is of our own making.
import { Keystore } from "ox";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { connectAgent } from "./agent.mjs";
import { freePort, request } from "./http.mjs";
import { Child } from "./process.mjs";
import { tempDir } from "./scope.mjs";
import { until } from "./wait.mjs";
import { PASSWORD, purserBinary } from "./wallet.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {import("./anvil.mjs").Hex} Hex */
/** @typedef {{ args?: string[], input?: string }} Launch By default the password goes down standard input. */

/** The prefix of every variable of Connect's but the RPC URLs. */
export const CONFIG = "CONNECTION_CONFIGS_CONFIG_";

/** How Pearl names a chain's own coin. */
export const NATIVE = "0x0000000000000000000000000000000000000000";

/** @param {string} chain */
export function rpcVariable(chain) {
  return `CONNECTION_LEDGER_CONFIG_LEDGER_APIS_${chain.toUpperCase()}_ADDRESS`;
}

/**
 * A version 3 keystore, cheap to decrypt, with `address` spelled as the middleware spells it.
 * @param {Hex} privateKey
 * @param {string} password
 * @param {"scrypt" | "pbkdf2"} [kdf]
 */
export function keystoreOf(privateKey, password, kdf = "scrypt") {
  const cost = kdf === "scrypt" ? { n: 1024, r: 8, p: 1 } : { iterations: 1024 };
  const [key, options] = Keystore[kdf]({ password, ...cost });
  return { address: privateKeyToAddress(privateKey).slice(2), ...Keystore.encrypt(privateKey, key, options) };
}

export class Pearl {
  /** @type {Child | undefined} The process last started. */
  sidecar;
  /** Its origin, which stays the same across restarts. */
  url;
  /** The bearer token that the last healthy start put in the workspace. */
  token;
  #scope;

  /**
   * Lays out the service's folders. Nothing runs yet.
   * @param {Scope} scope
   * @param {object} [options]
   * @param {Record<string, { rpc: string, safe?: Hex }>} [options.chains]
   * @param {Hex} [options.privateKey]
   * @param {string} [options.password]
   * @param {Record<string, string | undefined>} [options.env] Further variables; `undefined` removes one.
   */
  constructor(scope, { chains = {}, privateKey = generatePrivateKey(), password = PASSWORD, env = {} } = {}) {
    this.#scope = scope;
    this.privateKey = privateKey;
    this.address = privateKeyToAddress(privateKey);
    this.password = password;
    /** Written at each start. With `null`, there is no file. */
    this.keystore = keystoreOf(privateKey, password);

    /** Holds everything below, and stands in for the user's own folders. */
    this.dir = tempDir(scope);
    this.store = join(this.dir, "persistent_data");
    this.cwd = join(this.dir, "agent");
    this.home = join(this.dir, "purser", "pearl", this.address);
    /** The whole `PATH`, and empty, so that no request can open a real browser or terminal. */
    this.bin = join(this.dir, "bin");
    for (const dir of [this.store, this.bin]) mkdirSync(dir);

    const entries = Object.entries(chains);
    const safes = entries.filter(([, { safe }]) => safe).map(([name, { safe }]) => [name, safe]);
    /** Read at each start. */
    this.env = {
      HOME: this.dir,
      TMPDIR: this.dir,
      PATH: this.bin,
      PURSER_HOME: join(this.dir, "purser"),
      ...Object.fromEntries(entries.map(([name, { rpc }]) => [rpcVariable(name), rpc])),
      [`${CONFIG}STORE_PATH`]: this.store,
      [`${CONFIG}SAFE_CONTRACT_ADDRESSES`]: JSON.stringify(Object.fromEntries(safes)),
      ...env,
    };
  }

  /**
   * Starts the executable in a wiped folder, and does not wait for it.
   * @param {Launch} [launch]
   * @returns {Promise<Child>}
   */
  async spawn({ args = ["--password-stdin"], input = `${this.password}\n` } = {}) {
    this.url ??= `http://127.0.0.1:${await freePort()}`;
    rmSync(this.cwd, { recursive: true, force: true });
    mkdirSync(this.cwd);
    if (this.keystore !== null) {
      writeFileSync(join(this.cwd, "ethereum_private_key.txt"), asText(this.keystore), { mode: 0o600 });
    }
    const env = { PURSER_PEARL_PORT: new URL(this.url).port, ...this.env };
    const inFolder = ["-c", 'cd "$0" && exec "$@"', this.cwd, purserBinary(), ...args];
    return (this.sidecar = new Child(this.#scope, "/bin/sh", inFolder, { env, input }));
  }

  /** Waits until the process last started has its port, healthy or not. */
  async listening() {
    await this.#whileRunning("listen", () => this.sidecar.stderr.includes(`listening on ${this.url}`));
  }

  /** Polls as the middleware does until the answer is healthy, and then reads the token. */
  async healthy() {
    await this.#whileRunning("be healthy", async () => {
      const answer = await this.http("GET", "/healthcheck", undefined, { token: null }).catch(() => null);
      return answer?.body.is_healthy;
    });
    this.token = this.mcpEntry().headers.Authorization.replace(/^Bearer /, "");
  }

  /**
   * Starts the executable and waits until it is healthy.
   * @param {Launch} [launch]
   */
  async start(launch) {
    await this.spawn(launch);
    await this.healthy();
    return this;
  }

  /** Stops it as Pearl does. */
  async kill() {
    await this.sidecar.signal("SIGKILL");
  }

  async restart() {
    await this.kill();
    await this.start();
  }

  /**
   * Sends one request. The answer's body is parsed if it is JSON.
   * @param {string} method
   * @param {string} path
   * @param {object | string} [body] A string is sent as it is.
   * @param {{ token?: string | null, headers?: object }} [options] With `token: null`, none is sent.
   * @returns {Promise<{ status: number, headers: import("node:http").IncomingHttpHeaders, body: any }>}
   */
  async http(method, path, body, { token = this.token, headers = {} } = {}) {
    const text = body === undefined ? undefined : asText(body);
    const described = text === undefined ? {} : { "content-type": "application/json" };
    const options = { method, token: token ?? undefined, headers: { ...described, ...headers }, body: text };
    const answer = await request(this.url + path, options);
    const isJson = answer.headers["content-type"]?.startsWith("application/json") && answer.body !== "";
    return isJson ? { ...answer, body: JSON.parse(answer.body) } : answer;
  }

  /** @param {"restricted" | "unrestricted"} mode */
  async setMode(mode) {
    const patch = { password: this.password, protected: { mode } };
    const { status, body } = await this.http("PATCH", "/settings", patch, { token: null });
    assert.deepEqual([status, body.protected?.mode], [200, mode], JSON.stringify(body));
  }

  /** @param {string} name A file in the store. */
  read(name) {
    return readFileSync(join(this.store, name), "utf8");
  }

  /** Our entry in the workspace's `.mcp.json`. */
  mcpEntry() {
    return JSON.parse(this.read(".mcp.json")).mcpServers["pearl-connect"];
  }

  /**
   * Starts the MCP server as a harness opened in the workspace would, and connects to it.
   * @param {{ revision?: string, env?: Record<string, string>, scope?: Scope }} [options]
   */
  connect({ revision, env, scope = this.#scope } = {}) {
    const entry = this.mcpEntry();
    const all = { HOME: this.dir, TMPDIR: this.dir, ...entry.env, ...env };
    return connectAgent(scope, { command: entry.command, args: entry.args, env: all, cwd: this.store }, revision);
  }

  /** Runs a command that must succeed on the home with the keystore's password, and gives its stdout. */
  async operator(...args) {
    const options = { env: { HOME: this.dir, TMPDIR: this.dir }, input: `${this.password}\n` };
    const command = new Child(this.#scope, purserBinary(), [...args, "--home", this.home, "--password-stdin"], options);
    const { code, signal, stdout, stderr } = await command.exited();
    assert.equal(code, 0, `\`purser ${args.join(" ")}\` ended with ${code ?? signal}:\n${stderr}`);
    return stdout;
  }

  async operatorJson(...args) {
    return JSON.parse(await this.operator(...args, "--json"));
  }

  /** @param {object} policy */
  async applyPolicy(policy) {
    writeFileSync(join(this.home, "policy.json"), asText(policy), { mode: 0o600 });
    await this.operator("policy", "apply");
  }

  /** Every audit record, oldest first. */
  async audit() {
    return jsonLines(await this.operator("audit", "export", "--format", "jsonl"));
  }

  /**
   * The activity log's entries, oldest first.
   * @param {string} [kind] Only those of this kind.
   */
  activity(kind) {
    const entries = existsSync(join(this.store, "activity_log.jsonl"))
      ? jsonLines(this.read("activity_log.jsonl"))
      : [];
    return entries.filter((entry) => kind === undefined || entry.kind === kind);
  }

  #whileRunning(what, check) {
    return until(`the sidecar to ${what}`, () => {
      if (this.sidecar.hasExited) throw new Error(`the sidecar ended:\n${this.sidecar.stderr}`);
      return check();
    });
  }
}

function asText(content) {
  return typeof content === "string" ? content : JSON.stringify(content);
}

/** Leaves out a last line that is still being written. */
function jsonLines(text) {
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
