// An allowance is money that someone may take: it counts while it lives, and once only.
import assert from "node:assert/strict";
import { test } from "node:test";
import { maxUint256 } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertEffects } from "../support/expect-sends.mjs";
import { assertRefused } from "../support/expect.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { DOLLAR, startSendingBench } from "../support/sending-bench.mjs";
import { soon } from "../support/typed-data.mjs";

const bench = await startSendingBench(fileScope);
const { chain, token, usdc, unlisted, exchange, permit2 } = bench;

const CAP = 5n * DOLLAR;
const rules = { perTxMax: CAP, dailyMax: CAP, allowedContracts: bench.listed(exchange, permit2) };

const approve = (amount) => usdc.call("approve", exchange.address, amount);
const swap = (amount, how = "swap") => exchange.call(how, usdc.address, amount, unlisted.address, 1n);
const approveInPermit2 = (amount) => permit2.call("approve", usdc.address, exchange.address, amount, soon(3600));

/** A wallet, and `run`, which has its Safe make a call and waits until the wallet has seen that become final. */
async function openTrader(t) {
  const sender = await bench.openSender(t, { rules });
  return { sender, run: async (call) => sender.settled(await sender.bySafe(call)) };
}

test("promise 1: an allowance counts in full, before and after finality and a restart", async (t) => {
  const { sender } = await openTrader(t);
  assertRefused(await sender.bySafe(approve(maxUint256)), "per_tx_max");
  const result = await sender.bySafe(approve(3n * DOLLAR));
  assertEffects(result.payment, [["grant", 3n * DOLLAR, USDC]]);
  assert.equal(await sender.spent(), 3n * DOLLAR);
  await sender.settled(result);
  await sender.settled(await sender.bySafe(usdc.call("increaseAllowance", exchange.address, DOLLAR)));

  await sender.wallet.kill();
  await sender.wallet.start();
  assert.equal(await sender.spent(), 4n * DOLLAR);
  assertRefused(await sender.transfer(freshAddress(), "1.000001"), "daily_max");
  assertRefused(await sender.byKey(approve(DOLLAR + 1n)), "daily_max");
});

test("approve and swap count once, even at the cap", async (t) => {
  await eachCase(t, { "with each final before the next": "settled", "back to back": "landed" }, async (wait, t) => {
    const { sender } = await openTrader(t);
    await sender[wait](await sender.bySafe(approve(CAP)));
    await sender[wait](await sender.bySafe(swap(2n * DOLLAR)));
    assert.equal(await sender.spent(), CAP);
    await sender.settled(await sender.bySafe(swap(3n * DOLLAR)));
    assert.equal(await sender.spent(), CAP);
    assert.equal(await token.balanceOf(sender.safe), 5n * DOLLAR);
    assertRefused(await sender.bySafe(approve(1n)), "daily_max");
  });
});

test("promise 1: an allowance does not pay for a transfer to its spender", async (t) => {
  const { sender, run } = await openTrader(t);
  await run(approve(CAP));
  assertRefused(await sender.bySafe(usdc.call("transfer", exchange.address, DOLLAR)), "daily_max");
});

test("a revoke gives back what was never taken, once it is final", async (t) => {
  const takings = {
    "all of it": [0n, async () => {}],
    "less what the wallet swapped": [2n * DOLLAR, ({ run }) => run(swap(2n * DOLLAR))],
    "less what the spender took": [
      2n * DOLLAR,
      ({ sender }) => exchange.write("pull", usdc.address, sender.safe, 2n * DOLLAR),
    ],
  };
  await eachCase(t, takings, async ([taken, take], t) => {
    const { sender, run } = await openTrader(t);
    await run(approve(CAP));
    await take({ sender, run });

    const revoke = await sender.bySafe(approve(0n));
    await sender.landed(revoke);
    await sender.rpc.polled();
    assert.equal(await sender.spent(), CAP);
    await sender.settled(revoke);
    await sender.spentReaches(taken);
    assertRefused(await sender.bySafe(approve(CAP - taken + 1n)), taken ? "daily_max" : "per_tx_max");
    await run(approve(CAP - taken));
  });
});

