// A chain with USDC, and provisioned workspaces whose wallets act as funded Safes on it.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { parseEther } from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { startAnvil } from "./anvil.mjs";
import { installFiatToken } from "./contracts.mjs";
import { assetOf, BASE } from "./networks.mjs";
import { Pearl } from "./pearl.mjs";
import { Script } from "./python.mjs";
import { installSafe } from "./safe.mjs";
import { Wallet } from "./wallet.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */

/** Amounts of the coin, in wei: one that passes, one that asks the operator, and one that is refused. */
export const SMALL = parseEther("0.01");
export const LARGE = parseEther("0.5");
export const TOO_LARGE = parseEther("2");

const RULES = {
  perTxMax: { "ETH@base": "1 ETH", [assetOf(BASE)]: "5 USDC" },
  dailyMax: { "ETH@base": "10 ETH", [assetOf(BASE)]: "50 USDC" },
  approvalAbove: { "ETH@base": "0.1 ETH" },
  maxPerHour: 1000,
  allowedPayees: ["*"],
};

/** @param {Scope} scope */
export async function startScriptBench(scope) {
  const chain = await startAnvil(scope, { chainId: BASE.chainId });
  const token = await installFiatToken(chain, BASE.token);

  async function fundedSafe(eoa) {
    const safe = await installSafe(chain, eoa);
    for (const address of [eoa, safe]) await chain.giveGas(address);
    await token.mint(safe, 10_000_000n);
    await chain.finalize();
    return safe;
  }

  return {
    chain,
    token,
    balanceOf: (address) => chain.client.getBalance({ address }),

    /** `purser init`, `sidecar` and `setup`, under the limits above. */
    async native(scope) {
      const wallet = new Wallet(scope, `[networks.base]\nrpc = ["${chain.url}"]\n`);
      await wallet.init({ agents: { default: RULES } });
      const safe = await fundedSafe(wallet.address);
      await wallet.start();
      wallet.write("config.toml", `${wallet.read("config.toml")}safe = "${safe}"\n`);
      await wallet.operator("config", "apply");
      const workspace = join(wallet.dir, "workspace");
      mkdirSync(workspace);
      await wallet.cli("setup", workspace);
      return { wallet, eoa: wallet.address, safe, workspace, script: (source) => new Script(scope, workspace, source) };
    },

    /** As Pearl starts it, with no limits. */
    async pearl(scope) {
      const privateKey = generatePrivateKey();
      const eoa = privateKeyToAddress(privateKey);
      const safe = await fundedSafe(eoa);
      const wallet = new Pearl(scope, { privateKey, chains: { base: { rpc: chain.url, safe } } });
      await wallet.start();
      const workspace = wallet.store;
      return { wallet, eoa, safe, workspace, script: (source) => new Script(scope, workspace, source) };
    },
  };
}
