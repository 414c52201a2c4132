// Funded wallets that may reach this suite's sellers.
import { english, generateMnemonic, mnemonicToAccount } from "viem/accounts";
import { FUNDS } from "../../support/bench.mjs";
import { installSafe } from "../../support/safe.mjs";
import { Wallet } from "../../support/wallet.mjs";
import { connectBuyer } from "./buyer.mjs";

/**
 * `allowedResources` that open these sellers.
 * @param {...{ origin: string }} sellers
 */
export function reaching(...sellers) {
  return { allowedResources: sellers.map(({ origin }) => `${origin}/*`) };
}

/**
 * A running wallet with its default agent connected. `payer` is the account that holds its money.
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {Awaited<ReturnType<typeof import("../../support/bench.mjs").startBench>>} bench
 * @param {Record<string, object>} agents For each, changes to the bench's roomy rules.
 * @param {{ withSafe?: boolean, bazaar?: string }} [options]
 */
export async function openWallet(scope, bench, agents, { withSafe = false, bazaar = bench.otherSeller.origin } = {}) {
  // The Safe is named in the sealed configuration, so its owner's key has to be known first.
  const phrase = generateMnemonic(english, 256);
  const { address } = mnemonicToAccount(phrase);
  const payer = withSafe ? await installSafe(bench.chain, address) : address;
  await bench.token.mint(payer, FUNDS);
  await bench.chain.finalize();

  // The default catalogue is public, so every wallet here names one on loopback.
  const wallet = new Wallet(scope, `bazaar = "${bazaar}"\n${bench.config()}${withSafe ? `safe = "${payer}"\n` : ""}`);
  const rules = Object.entries(agents).map(([name, changes]) => [name, bench.rules(changes)]);
  await wallet.init({ agents: Object.fromEntries(rules) }, [
    "--mnemonic-file",
    wallet.scratchFile("phrase.txt", phrase),
  ]);
  await wallet.start();
  return { wallet, payer, buyer: await connectBuyer(scope, wallet) };
}