test("promise 1: what is taken in the revoke's own block stays spent", async (t) => {
  const { sender, run } = await openTrader(t);
  await run(approve(CAP));
  await bench.pauseMining(t);
  const pull = exchange.call("pull", usdc.address, sender.safe, 4n * DOLLAR);
  const outbid = { gas: 200_000n, maxPriorityFeePerGas: 10n ** 11n, maxFeePerGas: 10n ** 12n };
  await chain.client.sendTransaction({ ...pull, ...outbid });
  const revoke = await sender.bySafe(approve(0n));
  await chain.client.mine({ blocks: 1 });
  await chain.client.setAutomine(true);
  await sender.settled(revoke);

  assert.equal(await token.balanceOf(sender.safe), 6n * DOLLAR);
  await sender.settled(await sender.byKey({ to: freshAddress(), value: 1n }));
  assert.ok((await sender.spent()) >= 4n * DOLLAR);
});

test("promise 1: an allowance that was taken is not free to be given again", async (t) => {
  const { sender, run } = await openTrader(t);
  await run(approve(3n * DOLLAR));
  await exchange.write("pull", usdc.address, sender.safe, 3n * DOLLAR);
  assertRefused(await sender.bySafe(approve(3n * DOLLAR)), "daily_max");

  await run({ to: freshAddress(), value: 1n });
  assert.equal(await sender.spent(), 3n * DOLLAR);
  assertRefused(await sender.bySafe(approve(3n * DOLLAR)), "daily_max");
});

test("a revoke works while frozen, over the cap, and for a spender that is no longer allowed", async (t) => {
  const { sender, run } = await openTrader(t);
  await run(approve(CAP));
  await sender.wallet.applyPolicy(
    bench.policy({ perTxMax: 1n, dailyMax: 1n, maxPerHour: 1, allowedPayees: [freshAddress()] }),
  );
  await sender.wallet.cli("freeze");
  assertRefused(await sender.bySafe(approve(1n)), "frozen");
  await run(approve(0n));
  assert.equal(await usdc.read("allowance", sender.safe, exchange.address), 0n);
  await sender.spentReaches(0n);
});

test("nothing rides along with a revoke", async (t) => {
  const { sender } = await openTrader(t);
  await sender.wallet.cli("freeze");
  const lookalike = { ...approve(0n), to: freshAddress() };
  for (const call of [lookalike, { ...lookalike, value: 1n }]) assertRefused(await sender.bySafe(call), "frozen");
});

test("Permit2", async (t) => {
  await t.test("the token's approval, Permit2's and the swap count once", async (t) => {
    const { sender, run } = await openTrader(t);
    await run(usdc.call("approve", permit2.address, CAP));
    const inner = await sender.bySafe(approveInPermit2(CAP));
    await sender.settled(inner);
    assertEffects(inner.payment, [["grant", CAP, USDC]]);
    assert.equal(await sender.spent(), CAP);
    await run(swap(CAP, "swapByPermit2"));
    assert.deepEqual([await sender.spent(), await token.balanceOf(sender.safe)], [CAP, 5n * DOLLAR]);
    assertRefused(await sender.transfer(freshAddress(), "0.000001"), "daily_max");
  });

  await t.test("its approval is held to the caps and the payees", async (t) => {
    const sender = await bench.openSender(t, { rules: { ...rules, allowedPayees: [freshAddress()] } });
    assertRefused(await sender.bySafe(approveInPermit2(CAP + 1n)), "per_tx_max");
    assertRefused(await sender.bySafe(permit2.call("approve", usdc.address, freshAddress(), 1n, soon())), "payee");
  });

  await t.test("revoking both gives the budget back", async (t) => {
    const { sender, run } = await openTrader(t);
    await run(usdc.call("approve", permit2.address, CAP));
    await run(approveInPermit2(CAP));
    await run(swap(DOLLAR, "swapByPermit2"));
    await sender.wallet.cli("freeze");
    await run(approveInPermit2(0n));
    await run(usdc.call("approve", permit2.address, 0n));
    await sender.spentReaches(DOLLAR);
  });
});
