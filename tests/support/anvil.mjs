// A local EVM chain. It mines a block for each transaction and otherwise only when told to, so a
// test decides what is final.
import { createRequire } from "node:module";
import { createTestClient, defineChain, http, parseEther, publicActions, walletActions } from "viem";
import { generatePrivateKey, privateKeyToAccount, privateKeyToAddress } from "viem/accounts";
import { Child } from "./process.mjs";
import { tempDir } from "./scope.mjs";
import { until } from "./wait.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {`0x${string}`} Hex */

const require = createRequire(import.meta.url);

// With one slot in an epoch, anvil's `finalized` block is this far behind its latest.
const FINALITY_DEPTH = 2;

/** @returns {Hex} A checksummed address that nothing has used. */
export function freshAddress() {
  return privateKeyToAddress(generatePrivateKey());
}

/** @returns {number} This machine's clock, in Unix seconds. */
export function nowSeconds() {
  return Math.floor(Date.now() / 1000);
}

/**
 * @param {Scope} scope
 * @param {{ chainId: number, behindSeconds?: number }} options `behindSeconds` sets the chain's clock back.
 * @returns {Promise<Chain>}
 */
export async function startAnvil(scope, { chainId, behindSeconds = 0 }) {
  // The package's own command is a Node wrapper, which would leave anvil running when killed.
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const binary = require.resolve(`@foundry-rs/anvil-${process.platform}-${arch}/bin/anvil`);
  const flags = {
    "--host": "127.0.0.1",
    "--port": 0,
    "--accounts": 1,
    "--chain-id": chainId,
    "--slots-in-an-epoch": 1,
    "--timestamp": nowSeconds() - behindSeconds,
  };
  const anvil = new Child(scope, binary, Object.entries(flags).flat().map(String), { env: { HOME: tempDir(scope) } });
  const [, address] = await anvil.printed(/Listening on (127\.0\.0\.1:\d+)/);
  const chain = new Chain(`http://${address}`, chainId);
  await chain.giveGas(chain.client.account.address);
  return chain;
}

export class Chain {
  /**
   * @param {string} url
   * @param {number} id
   */
  constructor(url, id) {
    this.url = url;
    this.id = id;
    /** Deploys and administers the bench's contracts. */
    this.client = this.#clientFor(generatePrivateKey());
  }

  /** A new key with gas money, and a viem client that signs with it. */
  async newAccount() {
    const privateKey = generatePrivateKey();
    const client = this.#clientFor(privateKey);
    await this.giveGas(client.account.address);
    return { privateKey, client };
  }

  /** @param {Hex} address */
  giveGas(address) {
    return this.client.setBalance({ address, value: parseEther("100") });
  }

  /**
   * @param {Hex} bytecode Creation code.
   * @returns {Promise<Hex>} The contract's address.
   */
  async deploy(bytecode) {
    return (await this.#mined(await this.client.sendTransaction({ data: bytecode }))).contractAddress;
  }

  /**
   * Puts a contract at its production address. Storage written by its constructor stays behind.
   * @param {Hex} address
   * @param {Hex} bytecode Creation code.
   */
  async deployAt(address, bytecode) {
    const runtime = await this.client.getCode({ address: await this.deploy(bytecode) });
    await this.client.setCode({ address, bytecode: runtime });
  }

  /** @param {import("viem").WriteContractParameters} call */
  async write(call) {
    return this.#mined(await this.client.writeContract(call));
  }

  /** Mines until everything so far is in the `finalized` block. */
  finalize() {
    return this.client.mine({ blocks: FINALITY_DEPTH });
  }

  /**
   * Mines one block at `timestamp`, not yet final. The chain's clock runs on from there and cannot
   * go back, so a test that warps needs a chain of its own.
   * @param {number | string} timestamp Unix seconds.
   */
  async warpTo(timestamp) {
    await this.client.setNextBlockTimestamp({ timestamp: BigInt(timestamp) });
    await this.client.request({ method: "evm_mine" });
  }

  /**
   * Warps, and leaves a `finalized` block whose time is exactly `timestamp`.
   * @param {number | string} timestamp Unix seconds.
   */
  async finalizeAt(timestamp) {
    for (let block = 0; block <= FINALITY_DEPTH; block++) await this.warpTo(timestamp);
  }

  /**
   * The receipt, once there is one. viem's own wait misses a block that is mined just as it starts.
   * @param {Hex} hash
   */
  receipt(hash) {
    return until(`${hash} to be mined`, () => this.client.getTransactionReceipt({ hash }).catch(() => null));
  }

  async #mined(hash) {
    const receipt = await this.receipt(hash);
    if (receipt.status !== "success") throw new Error(`transaction ${hash} reverted`);
    return receipt;
  }

  #clientFor(privateKey) {
    const chain = defineChain({
      id: this.id,
      name: "anvil",
      nativeCurrency: { name: "Ether", symbol: "ETH", decimals: 18 },
      rpcUrls: { default: { http: [this.url] } },
    });
    const transport = http(this.url, { retryCount: 0, timeout: 60_000 });
    const account = privateKeyToAccount(privateKey);
    return createTestClient({ mode: "anvil", account, chain, transport, pollingInterval: 20, cacheTime: 0 })
      .extend(publicActions)
      .extend(walletActions);
  }
}
