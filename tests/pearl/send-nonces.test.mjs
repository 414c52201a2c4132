// What becomes of a signed transaction: mined, dropped, cancelled, displaced or reverted.
import assert from "node:assert/strict";
import { test } from "node:test";
import { keccak256, parseTransaction } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { paidFee } from "../support/expect-sends.mjs";
import { assertHas } from "../support/expect.mjs";
import { RPC_ERROR } from "../support/rpc-proxy.mjs";
import { fileScope } from "../support/scope.mjs";
import { COINS, DOLLAR, ETH, startSendingBench } from "../support/sending-bench.mjs";
import { Gate, until } from "../support/wait.mjs";

const bench = await startSendingBench(fileScope);
const { chain, token, usdc } = bench;

const nonceOf = (signed) => parseTransaction(signed).nonce ?? 0;
const inPool = (hash) =>
  until(`${hash} to be in the pool`, () => chain.client.getTransaction({ hash }).catch(() => null));

/** The provider accepts transactions, and loses them. */
function loseBroadcasts({ rpc }) {
  rpc.on("eth_sendRawTransaction", ({ params }) => ({ result: keccak256(params[0]) }));
}

async function assertStillCounted(sender, { payment }) {
  await sender.rpc.polled();
  assert.match((await sender.agent.payment(payment.id)).state, /^(signed|settled)$/);
  assert.equal(await sender.spent(), DOLLAR);
}

test("20 parallel sends take 20 nonces in a row", async (t) => {
  await eachCase(t, { "while blocks are mined": false, "while none is": true }, async (paused, t) => {
    const sender = await bench.openSender(t);
    if (paused) await bench.pauseMining(t);
    const to = freshAddress();
    const ways = [
      () => sender.bySafe({ to, value: 1n }),
      () => sender.byKey({ to, value: 1n }),
      () => sender.post("/safe-transaction", { to, value: 1n }),
      () => sender.post("/sign-and-send", { to, value: 1n }),
    ];
    const results = await Promise.all(Array.from({ length: 20 }, (_, index) => ways[index % 4]()));
    await chain.client.mine({ blocks: 1 });
    for (const result of results) await sender.landed(result);

    const nonces = sender.rpc.broadcasts.map(nonceOf).sort((a, b) => a - b);
    assert.deepEqual(nonces, [...results.keys()]);
    assert.equal(await bench.coinsOf(to), 20n);
  });
});

test("a send that is slow to build does not get the nonce of one that became final meanwhile", async (t) => {
  const sender = await bench.openSender(t);
  const [to, gate] = [freshAddress(), new Gate()];
  sender.rpc.on("eth_estimateGas", () => gate.pass());
  const slow = sender.byKey({ to, value: 1n });
  await gate.reached();
  sender.rpc.recover();
  await sender.settled(await sender.byKey({ to, value: 1n }));
  gate.open();
  await sender.landed(await slow);
  assert.deepEqual([sender.rpc.broadcasts.map(nonceOf), await bench.coinsOf(to)], [[0, 1], 2n]);
});

test("a refusal between sends leaves no gap, and a nonce used elsewhere is skipped", async (t) => {
  const sender = await bench.openSender(t, { rules: { perTxMax: DOLLAR } });
  await sender.landed(await sender.transfer(freshAddress(), "1"));
  assertHas(await sender.transfer(freshAddress(), "2"), { rule: "per_tx_max" });
  await sender.landed(await sender.transfer(freshAddress(), "1"));
  await bench.mined(await chain.client.sendTransaction({ account: sender.account, to: freshAddress() }));
  await sender.landed(await sender.transfer(freshAddress(), "1"));
  assert.deepEqual(sender.rpc.broadcasts.map(nonceOf), [0, 1, 3]);
});

test("a provider whose count lags is not given a nonce twice", async (t) => {
  const sender = await bench.openSender(t);
  sender.rpc.on("eth_getTransactionCount", () => ({ result: "0x0" }));
  await sender.landed(await sender.transfer(freshAddress(), "1"));
  await sender.wallet.kill();
  await sender.wallet.start();
  await sender.landed(await sender.transfer(freshAddress(), "1"));
  assert.deepEqual(sender.rpc.broadcasts.map(nonceOf), [0, 1]);
});

test("a dropped transaction is sent again, and the one behind it follows", async (t) => {
  const sender = await bench.openSender(t);
  await bench.pauseMining(t);
  const to = freshAddress();
  const first = await sender.transfer(to, "1");
  await chain.client.dropTransaction({ hash: first.tx_hash });
  const second = await sender.transfer(to, "2");

  await inPool(first.tx_hash);
  await chain.client.mine({ blocks: 1 });
  for (const result of [first, second]) await sender.settled(result);
  assert.deepEqual(sender.rpc.broadcasts.map(nonceOf), [0, 1]);
  assert.equal(await token.balanceOf(to), 3n * DOLLAR);
});

test("a dropped transaction is not sent again while the wallet is frozen", async (t) => {
  const sender = await bench.openSender(t);
  loseBroadcasts(sender);
  const result = await sender.transfer(freshAddress(), "1");
  await sender.wallet.cli("freeze");
  await sender.rpc.polled();
  sender.rpc.recover();
  await assertStillCounted(sender, result);
  await sender.wallet.kill();
  await sender.wallet.start();
  await assertStillCounted(sender, result);
  assert.equal(await sender.nonce(), 0);

  await sender.wallet.operator("unfreeze");
  await sender.settled(result);
});

