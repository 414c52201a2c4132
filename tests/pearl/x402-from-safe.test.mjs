// x402 with the Safe as payer, by ERC-1271, through the official seller and facilitator.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FUNDS } from "../support/bench.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { installSafe, SAFE_VERSIONS } from "../support/safe.mjs";
import { fileScope } from "../support/scope.mjs";
import { SERVER_ERROR } from "../support/scripted-seller.mjs";
import { startSendingBench } from "../support/sending-bench.mjs";

const bench = await startSendingBench(fileScope);
const { chain, token, official, seller } = bench;

const balancesOf = async ({ safe, eoa }) => ({ safe: await token.balanceOf(safe), eoa: await token.balanceOf(eoa) });

for (const version of SAFE_VERSIONS) {
  test(`a Safe ${version} pays sellers of both x402 versions, with no gas`, async (t) => {
    const sender = await bench.openSender(t, { safe: (owner) => installSafe(chain, owner, { version }) });
    await chain.client.setBalance({ address: sender.eoa, value: 0n });
    for (const item of [official.sell(), seller.sell({ version: 1 })]) {
      const result = await sender.agent.fetch(item.url);
      assertBought(result);
      assert.equal(item.authorization.from, sender.safe);
      await assertCharged(token, item);
      await chain.finalize();
      assertHas(await sender.agent.paymentReaches(result.payment.id, "settled"), { transaction: result.transaction });
    }
    assert.deepEqual(await balancesOf(sender), { safe: FUNDS - 2n * PRICE, eoa: FUNDS });
    assert.equal(await sender.spent(), 2n * PRICE);
  });
}

test("promise 2: after SIGKILL the Safe's signature is sent again, and no second one is made", async (t) => {
  const { wallet, agent } = await bench.openSender(t);
  const item = seller.sell({ paid: () => SERVER_ERROR });
  assertHas(await agent.fetch(item.url, { request_id: "once" }), { status: 500 });
  await wallet.kill();
  await wallet.start();
  item.script.paid = (sale) => sale.deliver();
  assertBought(await agent.fetch(item.url, { request_id: "once" }));
  await assertCharged(token, item);
});

test("the funds that count are the Safe's", async (t) => {
  const sender = await bench.openSender(t, { rules: { perTxMax: 2n * FUNDS } });
  await token.mint(sender.eoa, FUNDS);
  const item = official.sell({ price: FUNDS + 1n });
  assertRefused(await sender.agent.fetch(item.url), "insufficient_funds", { detail: new RegExp(sender.safe) });
  assertNothingSigned(item);
  assert.ok(JSON.stringify(await sender.agent.call("wallet_status")).includes(sender.safe), "where to send funds");
});

test("a Safe emptied by a send is not taken to hold what it did", async (t) => {
  const sender = await bench.openSender(t);
  assertBought(await sender.agent.fetch(official.sell().url));
  await sender.landed(await sender.bySafe(bench.usdc.call("transfer", seller.sell().payTo, FUNDS - PRICE)));
  assertRefused(await sender.agent.fetch(official.sell().url), "insufficient_funds");
});

test('with x402_payer = "eoa" the key pays', async (t) => {
  const sender = await bench.openSender(t, { settings: { x402_payer: "eoa" } });
  const item = official.sell();
  assertBought(await sender.agent.fetch(item.url));
  assert.equal(item.authorization.from, sender.eoa);
  assert.deepEqual(await balancesOf(sender), { safe: FUNDS, eoa: FUNDS - PRICE });
});

for (const version of SAFE_VERSIONS) {
  test(`a Safe ${version} with no fallback handler signs nothing, and can still send`, async (t) => {
    const sender = await bench.openSender(t, {
      safe: (owner) => installSafe(chain, owner, { version, handler: false }),
    });
    const item = official.sell();
    assertRefused(await sender.agent.fetch(item.url), "safe_unusable", { detail: /handler/ });
    assertNothingSigned(item);
    assert.equal(await sender.spent(), 0n);
    await sender.landed(await sender.transfer(item.payTo, "1"));
  });
}
