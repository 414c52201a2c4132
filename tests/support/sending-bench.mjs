// The bench for transactions: contracts to call, and wallets that own a Safe.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { parseEther } from "viem";
import { english, generateMnemonic, generatePrivateKey, mnemonicToAccount, privateKeyToAddress } from "viem/accounts";
import { Agent } from "./agent.mjs";
import { FUNDS, startBench } from "./bench.mjs";
import { installFiatToken } from "./contracts.mjs";
import { installFixture, installPermit2, tokenAt } from "./fixtures.mjs";
import { request } from "./http.mjs";
import { assetOf, BASE_SEPOLIA } from "./networks.mjs";
import { Pearl } from "./pearl.mjs";
import { startRpcProxy } from "./rpc-proxy.mjs";
import { installSafe } from "./safe.mjs";
import { defer } from "./scope.mjs";
import { until } from "./wait.mjs";
import { Wallet } from "./wallet.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {import("./anvil.mjs").Hex} Hex */
/** @typedef {{ to: Hex, value?: bigint | string, data?: Hex }} Call */
/**
 * @typedef {object} SenderOptions
 * @property {Record<string, unknown>} [rules] Changes to the default agent's roomy rules.
 * @property {((owner: Hex) => Hex | Promise<Hex>) | null} [safe] Makes the Safe; by default a 1.4.1. `null`: none.
 * @property {Record<string, string>} [settings] Further keys for the network in `config.toml`.
 * @property {(own: string) => string[]} [providers] The RPC URLs, given that of the wallet's own proxy.
 */

export const CHAIN = BASE_SEPOLIA.name;
export const ETH = `ETH@${CHAIN}`;

/** One whole USDC. */
export const DOLLAR = 1_000_000n;

/** What the key and the Safe each hold of the coin. They also hold `FUNDS` of both tokens. */
export const COINS = parseEther("100");

/** A token that no policy or configuration names. */
export const UNLISTED = { address: "0x2000000000000000000000000000000000000002", symbol: "ODD", eip712Name: "Odd" };

/**
 * @param {Scope} scope
 * @param {import("./networks.mjs").Network} [network]
 */
export async function startSendingBench(scope, network = BASE_SEPOLIA) {
  const bench = await startBench(scope, { network });
  const { chain, token } = bench;
  const unlistedToken = await installFiatToken(chain, UNLISTED);
  const exchange = await installFixture(chain, "Exchange");
  const notebook = await installFixture(chain, "Notebook");
  const permit2 = await installPermit2(chain);
  for (const stock of [token, unlistedToken]) await stock.mint(exchange.address, 1000n * FUNDS);
  const [usdc, coin] = [assetOf(network), `ETH@${network.name}`];

  /** Rules as `Bench.rules` takes them, with the coin listed unless `coinCap` is `null`. */
  function rules({ perTxMax = FUNDS, dailyMax = 10n * FUNDS, coinCap = COINS / 2n, ...changes } = {}) {
    const caps = (amount) => ({ [usdc]: String(amount), ...(coinCap !== null && { [coin]: String(coinCap) }) });
    return bench.rules({ perTxMax: caps(perTxMax), dailyMax: caps(dailyMax), ...changes });
  }

  const policy = (changes) => ({ agents: { default: rules(changes) } });

  async function fund(...accounts) {
    for (const address of accounts.filter(Boolean)) {
      await chain.client.setBalance({ address, value: COINS });
      for (const held of [token, unlistedToken]) await held.mint(address, FUNDS);
    }
    await chain.finalize();
  }

  /**
   * A funded wallet in the native profile. It reads the chain through `rpc`, which no one else uses.
   * @param {Scope} scope
   * @param {SenderOptions} [options]
   */
  async function openSender(scope, options = {}) {
    const { safe: makeSafe = (owner) => installSafe(chain, owner), providers = (own) => [own] } = options;
    // The Safe is named in the sealed configuration, so its owner's key has to be known first.
    const phrase = generateMnemonic(english, 256);
    const account = mnemonicToAccount(phrase);
    const safe = await makeSafe?.(account.address);
    await fund(account.address, safe);

    const rpc = await startRpcProxy(scope, chain.url);
    const settings = Object.entries({ ...(safe && { safe }), ...options.settings });
    const lines = settings.map(([key, value]) => `${key} = "${value}"\n`);
    const wallet = new Wallet(scope, bench.config(providers(rpc.url)) + lines.join(""));
    await wallet.init(policy(options.rules), ["--mnemonic-file", wallet.scratchFile("phrase.txt", phrase)]);
    await wallet.start();
    const door = () => ({ url: wallet.url, token: wallet.token() });
    return new Sender({ chain, network, wallet, door, rpc, safe, account, agent: await wallet.connect() });
  }

  /**
   * The same under Pearl: unrestricted, and with no limits set.
   * @param {Scope} scope
   * @param {{ privateKey?: Hex, withSafe?: boolean }} [options]
   */
  async function openPearl(scope, { privateKey = generatePrivateKey(), withSafe = true } = {}) {
    const owner = privateKeyToAddress(privateKey);
    const safe = withSafe ? await installSafe(chain, owner) : undefined;
    await fund(owner, safe);
    const rpc = await startRpcProxy(scope, chain.url);
    const wallet = new Pearl(scope, { privateKey, chains: { [network.name]: { rpc: rpc.url, safe } } });
    await wallet.start();
    return new Sender({ chain, network, wallet, door: () => wallet, rpc, safe, agent: await wallet.connect() });
  }

  return {
    ...bench,
    unlistedToken,
    exchange,
    notebook,
    permit2,
    usdc: tokenAt(chain, network.token.address),
    unlisted: tokenAt(chain, UNLISTED.address),
    rules,
    policy,
    openSender,
    openPearl,
    /** `allowedContracts` entries. */
    listed: (...contracts) => contracts.map(({ address }) => `${address}@${network.name}`),
    coinsOf: (address) => chain.client.getBalance({ address }),
    /** The receipt, once there is one. */
    mined: (hash) => chain.receipt(hash),
    /** Stops mining until the scope ends, so that transactions wait in the pool. */
    async pauseMining(scope) {
      await chain.client.setAutomine(false);
      defer(scope, () => chain.client.setAutomine(true));
    },
  };
}

