// Pearl's real middleware, with a loopback server in the place of GitHub's releases and of IPFS.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort, jsonReply, request, serve } from "./http.mjs";
import { assertPrivateNetwork, OUTER_NETWORK } from "./namespace.mjs";
import { Child } from "./process.mjs";
import { startRpcProxy } from "./rpc-proxy.mjs";
import { tempDir } from "./scope.mjs";
import { until } from "./wait.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */

const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
const DRIVER = fileURLToPath(new URL("middleware.py", import.meta.url));

export const PACKAGES = join(REPOSITORY, "packages");
export const SERVICE_PACKAGE = join(PACKAGES, "purser", "services", "purser");

/** The chains that Pearl knows, by its names for them. */
export const CHAIN_IDS = {
  ethereum: 1,
  optimism: 10,
  gnosis: 100,
  polygon: 137,
  robinhood: 4663,
  base: 8453,
  mode: 34443,
  arbitrum_one: 42161,
  celo: 42220,
};

/** The name of the release asset that the middleware looks for on this machine. */
export const ASSET = `agent_runner_linux_${process.arch}`;

/** @param {string} name A program of the middleware's Python environment. */
export function middlewareProgram(name) {
  const path = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR || "target", "venv", "middleware", "bin", name);
  if (!existsSync(path)) throw new Error(`${path} is missing: run \`tests/run pearl\``);
  return path;
}

/** @returns {string} The hash that names our service package. */
export function serviceHash() {
  const { dev } = JSON.parse(readFileSync(join(PACKAGES, "packages.json"), "utf8"));
  return Object.entries(dev).find(([id]) => id.startsWith("service/"))[1];
}

/**
 * What Pearl sends to create a service on Gnosis.
 * @param {{ hash?: string, release: object, rpc: string, variables?: Record<string, string | null> }} options
 *   A variable that is `null` is left for the middleware to compute.
 */
export function serviceTemplate({ hash = serviceHash(), release, rpc, variables = {} }) {
  const describe = ([name, value]) => {
    const provision = value === null ? "computed" : "fixed";
    return [name, { name, description: "", value: value ?? "", provision_type: provision }];
  };
  const funds = { "0x0000000000000000000000000000000000000000": { agent: "0", safe: "0" } };
  const onChain = { staking_program_id: "no_staking", nft: hash, agent_id: 1, cost_of_bond: "1" };
  return {
    name: "Wallet",
    description: "A wallet under test",
    hash,
    agent_release: release,
    home_chain: "gnosis",
    configurations: { gnosis: { ...onChain, rpc, fund_requirements: funds } },
    env_variables: Object.fromEntries(Object.entries(variables).map(describe)),
  };
}

/**
 * Lays out a home for the middleware, with our service package on the mock. Nothing runs yet.
 * @param {Scope} scope
 */
export async function installMiddleware(scope) {
  assertPrivateNetwork();
  const outside = new Outside(scope);
  outside.origin = await serve(scope, (received) => outside.answer(received));
  outside.pin(serviceHash(), SERVICE_PACKAGE);
  return new Middleware(scope, outside, (await startRpcProxy(scope)).url);
}

/** GitHub's releases and an IPFS node, as far as the middleware uses them. */
class Outside {
  origin = "";
  /** The release of each download so far, as `owner/name/tag`. */
  downloads = [];
  #replies = new Map([["/ipfs-check", {}]]);
  #scope;

  constructor(scope) {
    this.#scope = scope;
  }

  /**
   * @param {string} id `owner/name/tag`.
   * @param {Buffer} executable
   * @param {{ digestOf?: Buffer }} [options] What the release says that its asset is.
   * @returns {object} The `agent_release` that names it.
   */
  release(id, executable, { digestOf = executable } = {}) {
    const [owner, name, version] = id.split("/");
    const digest = `sha256:${createHash("sha256").update(digestOf).digest("hex")}`;
    const assets = [{ name: ASSET, digest, browser_download_url: `${this.origin}/download/${id}` }];
    this.#replies.set(`/repos/${owner}/${name}/releases/tags/${version}`, jsonReply({ assets }));
    this.#replies.set(`/download/${id}`, { body: executable });
    return { is_aea: false, repository: { owner, name, version } };
  }

