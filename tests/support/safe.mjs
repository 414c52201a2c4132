// Real Safes on the local chain. Their bytecode is read from the pinned packages and never committed.
import { createRequire } from "node:module";
import { concat, encodeFunctionData, pad, parseEventLogs, zeroAddress, zeroHash } from "viem";

/** @typedef {import("./anvil.mjs").Chain} Chain */
/** @typedef {import("./anvil.mjs").Hex} Hex */

const require = createRequire(import.meta.url);

const RELEASES = {
  "1.3.0": { package: "@gnosis.pm/safe-contracts", singleton: "GnosisSafeL2", factory: "GnosisSafeProxyFactory" },
  "1.4.1": { package: "@safe-global/safe-contracts", singleton: "SafeL2", factory: "SafeProxyFactory" },
};

export const SAFE_VERSIONS = Object.keys(RELEASES);

/** The same in both versions, as far as the tests use it. */
export const SAFE_ABI = artifactsOf("1.4.1").singleton.abi;

/** @type {WeakMap<Chain, Record<string, Promise<{ singleton: Hex, factory: Hex, handler: Hex }>>>} */
const deployments = new WeakMap();
let salts = 0n;

/**
 * Makes a new, empty Safe. Call it for one Safe at a time: one account deploys them all.
 * @param {Chain} chain
 * @param {Hex} owner
 * @param {{ version?: string, threshold?: number, otherOwners?: Hex[], handler?: boolean }} [options]
 *   Without the fallback handler a Safe cannot answer ERC-1271.
 * @returns {Promise<Hex>} Its checksummed address.
 */
export async function installSafe(chain, owner, options = {}) {
  const { version = "1.4.1", threshold = 1, otherOwners = [], handler = true } = options;
  if (!deployments.has(chain)) deployments.set(chain, {});
  const shared = await (deployments.get(chain)[version] ??= deployRelease(chain, version));

  const fallback = handler ? shared.handler : zeroAddress;
  const setup = encodeFunctionData({
    abi: SAFE_ABI,
    functionName: "setup",
    args: [[owner, ...otherOwners], threshold, zeroAddress, "0x", fallback, zeroAddress, 0, zeroAddress],
  });
  const { abi } = artifactsOf(version).factory;
  const args = [shared.singleton, setup, ++salts];
  const { logs } = await chain.write({ address: shared.factory, abi, functionName: "createProxyWithNonce", args });
  return parseEventLogs({ abi, logs, eventName: "ProxyCreation" })[0].args.proxy;
}

/**
 * The calldata with which an owner has its Safe make a call, using the pre-validated signature.
 * @param {Hex} owner The transaction's sender.
 * @param {{ to: Hex, value?: bigint, data?: Hex, operation?: number, safeTxGas?: bigint, baseGas?: bigint,
 *   gasPrice?: bigint, gasToken?: Hex, refundReceiver?: Hex }} call
 * @returns {Hex}
 */
export function execTransaction(owner, call) {
  const { to, value = 0n, data = "0x", operation = 0, safeTxGas = 0n, baseGas = 0n, gasPrice = 0n } = call;
  const { gasToken = zeroAddress, refundReceiver = zeroAddress } = call;
  const signature = concat([pad(owner.toLowerCase()), zeroHash, "0x01"]);
  const args = [to, value, data, operation, safeTxGas, baseGas, gasPrice, gasToken, refundReceiver, signature];
  return encodeFunctionData({ abi: SAFE_ABI, functionName: "execTransaction", args });
}

async function deployRelease(chain, version) {
  const addresses = {};
  for (const [name, { bytecode }] of Object.entries(artifactsOf(version)))
    addresses[name] = await chain.deploy(bytecode);
  return addresses;
}

function artifactsOf(version) {
  const release = RELEASES[version];
  const load = (folder, name) =>
    require(`${release.package}/build/artifacts/contracts/${folder}${name}.sol/${name}.json`);
  return {
    singleton: load("", release.singleton),
    factory: load("proxies/", release.factory),
    handler: load("handler/", "CompatibilityFallbackHandler"),
  };
}