/** A running wallet, with each way in that an agent has. */
export class Sender {
  #chain;
  #door;

  constructor({ chain, network, wallet, door, rpc, safe, account, agent }) {
    this.#chain = chain;
    this.#door = door;
    this.chainName = network.name;
    this.asset = assetOf(network);
    /** @type {Wallet | Pearl} */
    this.wallet = wallet;
    /** @type {Hex} The key's own address. */
    this.eoa = wallet.address;
    /** @type {Hex | undefined} */
    this.safe = safe;
    /** Signs with the wallet's key, behind its back. */
    this.account = account;
    this.rpc = rpc;
    /** @type {Agent} */
    this.agent = agent;
  }

  /** Calls a tool that takes a `chain`. Bigints go as decimal strings. */
  tool(name, args, agent = this.agent) {
    return agent.call(name, JSON.parse(jsonOf({ chain: this.chainName, ...args })));
  }

  /** @param {Call} call With any further arguments of `safe_transaction`. */
  bySafe({ to, ...rest }, agent) {
    return this.tool("safe_transaction", { target: to, ...rest }, agent);
  }

  /** @param {Call} call With any further arguments of `send_transaction`. */
  byKey(call, agent) {
    return this.tool("send_transaction", call, agent);
  }

  /** @param {Call} call With any further arguments of `preflight_transaction`. */
  preflight({ to, ...rest }, agent) {
    return this.tool("preflight_transaction", { target: to, ...rest }, agent);
  }

  /** `transfer`, of the bench's token unless `args` names another asset. */
  transfer(to, amount, args = {}, agent = this.agent) {
    return agent.call("transfer", { asset: this.asset, to, amount, ...args });
  }

  /**
   * Posts to a bearer route.
   * @param {string} path
   * @param {object | string} body An object gets a `chain`; a string goes as it is.
   * @returns {Promise<{ status: number, body: any }>}
   */
  post(path, body) {
    const text = typeof body === "string" ? body : jsonOf({ chain: this.chainName, ...body });
    return this.#http(path, { method: "POST", headers: { "content-type": "application/json" }, body: text });
  }

  get(path) {
    return this.#http(path, {});
  }

  /** The same tools, served by the sidecar at `/mcp/`. */
  async connectOverHttp(scope) {
    const { url, token } = this.#door();
    const client = new Client({ name: "purser-tests", version: "0.0.0" });
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    defer(scope, () => client.close());
    await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp/`), { requestInit }));
    const callTool = (params, options) => client.callTool(params, undefined, options);
    return new Agent({ client, callTool }, (await client.listTools()).tools);
  }

  /** What counts against the agent's daily limit, of the bench's token unless given. */
  spent(asset = this.asset) {
    return this.agent.spent(asset);
  }

  /** Waits for the sidecar to bring that to `amount` by itself. */
  async spentReaches(amount, asset = this.asset) {
    let last;
    await until(`${amount} to count`, async () => (last = await this.spent(asset)) === amount).catch((error) => {
      throw new Error(`${error.message}; ${last} does`);
    });
  }

  /** How many of the key's transactions have been mined. */
  nonce() {
    return this.#chain.client.getTransactionCount({ address: this.eoa });
  }

  /**
   * Waits for a send's transaction to succeed, and gives its receipt.
   * @param {any} result A tool's result, or what `post` gave.
   */
  async landed(result) {
    const hash = result.tx_hash ?? result.body?.tx_hash;
    if (!hash) throw new Error(`nothing was sent: ${JSON.stringify(result)}`);
    const receipt = await this.#chain.receipt(hash);
    if (receipt.status !== "success") throw new Error(`${hash} reverted`);
    return receipt;
  }

  /** Makes a tool's send final, waits for the sidecar to settle it, and gives its receipt. */
  async settled(result) {
    const receipt = await this.landed(result);
    await this.#chain.finalize();
    await this.agent.paymentReaches(result.payment.id, "settled");
    return receipt;
  }

  async #http(path, options) {
    const { url, token } = this.#door();
    const { status, body } = await request(url + path, { token, ...options });
    return { status, body: JSON.parse(body) };
  }
}

function jsonOf(value) {
  return JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? String(item) : item));
}
