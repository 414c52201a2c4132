// A service as Pearl leaves it after onboarding: on Gnosis, with a Safe, and both accounts funded.
import { parseEther } from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { startAnvil } from "./anvil.mjs";
import { Pearl } from "./pearl.mjs";
import { installSafe } from "./safe.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {import("./anvil.mjs").Chain} Chain */

/** The one contract on Gnosis that the default whitelist names. */
export const MARKETPLACE = "0x735faab1c4ec41128c367afb5c3bac73509f70bb";

/** What a new service's Safe holds. */
export const SAFE_FUNDS = parseEther("10");

/** @param {Scope} scope */
export function startGnosis(scope) {
  return startAnvil(scope, { chainId: 100 });
}

/**
 * Gives `owner` gas and a funded Safe, and returns the Safe's address.
 * @param {Chain} chain
 * @param {import("./anvil.mjs").Hex} owner
 */
export async function onboard(chain, owner) {
  const safe = await installSafe(chain, owner);
  await chain.giveGas(owner);
  await chain.client.setBalance({ address: safe, value: SAFE_FUNDS });
  return safe;
}

/**
 * A service that has not been started yet.
 * @param {Scope} scope
 * @param {Chain} gnosis
 * @param {{ rpc?: string, privateKey?: `0x${string}`, env?: Record<string, string> }} [options]
 */
export async function newService(scope, gnosis, { rpc = gnosis.url, privateKey = generatePrivateKey(), env } = {}) {
  const safe = await onboard(gnosis, privateKeyToAddress(privateKey));
  return { safe, pearl: new Pearl(scope, { chains: { gnosis: { rpc, safe } }, privateKey, env }) };
}

/** The same, started. */
export async function startService(scope, gnosis, options) {
  const service = await newService(scope, gnosis, options);
  await service.pearl.start();
  return service;
}
