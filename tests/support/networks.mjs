// The networks that a local chain can stand in for. Only their ids and addresses are real.

/**
 * @typedef {object} Network
 * @property {string} name In Purser's files and in x402 v1.
 * @property {number} chainId
 * @property {{ address: `0x${string}`, symbol: string, eip712Name: string }} token
 * @property {boolean} builtIn Whether Purser knows it without being told.
 */

/** @type {Network} */
export const BASE_SEPOLIA = {
  name: "base-sepolia",
  chainId: 84532,
  token: { address: "0x036CbD53842c5426634e7929541eC2318f3dCF7e", symbol: "USDC", eip712Name: "USDC" },
  builtIn: true,
};

/** @type {Network} */
export const BASE = {
  name: "base",
  chainId: 8453,
  token: { address: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", symbol: "USDC", eip712Name: "USD Coin" },
  builtIn: true,
};

/** @type {Network} */
export const DEVNET = {
  name: "devnet",
  chainId: 31337,
  token: { address: "0x1000000000000000000000000000000000000001", symbol: "TUSD", eip712Name: "Test Dollar" },
  builtIn: false,
};

/**
 * The name of a network's token in policies and results, such as `USDC@base`.
 * @param {Network} network
 * @returns {string}
 */
export function assetOf(network) {
  return `${network.token.symbol}@${network.name}`;
}

/** The asset that the suites pay in unless they say otherwise. */
export const USDC = assetOf(BASE_SEPOLIA);
