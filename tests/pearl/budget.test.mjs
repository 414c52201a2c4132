// Transactions count against the same budget, by the same rules, as everything else.
import assert from "node:assert/strict";
import { test } from "node:test";
import { concat, parseEther, parseGwei, toHex } from "viem";
import { IMPATIENT } from "../support/agent.mjs";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertEffects, assertRejected, assertSendsNothing, paidFee, reservedFee } from "../support/expect-sends.mjs";
import { assertAwaitsApproval, assertBought, assertHas, assertRefused } from "../support/expect.mjs";
import { USDC } from "../support/networks.mjs";
import { execTransaction } from "../support/safe.mjs";
import { fileScope } from "../support/scope.mjs";
import { DOLLAR, ETH, startSendingBench } from "../support/sending-bench.mjs";
import { authorization } from "../support/typed-data.mjs";

const bench = await startSendingBench(fileScope);
const { token, usdc, official, network } = bench;

const friend = freshAddress();
const rules = { perTxMax: 2n * DOLLAR, approvalAbove: DOLLAR, coinCap: parseEther("1"), allowedPayees: [friend] };
const sender = await bench.openSender(fileScope, { rules });

test("promise 1: calls, typed data and x402 share one budget", async (t) => {
  const sender = await bench.openSender(t, { rules: { dailyMax: 5n * DOLLAR } });
  const to = freshAddress();
  const cheque = (value) => authorization(network, "TransferWithAuthorization", { from: sender.safe, to, value });
  const ways = [
    (amount) => sender.bySafe(usdc.call("transfer", to, amount)),
    async (amount) => (await sender.post("/sign-and-send", usdc.call("transfer", to, amount))).body,
    (amount) => sender.bySafe(usdc.call("approve", to, amount)),
    (amount) => sender.tool("sign_typed_data", { typed_data: cheque(amount) }),
    (amount) => sender.agent.fetch(official.sell({ price: amount }).url),
  ];
  for (const [index, pay] of ways.entries()) {
    assertHas(await pay(DOLLAR), { rule: undefined });
    assert.equal(await sender.spent(), BigInt(index + 1) * DOLLAR);
  }

  await sender.wallet.kill();
  await sender.wallet.start();
  await assertSendsNothing(sender.rpc, async () => {
    for (const pay of ways.toSpliced(2, 1)) assertHas(await pay(1n), { rule: "daily_max" });
    assertRefused(await sender.bySafe(usdc.call("approve", freshAddress(), 1n)), "daily_max");
  });
});

test("promise 1: 30 parallel sends against a cap that fits 7 sign exactly 7", async (t) => {
  const sender = await bench.openSender(t, { rules: { dailyMax: 8n * DOLLAR - 1n } });
  const to = freshAddress();
  const call = usdc.call("transfer", to, DOLLAR);
  const ways = [
    () => sender.bySafe(call),
    () => sender.transfer(to, "1", { via_safe: false }),
    async () => (await sender.post("/safe-transaction", call)).body,
  ];
  const results = await Promise.all(Array.from({ length: 30 }, (_, index) => ways[index % 3]()));
  for (const result of results) {
    if (result.tx_hash) await sender.landed(result);
    else assertHas(result, { rule: "daily_max" });
  }
  assert.equal(sender.rpc.broadcasts.length, 7);
  assert.deepEqual([await token.balanceOf(to), await sender.spent()], [7n * DOLLAR, 7n * DOLLAR]);
});

test("gas counts at its most, and at what it was once that is final", async (t) => {
  const sender = await bench.openSender(t);
  const result = await sender.bySafe({ to: freshAddress(), value: 1000n });
  const { gas, maxFeePerGas } = await bench.chain.client.getTransaction({ hash: result.tx_hash });
  assert.equal(reservedFee(result.payment), gas * maxFeePerGas);
  await sender.landed(result);
  await sender.rpc.polled();
  assert.equal(await sender.spent(ETH), 1000n + gas * maxFeePerGas);

  const receipt = await sender.settled(result);
  assert.equal(await sender.spent(ETH), 1000n + paidFee(receipt));
  await sender.wallet.kill();
  await sender.wallet.start();
  assert.equal(await sender.spent(ETH), 1000n + paidFee(receipt));
  assertHas(await sender.wallet.operatorJson("audit", "verify"), { ok: true });
});

