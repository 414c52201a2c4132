// The usual set-up in one call: a chain with USDC, the facilitator, sellers, and funded wallets.
import { startAnvil } from "./anvil.mjs";
import { installFiatToken } from "./contracts.mjs";
import { startFacilitator } from "./facilitator.mjs";
import { assetOf, BASE, BASE_SEPOLIA } from "./networks.mjs";
import { startOfficialSeller } from "./official-seller.mjs";
import { startRpcProxy } from "./rpc-proxy.mjs";
import { startScriptedSeller } from "./scripted-seller.mjs";
import { Wallet } from "./wallet.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/**
 * One agent's entry in a policy. `perTxMax`, `dailyMax` and `approvalAbove` may be bare bigints,
 * which stand for that much of the bench's token.
 * @typedef {Record<string, unknown>} Rules
 */
/**
 * @typedef {object} WalletOptions
 * @property {Rules} [rules] Changes to the default agent's roomy rules.
 * @property {object} [policy] A whole policy, in place of `rules`.
 * @property {bigint} [funds]
 * @property {number} [pollSeconds]
 * @property {string[]} [firstProviders] RPC URLs to list ahead of the wallet's own proxy.
 * @property {number} [port] The sidecar's.
 */

/** What a wallet holds unless a test says otherwise: 10 USDC. */
export const FUNDS = 10_000_000n;

/**
 * @param {Scope} scope
 * @param {{ network?: import("./networks.mjs").Network, behindSeconds?: number }} [options]
 * @returns {Promise<Bench>}
 */
export async function startBench(scope, { network = BASE_SEPOLIA, behindSeconds } = {}) {
  const chain = await startAnvil(scope, { chainId: network.chainId, behindSeconds });
  const token = await installFiatToken(chain, network.token);
  await chain.finalize();
  const facilitator = await startFacilitator(scope, chain);
  return new Bench({
    network,
    chain,
    token,
    official: await startOfficialSeller(scope, facilitator, network),
    seller: await startScriptedSeller(scope, facilitator, network),
    otherSeller: await startScriptedSeller(scope, facilitator, network),
    deadProvider: await startRpcProxy(scope),
  });
}

class Bench {
  constructor({ network, chain, token, official, seller, otherSeller, deadProvider }) {
    /** @type {import("./networks.mjs").Network} */
    this.network = network;
    /** @type {import("./anvil.mjs").Chain} */
    this.chain = chain;
    /** @type {import("./contracts.mjs").Token} */
    this.token = token;
    /** @type {Awaited<ReturnType<typeof startOfficialSeller>>} */
    this.official = official;
    /** @type {Awaited<ReturnType<typeof startScriptedSeller>>} */
    this.seller = seller;
    /** @type {Awaited<ReturnType<typeof startScriptedSeller>>} The same kind, on another origin. */
    this.otherSeller = otherSeller;
    /** An RPC endpoint that is always down. */
    this.deadProvider = deadProvider;
  }

  /**
   * An agent's rules: roomy limits and this bench's sellers, with `changes` on top.
   * @param {Rules} [changes]
   */
  rules(changes = {}) {
    const rules = {
      perTxMax: 1_000_000n,
      dailyMax: 100_000_000n,
      maxPerHour: 1000,
      allowedPayees: ["*"],
      allowedResources: [this.official, this.seller, this.otherSeller].map(({ origin }) => `${origin}/*`),
      ...changes,
    };
    const spell = (value) => (typeof value === "bigint" ? { [assetOf(this.network)]: String(value) } : value);
    return Object.fromEntries(Object.entries(rules).map(([key, value]) => [key, spell(value)]));
  }

  /**
   * A policy with the default agent alone.
   * @param {Rules} [changes]
   */
  policy(changes) {
    return { agents: { default: this.rules(changes) } };
  }

  /**
   * The text of a `config.toml`.
   * @param {string[]} [providers] For this bench's network.
   * @param {number} [pollSeconds]
   */
  config(providers = [this.chain.url], pollSeconds = 1) {
    const { name, chainId, token, builtIn } = this.network;
    const lines = [`poll_seconds = ${pollSeconds}`];
    // The starter policy names both of these, and their default providers are public.
    for (const other of [BASE, BASE_SEPOLIA].filter((network) => network.name !== name)) {
      lines.push(`[networks.${other.name}]`, `rpc = ["${this.deadProvider.url}"]`);
    }
    lines.push(`[networks.${name}]`, `rpc = ${JSON.stringify(providers)}`);
    if (!builtIn) {
      lines.push(`chain_id = ${chainId}`, "[[assets]]", `network = "${name}"`);
      lines.push(`address = "${token.address}"`, `symbol = "${token.symbol}"`, "decimals = 6");
    }
    return `${lines.join("\n")}\n`;
  }

  /**
   * A funded wallet with a fresh key, its sidecar running and its default agent connected. It reads
   * the chain through `rpc`, which no one else uses.
   * @param {Scope} scope
   * @param {WalletOptions} [options]
   */
  async openWallet(scope, { rules, policy, funds = FUNDS, pollSeconds, firstProviders = [], port } = {}) {
    const rpc = await startRpcProxy(scope, this.chain.url);
    const wallet = new Wallet(scope, this.config([...firstProviders, rpc.url], pollSeconds));
    await wallet.init(policy ?? this.policy(rules));
    if (funds > 0n) await this.token.mint(wallet.address, funds);
    await wallet.start({ port });
    return { wallet, rpc, agent: await wallet.connect() };
  }
}