test("a cancelled transaction is replaced, and released once that is final", async (t) => {
  await eachCase(t, { "by a wallet at work": false, "by a frozen one": true }, async (frozen, t) => {
    const sender = await bench.openSender(t, { rules: { dailyMax: DOLLAR } });
    await bench.pauseMining(t);
    const to = freshAddress();
    const { payment } = await sender.transfer(to, "1");
    if (frozen) await sender.wallet.cli("freeze");
    assertHas((await sender.agent.call("payment_status", { id: payment.id, cancel: true })).payment, {
      state: "signed",
    });

    const replacement = await inPool(keccak256(await until("the replacement", () => sender.rpc.broadcasts[1])));
    assert.deepEqual(
      [replacement.nonce, replacement.to, replacement.value, replacement.input],
      [0, sender.eoa.toLowerCase(), 0n, "0x"],
    );
    await chain.client.mine({ blocks: 1 });
    await assertStillCounted(sender, { payment });

    await chain.finalize();
    await sender.agent.paymentReaches(payment.id, "released");
    assert.deepEqual([await sender.spent(), await token.balanceOf(to)], [0n, 0n]);
    assert.ok((await sender.spent(ETH)) >= paidFee(await bench.mined(replacement.hash)), "its fee was forgotten");
  });
});

test("promise 5: a cancel that loses the race gives nothing back", async (t) => {
  const sender = await bench.openSender(t);
  loseBroadcasts(sender);
  const result = await sender.transfer(freshAddress(), "1");
  await sender.agent.call("payment_status", { id: result.payment.id, cancel: true });
  await until("the replacement", () => sender.rpc.broadcasts[1]);
  await chain.client.sendRawTransaction({ serializedTransaction: sender.rpc.broadcasts[0] });
  await sender.settled(result);
  assert.equal(await sender.spent(), DOLLAR);
});

test("promise 5: a nonce taken from outside releases the payment at finality, and frees its id", async (t) => {
  const sender = await bench.openSender(t);
  loseBroadcasts(sender);
  const to = freshAddress();
  const send = () => sender.transfer(to, "1", { request_id: "rent" });
  const lost = await send();
  await bench.mined(await chain.client.sendTransaction({ account: sender.account, to: freshAddress() }));
  sender.rpc.recover();
  await assertStillCounted(sender, lost);

  await chain.finalize();
  await sender.agent.paymentReaches(lost.payment.id, "released");
  assert.deepEqual([await sender.spent(), await sender.spent(ETH)], [0n, 0n]);
  await sender.settled(await send());
  assert.deepEqual([await sender.spent(), await token.balanceOf(to)], [DOLLAR, DOLLAR]);
});

test("a transaction that reverts keeps only its fee", async (t) => {
  const sender = await bench.openSender(t);
  loseBroadcasts(sender);
  const to = freshAddress();
  const { tx_hash, payment } = await sender.transfer(to, "1");
  await usdc.write("blacklist", to);
  sender.rpc.recover();
  const receipt = await bench.mined(tx_hash);
  assertHas(await sender.tool("transaction_status", { tx_hash }), { status: "reverted" });
  await assertStillCounted(sender, { payment });

  await chain.finalize();
  await sender.agent.paymentReaches(payment.id, "reverted");
  assert.deepEqual([await sender.spent(), await sender.spent(ETH)], [0n, paidFee(receipt)]);
});

test("promise 5: a provider that cannot show a mined transaction does not release it", async (t) => {
  const faults = { "it has no receipt": { result: null }, "it fails": RPC_ERROR };
  await eachCase(t, faults, async (answer, t) => {
    const sender = await bench.openSender(t);
    const lookups = ["eth_getTransactionReceipt", "eth_getTransactionByHash"];
    sender.rpc.intercept = ({ method }) => (lookups.includes(method) ? answer : undefined);
    const result = await sender.transfer(freshAddress(), "1");
    await sender.landed(result);
    await chain.finalize();
    const isSettled = async () => (await sender.agent.payment(result.payment.id)).state === "settled";
    const asked = sender.rpc.calls.length;
    const receiptsAsked = () => sender.rpc.calls.slice(asked).filter(({ method }) => method === lookups[0]).length;
    await until("three more looks for the receipt", async () => receiptsAsked() >= 3 || (await isSettled()));
    assert.equal(await sender.spent(), DOLLAR);

    sender.rpc.recover();
    await sender.settled(result);
    assert.equal(await sender.spent(), DOLLAR);
  });
});

test("a send that an unmined one has left no coin for is refused, so that it holds up nothing", async (t) => {
  const sender = await bench.openSender(t, { rules: { coinCap: 2n * COINS } });
  await bench.pauseMining(t);
  const send = () => sender.byKey({ to: freshAddress(), value: COINS / 2n + 1n });
  assertHas(await send(), { denied: undefined });
  assertHas(await send(), { rule: "insufficient_funds" });
});

test("a send behind one that cannot go out is told which to cancel, and then follows", async (t) => {
  const sender = await bench.openSender(t);
  const isFirst = ({ params }) => params[0] === sender.rpc.broadcasts[0];
  sender.rpc.on("eth_sendRawTransaction", (call) => (isFirst(call) ? RPC_ERROR : sender.rpc.forward(call)));
  const { id } = (await sender.transfer(freshAddress(), "1")).payment;
  await until("the sidecar to give up on it", () => sender.wallet.sidecar.stderr.includes(id));
  const second = await sender.transfer(freshAddress(), "1");
  assertHas(second, { broadcast_error: new RegExp(id) });
  await sender.agent.call("payment_status", { id, cancel: true });
  await sender.settled(second);
});
