// One thing for sale, and the record of what buyers sent for it. Both sellers keep one per URL.
import { freshAddress } from "./anvil.mjs";

/** What everything costs unless a test says otherwise: 0.01 USDC. */
export const PRICE = 10_000n;

/**
 * The value of an x402 header.
 * @param {unknown} value
 * @returns {string}
 */
export function encodeHeader(value) {
  return Buffer.from(JSON.stringify(value)).toString("base64");
}

/**
 * Reads an x402 header as strictly as the official seller does: standard, padded base64.
 * @param {string} header
 * @returns {any}
 */
export function decodeHeader(header) {
  const bytes = Buffer.from(header, "base64");
  if (bytes.toString("base64") !== header) throw new Error(`not standard base64: ${header}`);
  return JSON.parse(String(bytes));
}

/**
 * The payment that a request carries, under the header name of either version.
 * @param {{ headers: import("node:http").IncomingHttpHeaders }} request
 * @returns {string | undefined}
 */
export function paymentHeaderOf({ headers }) {
  return headers["payment-signature"] ?? headers["x-payment"];
}

export class Listing {
  /** @type {import("./http.mjs").Received[]} */
  requests = [];

  /**
   * @param {string} url
   * @param {{ price?: bigint, payTo?: `0x${string}` }} terms
   */
  constructor(url, { price = PRICE, payTo = freshAddress() }) {
    this.url = url;
    this.price = price;
    /** Used by no other listing, so its balance is what this one has earned. */
    this.payTo = payTo;
  }

  get paidRequests() {
    return this.requests.filter(paymentHeaderOf);
  }

  /** The distinct payments received, decoded. A header sent again byte for byte counts once. */
  get payments() {
    return [...new Set(this.paidRequests.map(paymentHeaderOf))].map(decodeHeader);
  }

  /** The EIP-3009 authorization of the latest distinct payment. */
  get authorization() {
    return this.payments.at(-1).payload.authorization;
  }
}