  /**
   * @param {string} hash
   * @param {string} folder A package.
   */
  pin(hash, folder) {
    const dir = tempDir(this.#scope);
    cpSync(folder, join(dir, hash, basename(folder)), { recursive: true });
    this.#replies.set(`/api/v0/get?arg=${hash}`, { body: execFileSync("tar", ["-c", hash], { cwd: dir }) });
  }

  answer({ path }) {
    if (path.startsWith("/download/")) this.downloads.push(path.slice("/download/".length));
    return this.#replies.get(path.split("&")[0]) ?? { status: 404 };
  }
}

class Middleware {
  /** @type {Child | undefined} */
  daemon;
  #scope;
  #origin;

  constructor(scope, outside, deadRpc) {
    this.#scope = scope;
    /** @type {Outside} */
    this.outside = outside;
    /** The provider of every chain but a service's own. It is always down. */
    this.deadRpc = deadRpc;
    /** Stands in for the user's own folders. */
    this.dir = tempDir(scope);
    this.home = join(this.dir, ".operate");
    const chains = [...Object.keys(CHAIN_IDS), "solana", "local"];
    const rpcs = chains.flatMap((chain) => ["RPC", "CHAIN_RPC"].map((end) => [`${chain.toUpperCase()}_${end}`, deadRpc]));
    this.env = {
      HOME: this.dir,
      TMPDIR: this.dir,
      // Empty, so that no request can open a real browser or terminal.
      PATH: join(this.dir, "bin"),
      PYTHONDONTWRITEBYTECODE: "1",
      PYTHONUNBUFFERED: "1",
      [OUTER_NETWORK]: process.env[OUTER_NETWORK],
      MOCK_ORIGIN: outside.origin,
      // Told `127.0.0.1`, the client wants an `ipfs` program. This is the same address.
      OPEN_AEA_IPFS_ADDR: `/ip4/127.1/tcp/${new URL(outside.origin).port}/http`,
      ...Object.fromEntries(rpcs),
    };
  }

  /** All that the daemon has printed, and then all that its agents have. */
  get log() {
    const agents = join(this.home, "agent_runner.log");
    return this.daemon.stdout + this.daemon.stderr + (existsSync(agents) ? readFileSync(agents, "utf8") : "");
  }

  /**
   * Builds a deployment without starting it.
   * @param {object} template
   * @returns {Promise<Record<string, string>>} The variables that the executable would be given.
   */
  async build(template) {
    const [, variables] = await this.#run(["build", this.home], JSON.stringify(template)).printed(/^agent\.json: (.*)/m);
    return JSON.parse(variables);
  }

  /**
   * Starts the daemon, and makes its account and master wallet.
   * @param {string} password
   */
  async start(password) {
    const port = await freePort();
    this.#origin = `http://127.0.0.1:${port}`;
    this.daemon = this.#run(["daemon", this.home, String(port)]);
    await until("the middleware to listen", () => {
      assert.ok(!this.daemon.hasExited, this.log);
      return request(`${this.#origin}/api`).catch(() => null);
    });
    await this.api("POST", "/api/account", { password });
    await this.api("POST", "/api/wallet", { ledger_type: "ethereum" });
  }

  /** Calls the daemon's API, which must answer 200, and gives the body. */
  async api(method, path, body) {
    const answer = await request(this.#origin + path, { method, body: body && JSON.stringify(body) });
    assert.equal(answer.status, 200, `${method} ${path}: ${answer.body}\n${this.log.slice(-4000)}`);
    return JSON.parse(answer.body);
  }

  /**
   * Creates a service, for which the middleware makes a key.
   * @param {object} template
   * @param {(owner: `0x${string}`) => Promise<`0x${string}`>} makeSafe In the place of the Olas registry.
   */
  async createService(template, makeSafe) {
    const { service_config_id: id, agent_addresses: addresses } = await this.api("POST", "/api/v2/service", template);
    const [dir, safe] = [join(this.home, "services", id), await makeSafe(addresses[0])];
    writeFileSync(join(dir, "test-safe.txt"), safe);
    const api = (method, path = "", body) => this.api(method, `/api/v2/service/${id}${path}`, body);
    return { dir, store: join(dir, "persistent_data"), address: addresses[0], safe, api };
  }

  #run(args, input) {
    return new Child(this.#scope, middlewareProgram("python"), [DRIVER, ...args], { env: this.env, input });
  }
}
