// The official HTTP seller with the official `@x402/extensions`.
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddleware, x402ResourceServer } from "@x402/express";
import { paymentIdentifierResourceServerExtension } from "@x402/extensions/payment-identifier";
import {
  createSIWxResourceServerExtension,
  InMemorySIWxStorage,
  parseSIWxHeader,
} from "@x402/extensions/sign-in-with-x";
import express from "express";
import { startFacilitator } from "../../support/facilitator.mjs";
import { listen } from "../../support/http.mjs";
import { Listing } from "../../support/listing.mjs";

/**
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {Awaited<ReturnType<typeof import("../../support/bench.mjs").startBench>>} bench
 */
export async function startExtensionSeller(scope, { chain, network: { chainId, token } }) {
  const network = `eip155:${chainId}`;
  const app = express().use(express.raw({ type: () => true }));
  const origin = await listen(scope, app);

  const nonces = new Set();
  const storage = Object.assign(new InMemorySIWxStorage(), {
    hasUsedNonce: (nonce) => nonces.has(nonce),
    recordNonce: (nonce) => nonces.add(nonce),
  });
  const events = [];
  const signIn = createSIWxResourceServerExtension({
    origin,
    storage,
    // With a chain to ask, a contract's signature can be checked too.
    verifyOptions: { evmVerifier: chain.client.verifyMessage },
    onEvent: (event) => events.push(event),
  });

  // Without a URL the client would use a public facilitator.
  const { url } = await startFacilitator(scope, chain);
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url })).register(network, new ExactEvmScheme());
  await server.registerExtension(signIn).registerExtension(paymentIdentifierResourceServerExtension).initialize();
  let paths = 0;

  return {
    origin,

    /**
     * Puts something on sale at a new URL. The listing's `events` are the sign-in extension's.
     * @param {object} [extensions] As the route declares them.
     * @param {object} [changes] To the rest of the route.
     */
    sell(extensions, changes) {
      const path = `/item-${++paths}`;
      const listing = new Listing(origin + path, {});
      const extra = { name: token.eip712Name, version: "2" };
      const price = { asset: token.address, amount: String(listing.price), extra };
      const route = { accepts: { scheme: "exact", network, payTo: listing.payTo, price }, extensions, ...changes };
      const record = ({ method, url, headers, body }, _response, next) => {
        listing.requests.push({ method, path: url, headers, body: body ?? Buffer.alloc(0) });
        next();
      };
      const paywall = paymentMiddleware({ [path]: route }, server, undefined, undefined, false);
      app.all(path, record, paywall, (_request, response) => response.type("text/plain").send("the goods"));
      return Object.assign(listing, { events: () => events.filter(({ resource }) => resource === path) });
    },
  };
}

/**
 * The sign-in proofs that reached a listing, as the official parser reads them.
 * @param {Listing} listing
 */
export function signInsOf({ requests }) {
  return requests.flatMap(({ headers }) => headers["sign-in-with-x"] ?? []).map(parseSIWxHeader);
}