test("a value that fits the cap only without its gas is refused", async () => {
  assertRefused(await sender.bySafe({ to: friend, value: parseEther("1") }), /per_tx_max$/);
});

test("with the coin unlisted it cannot be sent, and gas has a default cap", async (t) => {
  const sender = await bench.openSender(t, { rules: { coinCap: null } });
  assertRefused(await sender.bySafe({ to: freshAddress(), value: 1n }), "asset");

  // Each then sets aside 0.002 ETH of the 0.005.
  sender.rpc.on("eth_maxPriorityFeePerGas", () => ({ result: toHex(parseGwei("20")) }));
  const send = () => sender.post("/sign-and-send", { ...usdc.call("transfer", freshAddress(), 1n), gas: 100_000 });
  await sender.landed(await send());
  await sender.landed(await send());
  assertRejected(await send(), "overhead_daily_max");
});

test("the policy's rules see through each way of spelling a payment", async (t) => {
  const { safe, eoa } = sender;
  const spellings = {
    "the Safe's transfer": (to, amount) => sender.bySafe(usdc.call("transfer", to, amount)),
    "the key's transfer": (to, amount) => sender.byKey(usdc.call("transfer", to, amount)),
    "execTransaction, written out": (to, amount) =>
      sender.byKey({ to: safe, data: execTransaction(eoa, usdc.call("transfer", to, amount)) }),
    approve: (to, amount) => sender.bySafe(usdc.call("approve", to, amount)),
    increaseAllowance: (to, amount) => sender.bySafe(usdc.call("increaseAllowance", to, amount)),
  };
  await eachCase(t, spellings, (pay) =>
    assertSendsNothing(sender.rpc, async () => {
      assertRefused(await pay(friend, 2n * DOLLAR + 1n), "per_tx_max");
      assertRefused(await pay(freshAddress(), 1n), "payee");
    }),
  );
  assertRefused(await sender.bySafe({ to: freshAddress(), value: 1n }), "payee");
});

test("execTransaction, written out, is priced as the Safe's call", async () => {
  const data = execTransaction(sender.eoa, { to: friend, value: 7n });
  const result = await sender.byKey({ to: sender.safe, data });
  await sender.landed(result);
  assertEffects(result.payment, [["spend", 7n, ETH]]);
  assertHas(result.payment.call, { from: sender.safe, to: friend, value: "7" });
});

test("under limits the Safe pays no gas refund", async () => {
  const data = execTransaction(sender.eoa, { to: friend, gasPrice: 1n, baseGas: 10n ** 18n, refundReceiver: friend });
  assertRefused(await sender.byKey({ to: sender.safe, data }), "safe_refund");
});

test("a transferFrom of the Safe's tokens by the key is a spend", async (t) => {
  const sender = await bench.openSender(t, { rules: { perTxMax: DOLLAR } });
  const data = execTransaction(sender.eoa, usdc.call("approve", sender.eoa, 5n * DOLLAR));
  await bench.mined(await bench.chain.client.sendTransaction({ account: sender.account, to: sender.safe, data }));
  const take = (amount) => sender.byKey(usdc.call("transferFrom", sender.safe, freshAddress(), amount));
  assertRefused(await take(DOLLAR + 1n), "per_tx_max");
  await sender.landed(await take(DOLLAR));
  assert.equal(await sender.spent(), DOLLAR);
});

