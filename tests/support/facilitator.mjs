// The official x402 facilitator, v1 and v2. The package is a library; the three routes are ours.
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { registerExactEvmScheme } from "@x402/evm/exact/facilitator";
import { jsonReply, serve } from "./http.mjs";

/**
 * @typedef {object} Facilitator
 * @property {string} url
 * @property {(payment: object, terms: object) => Promise<{ isValid: boolean, invalidReason?: string }>} verify
 * @property {(payment: object, terms: object) => Promise<{ success: boolean, transaction: string }>} settle
 */

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {import("./anvil.mjs").Chain} chain
 * @returns {Promise<Facilitator>}
 */
export async function startFacilitator(scope, chain) {
  const { client } = await chain.newAccount();
  const official = registerExactEvmScheme(new x402Facilitator(), {
    signer: toFacilitatorEvmSigner({ ...client, address: client.account.address }),
    networks: `eip155:${chain.id}`,
  });

  // One account pays the gas, and parallel settlements would pick the same nonce.
  let queue = Promise.resolve();
  const settle = (payment, terms) => {
    const settled = queue.then(() => official.settle(payment, terms));
    queue = settled.catch(() => {});
    return settled;
  };
  const verify = (payment, terms) => official.verify(payment, terms);

  const url = await serve(scope, async ({ path, body }) => {
    if (path === "/supported") return jsonReply(official.getSupported());
    const step = { "/verify": verify, "/settle": settle }[path];
    if (!step) return { status: 404 };
    const { paymentPayload, paymentRequirements } = JSON.parse(body);
    return jsonReply(await step(paymentPayload, paymentRequirements));
  });
  return { url, verify, settle };
}
