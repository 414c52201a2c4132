// What is checked before anything is signed: the Safe, the chain, the funds, the fee, and whether the call would work.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther, parseGwei, toFunctionSelector, toHex } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { FUNDS } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertEffects, assertRejected, assertSendsNothing, reservedFee } from "../support/expect-sends.mjs";
import { assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { USDC } from "../support/networks.mjs";
import { installSafe } from "../support/safe.mjs";
import { fileScope } from "../support/scope.mjs";
import { CHAIN, COINS, DOLLAR, ETH, startSendingBench } from "../support/sending-bench.mjs";
import { permit } from "../support/typed-data.mjs";

const bench = await startSendingBench(fileScope);
const { chain, usdc, notebook, exchange } = bench;
const rules = { perTxMax: 2n * FUNDS, approvalAbove: FUNDS + DOLLAR, coinCap: 2n * COINS };
const sender = await bench.openSender(fileScope, { rules: { ...rules, allowedContracts: bench.listed(notebook) } });

const aPayment = () => ({ to: freshAddress(), value: 1n });

test("a Safe that the key cannot drive alone is never used", async (t) => {
  const safes = {
    "it has another owner": [() => installSafe(chain, freshAddress()), /owner/],
    "its threshold is 2": [
      (key) => installSafe(chain, key, { threshold: 2, otherOwners: [freshAddress()] }),
      /threshold/,
    ],
    "it is some other contract": [() => notebook.address, /Safe/],
    "nothing is deployed there": [() => freshAddress(), /Safe/],
  };
  await eachCase(t, safes, async ([safe, detail], t) => {
    const sender = await bench.openSender(t, { safe });
    assertRefused(await sender.bySafe(aPayment()), "safe_unusable", { detail });
    assertRefused(await sender.transfer(freshAddress(), "1"), "safe_unusable");
    assertRejected(await sender.post("/safe-transaction", aPayment()), "safe_unusable");
    assertHas(await sender.preflight(aPayment()), { allowed: false, rule: "safe_unusable" });
    const typed_data = permit(bench.network, { owner: sender.safe, spender: exchange.address, value: 1n });
    assertRefused(await sender.tool("sign_typed_data", { typed_data }), "safe_unusable");
    const item = bench.official.sell();
    assertRefused(await sender.agent.fetch(item.url), "safe_unusable");
    assertNothingSigned(item);
    assert.deepEqual(sender.rpc.broadcasts, []);

    await sender.landed(await sender.byKey(aPayment()));
  });
});

test("a Safe with other owners and a threshold of 1 is used", async (t) => {
  const sender = await bench.openSender(t, {
    safe: (key) => installSafe(chain, freshAddress(), { otherOwners: [key] }),
  });
  await sender.landed(await sender.bySafe(aPayment()));
  assert.equal(await bench.coinsOf(sender.safe), COINS - 1n);
});

test("with no Safe, the Safe's tools say so and transfer uses the key", async (t) => {
  const sender = await bench.openSender(t, { safe: null });
  assertRefused(await sender.bySafe(aPayment()), "no_safe");
  assertRefused(await sender.transfer(freshAddress(), "1", { via_safe: true }), "no_safe");
  assertRejected(await sender.post("/safe-transaction", aPayment()), "no_safe");
  const { chains } = await sender.agent.call("wallet_info");
  assertHas(chains[CHAIN], { safe: null, actionable: false, not_actionable_because: /safe/i });

  await sender.landed(await sender.transfer(freshAddress(), "1"));
  assert.equal(await bench.token.balanceOf(sender.eoa), FUNDS - DOLLAR);
});

test("a provider of another chain gets nothing signed", async (t) => {
  const sender = await bench.openSender(t);
  await sender.wallet.stop();
  sender.rpc.on("eth_chainId", () => ({ result: "0x1" }));
  await sender.wallet.start();
  assertRefused(await sender.bySafe(aPayment()), "chain_unavailable", { detail: /chain/ });
  assertRejected(await sender.post("/sign-and-send", aPayment()), "chain_unavailable");
  assert.deepEqual(sender.rpc.broadcasts, []);
});

test("a call that would revert is refused with the contract's own reason", async (t) => {
  const calls = {
    "a message": [notebook.call("fail", "the shop is shut"), /the shop is shut/],
    "a custom error": [notebook.call("failWithCustomError"), new RegExp(toFunctionSelector("OutOfPaper(uint256)"))],
  };
  await eachCase(t, calls, ([call, detail]) =>
    assertSendsNothing(sender.rpc, async () => {
      // The Safe itself would say only GS013.
      assertRefused(await sender.bySafe(call), "would_revert", { detail });
      assertRefused(await sender.byKey(call), "would_revert", { detail });
      assertRejected(await sender.post("/safe-transaction", call), "would_revert", { detail, outcome: "would_revert" });
      assertHas(await sender.preflight(call), { allowed: false, rule: "would_revert", reason: detail });
    }),
  );
  assert.equal(await sender.spent(ETH), 0n);
});

test("more than the account holds is refused", () =>
  assertSendsNothing(sender.rpc, async () => {
    const short = /^(insufficient_funds|would_revert)$/;
    assertRefused(await sender.bySafe(usdc.call("transfer", freshAddress(), FUNDS + 1n)), short, {
      detail: /balance|holds/,
    });
    assertRefused(await sender.bySafe({ to: freshAddress(), value: COINS + 1n }), "insufficient_funds");
    assertRefused(await sender.byKey({ to: freshAddress(), value: COINS + 1n }), "insufficient_funds");
    assertRefused(await sender.byKey({ to: freshAddress(), value: COINS }), "insufficient_funds");
  }));

test("a key with no gas money is told so, and works once it has some", async (t) => {
  const sender = await bench.openSender(t);
  await chain.client.setBalance({ address: sender.eoa, value: 0n });
  const call = { ...aPayment(), request_id: "first" };
  assertRefused(await sender.bySafe(call), "insufficient_funds", { detail: new RegExp(sender.eoa) });
  assertHas((await sender.agent.call("wallet_info")).chains[CHAIN], { actionable: false });
  await chain.giveGas(sender.eoa);
  await sender.landed(await sender.bySafe(call));
});

test("preflight shows the effects and the call, and holds nothing", async () => {
  const to = freshAddress();
  const call = usdc.call("transfer", to, DOLLAR);
  const result = await sender.preflight(call);
  assertHas(result, { allowed: true, reason: undefined });
  assertEffects(result, [["spend", DOLLAR, USDC]]);
  assertHas(result.effects[0], { display: "1 USDC", payTo: to });
  assertHas(result.call, { from: sender.safe, ...call });
  assert.ok(reservedFee(result) > 0n);
  assert.deepEqual((await sender.post("/preflight", { target: call.to, data: call.data })).body, result);

  assertHas((await sender.preflight({ ...call, via_safe: false })).call, { from: sender.eoa });
  assertEffects(await sender.preflight(usdc.call("approve", to, DOLLAR)), [["grant", DOLLAR, USDC]]);
  assertEffects(await sender.preflight({ to, value: 7n }), [["spend", 7n, ETH]]);
  assertHas(await sender.preflight(usdc.call("approve", to, 2n * FUNDS)), { needs_approval: true });
  assertHas(await sender.preflight(usdc.call("approve", to, 3n * FUNDS)), { allowed: false, rule: "per_tx_max" });

  assert.deepEqual([sender.rpc.broadcasts, await sender.wallet.cliJson("pending")], [[], []]);
  assert.deepEqual([await sender.spent(), await sender.spent(ETH)], [0n, 0n]);
});

test("no transaction may cost more than the fee ceiling", async (t) => {
  const tipOf = (gwei) => () => ({ result: toHex(parseGwei(gwei)) });

  await t.test("whatever a provider or the caller asks for", async (t) => {
    t.after(() => sender.rpc.recover());
    assertRejected(await sender.post("/sign-and-send", { ...aPayment(), gas: 25_000_000 }), "fee_ceiling");
    sender.rpc.on("eth_maxPriorityFeePerGas", tipOf("1000"));
    assertRefused(await sender.byKey(aPayment()), "fee_ceiling");
    assertHas(await sender.preflight(aPayment()), { allowed: false, rule: "fee_ceiling" });
    assert.deepEqual(sender.rpc.broadcasts, []);
  });

  await t.test("which max_fee moves", async (t) => {
    const sender = await bench.openSender(t, { settings: { max_fee: "0.05 ETH" } });
    sender.rpc.on("eth_maxPriorityFeePerGas", tipOf("1000"));
    const result = await sender.byKey(aPayment());
    await sender.landed(result);
    assert.ok(reservedFee(result.payment) > parseEther("0.02"));
    sender.rpc.on("eth_maxPriorityFeePerGas", tipOf("3000"));
    assertRefused(await sender.byKey(aPayment()), "fee_ceiling", { detail: /0\.05 ETH/ });
  });
});
