// Assertions about tool results and sellers' records. A failure prints the whole result.
import assert from "node:assert/strict";
import { inspect } from "node:util";

/** @typedef {import("./listing.mjs").Listing} Listing */

const TRANSACTION = /^0x[0-9a-f]{64}$/;

const show = (value) => inspect(value, { depth: null, compact: true, breakLength: Infinity });

/**
 * Each field of `expected` is in `actual` with that value, or matches that pattern.
 * @param {any} actual
 * @param {Record<string, unknown>} expected
 */
export function assertHas(actual, expected) {
  for (const [key, wanted] of Object.entries(expected)) {
    const message = `expected ${key} to be ${show(wanted)} in ${show(actual).slice(0, 2000)}`;
    if (wanted instanceof RegExp) assert.match(actual?.[key] ?? "", wanted, message);
    else assert.deepEqual(actual?.[key], wanted, message);
  }
}

/**
 * The goods arrived with a receipt for them.
 * @param {any} result
 * @param {Record<string, unknown>} [expected] Further or other fields.
 */
export function assertBought(result, expected = {}) {
  assertHas(result, { status: 200, paid: true, transaction: TRANSACTION, body: "the goods", ...expected });
}

/**
 * Something was signed, and the result does not claim that it was paid.
 * @param {any} result
 * @param {Record<string, unknown>} [expected]
 */
export function assertUnsettled(result, expected = {}) {
  assertHas(result, { paid: false, unsettled: /\w/, ...expected });
  assertHas(result.payment, { state: "signed" });
}

/**
 * The call failed under `rule`, says why and what to do next, and says that no money moved.
 * @param {any} result
 * @param {string | RegExp} rule
 * @param {Record<string, unknown>} [expected]
 */
export function assertRefused(result, rule, expected = {}) {
  assertHas(result, { denied: true, rule, detail: /\w/, next: /\w/, moneyMoved: "no", ...expected });
  assert.equal(typeof result.retryable, "boolean");
}

/**
 * The call is waiting for the operator.
 * @param {any} result
 * @returns {string} The payment's id.
 */
export function assertAwaitsApproval(result) {
  assertHas(result, { pending: true, next: /\w/ });
  assertHas(result.payment, { state: "awaiting_approval" });
  return result.payment.id;
}

/**
 * No signature reached the seller.
 * @param {Listing} listing
 */
export function assertNothingSigned(listing) {
  assert.deepEqual(listing.payments, []);
}

/**
 * The seller saw `times` distinct signatures, and holds that many times its price on chain.
 * @param {import("./contracts.mjs").Token} token
 * @param {Listing} listing
 * @param {number} [times]
 */
export async function assertCharged(token, listing, times = 1) {
  assert.equal(listing.payments.length, times, "distinct signatures that reached the seller");
  assert.equal(await token.balanceOf(listing.payTo), listing.price * BigInt(times), "the seller's balance");
}
