// The x402-rs facilitator and seller, built from tests/x402-rs-peer: a second implementation to pay.
import { freshAddress } from "./anvil.mjs";
import { installMulticall3 } from "./contracts.mjs";
import { builtBinary, Child } from "./process.mjs";

// The facilitator starts only if these have code. An EOA paying by EIP-3009 uses none of them, so
// each gets a stub that reverts, and a test that did reach one would fail.
const UNUSED_CONTRACTS = {
  erc6492Validator: "0xdAcD51A54883eb67D95FAEb2BBfdC4a9a6BD2a3B",
  permit2: "0x000000000022D473030F116dDEE9F6B43aC78BA3",
  permit2Proxy: "0x402085c248EeA27D92E8b30b2C58ed07f9E20001",
};
const ALWAYS_REVERT = "0x60006000fd";

/**
 * Sells `GET /v1` and `GET /v2` for 10000 units of Base Sepolia USDC each.
 * @param {import("./scope.mjs").Scope} scope
 * @param {import("./anvil.mjs").Chain} chain
 * @returns {Promise<{ origin: string, payTo: `0x${string}` }>}
 */
export async function startX402Rs(scope, chain) {
  await installMulticall3(chain);
  for (const address of Object.values(UNUSED_CONTRACTS)) {
    await chain.client.setCode({ address, bytecode: ALWAYS_REVERT });
  }
  const { privateKey } = await chain.newAccount();
  const payTo = freshAddress();
  const peer = new Child(scope, builtBinary("x402-rs-peer"), [chain.url, privateKey, payTo]);
  const [origin] = await peer.printed(/http:\/\/127\.0\.0\.1:\d+/);
  return { origin, payTo };
}
