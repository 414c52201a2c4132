// Assertions about transactions, and about the answers of the HTTP routes that send them.
import assert from "node:assert/strict";
import { assertHas } from "./expect.mjs";

export const HASH = /^0x[0-9a-f]{64}$/;

/**
 * A route answered 400 under `rule`, with nothing signed unless `expected` says otherwise.
 * @param {{ status: number, body: any }} answer
 * @param {string | RegExp} rule
 * @param {Record<string, unknown>} [expected]
 */
export function assertRejected({ status, body }, rule, expected = {}) {
  assert.equal(status, 400, JSON.stringify(body));
  assertHas(body, { rule, detail: /\w/, outcome: "not_signed", ...expected });
  assert.equal(typeof body.retryable, "boolean");
}

/**
 * Apart from the fee, a payment or preflight has just these effects.
 * @param {{ effects: { kind: string, amount: string, asset: string }[] }} priced
 * @param {[kind: string, amount: bigint, asset: string][]} expected
 */
export function assertEffects(priced, expected) {
  assert.ok(priced?.effects, `no effects in ${JSON.stringify(priced)}`);
  const found = priced.effects.filter(({ kind }) => kind !== "fee");
  assert.deepEqual(
    found.map(({ kind, amount, asset }) => [kind, BigInt(amount), asset]),
    expected,
  );
}

/**
 * The fee that a payment or preflight sets aside.
 * @param {{ effects: { kind: string, amount: string }[] }} priced
 */
export function reservedFee({ effects }) {
  return BigInt(effects.find(({ kind }) => kind === "fee").amount);
}

/**
 * The fee that a transaction paid.
 * @param {{ gasUsed: bigint, effectiveGasPrice: bigint }} receipt
 */
export function paidFee({ gasUsed, effectiveGasPrice }) {
  return gasUsed * effectiveGasPrice;
}

/**
 * No signed transaction reaches the provider while `act` runs.
 * @param {{ broadcasts: string[] }} rpc
 * @param {() => Promise<unknown>} act
 */
export async function assertSendsNothing(rpc, act) {
  const before = rpc.broadcasts;
  await act();
  assert.deepEqual(rpc.broadcasts, before);
}
