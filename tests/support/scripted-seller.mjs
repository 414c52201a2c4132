// A seller whose every answer a test can script. It may speak badly or lie, but its payments are
// real: they are verified and settled by the official facilitator.
import { isDeepStrictEqual } from "node:util";
import { jsonReply, serve } from "./http.mjs";
import { decodeHeader, encodeHeader, Listing } from "./listing.mjs";

/** @typedef {import("./http.mjs").Reply} Reply */
/** @typedef {import("./http.mjs").Received} Received */
/**
 * Left empty, a script describes an honest v2 seller. A test may change one between calls, through
 * `listing.script`, as it may `listing.price` and `listing.payTo`.
 * @typedef {object} Script
 * @property {1 | 2} [version]
 * @property {bigint} [price]
 * @property {`0x${string}`} [payTo]
 * @property {number} [maxTimeoutSeconds]
 * @property {(offer: any) => unknown[]} [accepts] What to advertise, given the well-formed offer.
 * @property {(challenge: any, request: Received) => Reply | Promise<Reply>} [unpaid] How to send the challenge.
 * @property {(sale: Sale) => Reply | Promise<Reply>} [paid] What to do with a payment.
 */

const PAYMENT_HEADER = { 1: "x-payment", 2: "payment-signature" };
const RECEIPT_HEADER = { 1: "x-payment-response", 2: "payment-response" };

/** @type {Reply} */
export const GOODS = { headers: { "content-type": "text/plain" }, body: "the goods" };

/** @type {Reply} */
export const SERVER_ERROR = { status: 500, body: "the handler failed" };

/**
 * A 402 in the usual form for the challenge's version.
 * @param {any} challenge
 * @returns {Reply}
 */
export function challengeReply(challenge) {
  if (challenge.x402Version === 1) return jsonReply(challenge, 402);
  return withHeaders(jsonReply({}, 402), { "payment-required": encodeHeader(challenge) });
}

/**
 * @param {Reply} reply
 * @param {Record<string, string>} headers
 * @returns {Reply}
 */
export function withHeaders(reply, headers) {
  return { ...reply, headers: { ...reply.headers, ...headers } };
}

/**
 * @param {number} status
 * @param {string} location
 * @returns {Reply}
 */
export function redirectReply(status, location) {
  return { status, headers: { location } };
}

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {import("./facilitator.mjs").Facilitator} facilitator
 * @param {import("./networks.mjs").Network} network
 */
export async function startScriptedSeller(scope, facilitator, network) {
  const routes = new Map();
  const origin = await serve(scope, (request) => {
    const route = routes.get(request.path.split("?")[0]);
    if (!route) return { status: 404 };
    route.listing.requests.push(request);
    return route.answer(request);
  });
  const nextPath = (folder = "") => `${folder}/item-${routes.size + 1}`;

  return {
    origin,

    /**
     * Puts something on sale at a new URL, below `folder` if one is given.
     * @param {Script & { folder?: string }} [script]
     * @returns {ScriptedListing}
     */
    sell({ folder, ...script } = {}) {
      const path = nextPath(folder);
      const listing = new ScriptedListing(origin + path, script, facilitator, network);
      routes.set(path, { listing, answer: (request) => listing.answer(request) });
      return listing;
    },

    /**
     * Serves something for free at a new URL.
     * @param {Reply | ((request: Received) => Reply | Promise<Reply>)} [reply]
     * @returns {Listing}
     */
    give(reply = GOODS) {
      const path = nextPath();
      const listing = new Listing(origin + path, { price: 0n });
      routes.set(path, { listing, answer: typeof reply === "function" ? reply : () => reply });
      return listing;
    },
  };
}

class ScriptedListing extends Listing {
  #facilitator;
  #network;
  #receipts = new Map();