test("a known call that does not decode canonically is refused", async (t) => {
  const { to, data } = usdc.call("transfer", friend, 1n);
  const spellings = {
    "cut short": data.slice(0, -2),
    "with bits above the address": concat([data.slice(0, 10), "0xff", `0x${data.slice(12)}`]),
  };
  await eachCase(t, spellings, async (data) => assertRefused(await sender.bySafe({ to, data }), "calldata"));
});

test("a send above the threshold waits for the operator", async (t) => {
  const call = usdc.call("transfer", friend, 2n * DOLLAR);
  const asker = await sender.wallet.connect({ ...IMPATIENT, scope: t });
  const finishes = {
    "and the same call finishes it": () => sender.bySafe(call),
    "and payment_status finishes it": (id) => sender.agent.call("payment_status", { id }),
  };
  await eachCase(t, finishes, async (finish) => {
    const [held, spent] = [await token.balanceOf(friend), await sender.spent()];
    const id = assertAwaitsApproval(await sender.bySafe(call, asker));
    assert.equal(await sender.spent(), spent + 2n * DOLLAR);
    // It holds no nonce meanwhile.
    await sender.landed(await sender.byKey({ to: friend, value: 1n }));

    await sender.wallet.operator("approve", id);
    const result = await finish(id);
    await sender.landed(result);
    assert.equal(result.payment.id, id);
    assert.deepEqual([await token.balanceOf(friend), await sender.spent()], [held + 2n * DOLLAR, spent + 2n * DOLLAR]);
  });

  await t.test("and a script repeats its request", async () => {
    const send = (wait_seconds) => sender.post("/safe-transaction", { ...call, request_id: "big", wait_seconds });
    const asked = await send(0);
    assertRejected(asked, /\w/, { pending: true });
    assert.ok(asked.body.payment.expiresAt);
    const waiting = send(60);
    await sender.wallet.operator("approve", asked.body.payment.id);
    await sender.landed(await waiting);
  });

  await t.test("who may say no", async () => {
    const spent = await sender.spent();
    await sender.wallet.operator("deny", assertAwaitsApproval(await sender.bySafe(call, asker)));
    assertRefused(await sender.bySafe(call), "approval_denied");
    assert.equal(await sender.spent(), spent);
  });
});

test("the audit trail shows what the Safe did, and what came of it", async () => {
  const call = usdc.call("transfer", friend, DOLLAR);
  const result = await sender.bySafe({ ...call, reason: "the rent" });
  await sender.settled(result);
  const records = (await sender.wallet.audit()).filter(({ payment }) => payment === result.payment.id);
  const reserved = records.find(({ event }) => event === "reserved");
  assertHas(reserved, { agent: "default", reason: "the rent" });
  const inner = { from: sender.safe, target: usdc.address, value: "0", data: call.data, decoded: /transfer/ };
  assertHas(reserved.via, { kind: "call", account: "safe", ...inner });
  assertHas(
    reserved.effects.find(({ kind }) => kind === "spend"),
    { amount: "1000000" },
  );
  assert.ok(JSON.stringify(records.find(({ event }) => event === "settled")).includes(result.tx_hash));
});

test("a freeze stops sends, typed data and x402 alike", async (t) => {
  const sender = await bench.openSender(t);
  const typed_data = authorization(network, "TransferWithAuthorization", { from: sender.safe, to: friend, value: 1n });
  await sender.wallet.cli("freeze");
  assertRefused(await sender.transfer(friend, "1"), "frozen");
  assertRejected(await sender.post("/sign-and-send", { to: friend }), "frozen");
  assertRefused(await sender.tool("sign_typed_data", { typed_data }), "frozen");
  assertRefused(await sender.agent.fetch(official.sell().url), "frozen");
  assertHas(await sender.preflight({ to: friend, value: 1n }), { allowed: false, rule: "frozen" });

  await sender.wallet.operator("unfreeze");
  assertBought(await sender.agent.fetch(official.sell().url));
  assertEffects((await sender.transfer(friend, "1")).payment, [["spend", DOLLAR, USDC]]);
});
