// The official x402 v2 seller: Express behind `@x402/express`, unmodified.
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddleware, x402ResourceServer } from "@x402/express";
import express from "express";
import { listen } from "./http.mjs";
import { Listing } from "./listing.mjs";

/**
 * @typedef {object} OfficialTerms
 * @property {bigint} [price]
 * @property {number} [maxTimeoutSeconds]
 * @property {object} [extra] Added to the offer's `extra`.
 * @property {import("./wait.mjs").Gate} [holdFirst] Holds the first paid request after it has been
 *   verified and before it is settled. Later ones go straight through.
 * @property {express.RequestHandler} [handler] Answers "the goods" unless given.
 */

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {import("./facilitator.mjs").Facilitator} facilitator
 * @param {import("./networks.mjs").Network} network
 */
export async function startOfficialSeller(scope, facilitator, { chainId, token }) {
  const network = `eip155:${chainId}`;
  // Without a URL the client would use a public facilitator.
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitator.url }));
  await server.register(network, new ExactEvmScheme()).initialize();

  const app = express().use(express.raw({ type: () => true }));
  const origin = await listen(scope, app);
  let paths = 0;

  function list(terms) {
    const path = `/item-${++paths}`;
    const listing = new Listing(origin + path, terms);
    app.all(path, ({ method, url, headers, body }, _response, next) => {
      listing.requests.push({ method, path: url, headers, body: body ?? Buffer.alloc(0) });
      next();
    });
    return { path, listing };
  }

  return {
    origin,

    /**
     * Puts something on sale at a new URL.
     * @param {OfficialTerms} [terms]
     * @returns {Listing}
     */
    sell({ maxTimeoutSeconds, extra, holdFirst, handler = sendGoods, ...terms } = {}) {
      const { path, listing } = list(terms);
      const price = {
        asset: token.address,
        amount: String(listing.price),
        extra: { name: token.eip712Name, version: "2" },
      };
      const accepts = { scheme: "exact", network, payTo: listing.payTo, price, maxTimeoutSeconds, extra };
      const paywall = paymentMiddleware({ [path]: { accepts } }, server, undefined, undefined, false);
      let handled = 0;
      app.all(path, paywall, async (request, response, next) => {
        if (++handled === 1) await holdFirst?.pass();
        await handler(request, response, next);
      });
      return listing;
    },

    /**
     * Serves something for free at a new URL.
     * @param {express.RequestHandler} handler
     * @returns {Listing}
     */
    give(handler) {
      const { path, listing } = list({ price: 0n });
      app.all(path, handler);
      return listing;
    },
  };
}

function sendGoods(_request, response) {
  response.type("text/plain").send("the goods");
}