  constructor(url, script, facilitator, network) {
    super(url, script);
    /** @type {Script} */
    this.script = { version: 2, maxTimeoutSeconds: 300, ...script };
    this.#facilitator = facilitator;
    this.#network = network;
  }

  /** The terms in their well-formed spelling. */
  get offer() {
    const { name, chainId, token } = this.#network;
    const common = {
      scheme: "exact",
      asset: token.address,
      payTo: this.payTo,
      maxTimeoutSeconds: this.script.maxTimeoutSeconds,
      extra: { name: token.eip712Name, version: "2" },
    };
    const amount = String(this.price);
    if (this.script.version === 2) return { ...common, network: `eip155:${chainId}`, amount };
    const about = { resource: this.url, description: "", mimeType: "text/plain" };
    return { ...common, ...about, network: name, maxAmountRequired: amount };
  }

  challenge(error = "Payment required") {
    const { version, accepts = (offer) => [offer] } = this.script;
    const resource = version === 2 ? { resource: { url: this.url, description: "", mimeType: "text/plain" } } : {};
    return { x402Version: version, error, ...resource, accepts: accepts(this.offer) };
  }

  async answer(request) {
    const { version, unpaid = challengeReply, paid = (sale) => sale.deliver() } = this.script;
    // Like the real ones, this seller does not see a payment under the other version's header.
    const header = request.headers[PAYMENT_HEADER[version]];
    if (header === undefined) return unpaid(this.challenge(), request);
    const payment = decodeHeader(header);
    if (!this.#wasOffered(payment)) return challengeReply(this.challenge("No matching payment requirements"));
    return paid(new Sale(this, request, payment));
  }

  /**
   * Settles a payment, now or long after its request. Asked again, it gives the first receipt.
   * @param {any} payment
   */
  settle(payment) {
    const { signature } = payment.payload;
    if (!this.#receipts.has(signature)) this.#receipts.set(signature, this.#verifyAndSettle(payment));
    return this.#receipts.get(signature);
  }

  async #verifyAndSettle(payment) {
    // The facilitator knows only the well-formed spelling. The signed part is passed on untouched.
    const { offer } = this;
    const spelling = this.script.version === 2 ? { accepted: offer } : { network: offer.network };
    const { isValid, invalidReason } = await this.#facilitator.verify({ ...payment, ...spelling }, offer);
    if (!isValid) return { success: false, errorReason: invalidReason, transaction: "", network: offer.network };
    return this.#facilitator.settle({ ...payment, ...spelling }, offer);
  }

  #wasOffered(payment) {
    const { x402Version, accepts } = JSON.parse(JSON.stringify(this.challenge()));
    if (payment.x402Version !== x402Version) return false;
    if (x402Version === 2) return accepts.some((entry) => isDeepStrictEqual(entry, payment.accepted));
    return accepts.some((entry) => entry?.scheme === payment.scheme && entry?.network === payment.network);
  }
}

/** One request that carries a payment, and the moves open to the seller. */
class Sale {
  #listing;

  constructor(listing, request, payment) {
    this.#listing = listing;
    /** @type {Received} */
    this.request = request;
    this.payment = payment;
  }

  /** Moves the money, and gives the facilitator's receipt. */
  settle() {
    return this.#listing.settle(this.payment);
  }

  /**
   * The honest move: settle, then answer with the receipt, or with a 402 if settling failed.
   * @param {Reply} [reply]
   */
  async deliver(reply = GOODS) {
    const receipt = await this.settle();
    return this.withReceipt(receipt.success ? reply : this.challengeAgain(receipt.errorReason), receipt);
  }

  /**
   * @param {Reply} reply
   * @param {object} receipt True or not.
   */
  withReceipt(reply, receipt) {
    return withHeaders(reply, { [RECEIPT_HEADER[this.#listing.script.version]]: encodeHeader(receipt) });
  }

  /** @param {string} error */
  challengeAgain(error) {
    return challengeReply(this.#listing.challenge(error));
  }
}
