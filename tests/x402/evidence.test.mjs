// What the sidecar believes, and when budget comes back. Most of these warp time, so each test has
// a chain of its own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertHas, assertRefused, assertUnsettled } from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { RPC_ERROR } from "../support/rpc-proxy.mjs";
import { GOODS, redirectReply, SERVER_ERROR } from "../support/scripted-seller.mjs";
import { until } from "../support/wait.mjs";

/** A wallet whose whole budget is one signature, which the seller holds and has not cashed. */
async function uncashedPayment(t, paid = () => SERVER_ERROR, maxTimeoutSeconds = 120) {
  const bench = await startBench(t);
  const { wallet, agent, rpc } = await bench.openWallet(t, { rules: { dailyMax: PRICE } });
  const item = bench.seller.sell({ paid, maxTimeoutSeconds });
  const result = await agent.fetch(item.url, { request_id: "the one" });
  const { id } = result.payment;

  async function assertStillHeld() {
    assertHas(await agent.payment(id), { state: "signed", transaction: undefined });
    assertRefused(await agent.fetch(bench.seller.sell().url), "daily_max");
  }
  const expiry = Number(item.authorization.validBefore);
  return { ...bench, wallet, agent, rpc, item, result, id, expiry, assertStillHeld };
}

test("promise 4: signed, reported paid and final on chain are three different facts", async (t) => {
  const bench = await startBench(t);
  const { wallet, agent, rpc } = await bench.openWallet(t);
  const result = await agent.fetch(bench.official.sell().url);
  const { id } = result.payment;
  assertBought(result);

  await rpc.polled();
  assertHas(await agent.payment(id), { state: "signed", transaction: undefined });
  await bench.chain.finalize();
  assertHas(await agent.paymentReaches(id, "settled"), { transaction: result.transaction });

  const steps = ["reserved", "signed", "settled"];
  const events = (await wallet.audit()).filter(({ payment }) => payment === id).map(({ event }) => event);
  assert.deepEqual(
    events.filter((event) => steps.includes(event)),
    steps,
  );
});

test("promise 4: a seller's claim of success is not evidence", async (t) => {
  const invented = { success: true, transaction: `0x${"ab".repeat(32)}`, network: "eip155:84532" };
  const held = await uncashedPayment(t, (sale) => sale.withReceipt(GOODS, invented));
  assertBought(held.result);

  await held.chain.finalize();
  await held.rpc.polled();
  await held.assertStillHeld();
  await held.chain.finalizeAt(held.expiry);
  assertHas(await held.agent.paymentReaches(held.id, "released"), { transaction: undefined });
});

test('promise 4: a seller\'s "failed" means unknown, up to the last second', async (t) => {
  const held = await uncashedPayment(t, (sale) => sale.challengeAgain("invalid_exact_evm_signature"));
  const { chain, agent, item, id, expiry } = held;
  assertUnsettled(held.result, { status: 402, reason: /invalid_exact_evm_signature/ });

  await chain.finalizeAt(expiry - 10);
  await chain.client.setNextBlockTimestamp({ timestamp: BigInt(expiry - 1) });
  const { transaction } = await item.settle(item.payments[0]);
  await chain.finalizeAt(expiry + 60);
  assertHas(await agent.paymentReaches(id, "settled"), { transaction });
  assert.equal(await agent.spent(), PRICE);
});

test("promise 5: an unused authorization is released only after the chain passes its expiry", async (t) => {
  const { wallet, chain, token, agent, rpc, item, id, expiry, assertStillHeld } = await uncashedPayment(t);

  await chain.finalizeAt(expiry - 1);
  await rpc.polled();
  await assertStillHeld();

  // Expired at the tip, where a reorganisation could still revive it.
  await chain.warpTo(expiry);
  await rpc.polled();
  await assertStillHeld();

  await chain.finalizeAt(expiry);
  await agent.paymentReaches(id, "released");
  assert.equal(await agent.spent(), 0n);
  assert.ok((await wallet.audit()).some(({ event, payment }) => event === "released" && payment === id));

  // Only now may the same request be signed for again. It must outlive the warp.
  Object.assign(item.script, { paid: undefined, maxTimeoutSeconds: 600 });
  assertBought(await agent.fetch(item.url, { request_id: "the one" }));
  assert.equal(item.payments.length, 2);
  assert.equal(await token.balanceOf(item.payTo), PRICE);
  assert.equal(await agent.spent(), PRICE);
});

test("promise 5: a provider's error proves nothing", async (t) => {
  const { chain, agent, rpc, id, expiry, assertStillHeld } = await uncashedPayment(t);
  const answering = (method, answer) => (call) => (call.method === method ? answer : undefined);
  // In the order of a poll's questions, so that a poll which spans two cases fails in one of them.
  const faults = {
    "it is down": { down: true },
    "it has no finalized block": { intercept: answering("eth_getBlockByNumber", { result: null }) },
    "it fails the call": { intercept: answering("eth_call", RPC_ERROR) },
    "it answers the call with nothing": { intercept: answering("eth_call", { result: "0x" }) },
    "it answers the call with null": { intercept: answering("eth_call", { result: null }) },
  };
  rpc.down = true;
  await chain.finalizeAt(expiry);
  await eachCase(t, faults, async ({ down = false, intercept }) => {
    Object.assign(rpc, { down, intercept });
    await rpc.polled();
    assertHas(await agent.payment(id), { state: "signed" });
  });

  rpc.intercept = (call) => (call.method === "eth_call" ? RPC_ERROR : undefined);
  await assertStillHeld();
  rpc.intercept = undefined;
  await agent.paymentReaches(id, "released");
});

test("promise 5: a provider on another chain proves nothing", async (t) => {
  const { wallet, chain, agent, rpc, id, expiry } = await uncashedPayment(t);
  await wallet.stop();
  await chain.finalizeAt(expiry);
  rpc.intercept = ({ method }) => (method === "eth_chainId" ? { result: "0x7a69" } : undefined);
  await wallet.start();

  await agent.call("payment_status", { id }); // Reads the chain before it answers.
  assertHas(await agent.payment(id), { state: "signed" });
  assert.equal(await agent.spent(), PRICE);
});

test("promise 5: evidence that appeared while the sidecar was down is found", async (t) => {
  const { wallet, chain, agent, item, id, expiry } = await uncashedPayment(t);
  await wallet.kill();
  const { transaction } = await item.settle(item.payments[0]);
  await chain.finalizeAt(expiry + 3600);
  await wallet.start();
  assertHas(await agent.paymentReaches(id, "settled"), { transaction });
});

test("promise 5: an agent cannot cancel a signed payment, and the operator can write it off", async (t) => {
  const { wallet, agent, id, expiry, assertStillHeld } = await uncashedPayment(t, undefined, 30);
  await agent.call("payment_status", { id, cancel: true });
  await assertStillHeld();

  // No block is mined meanwhile, so the chain proves nothing.
  await until("the signature to expire", () => Date.now() > expiry * 1000);
  await assertStillHeld();
  await wallet.operator("write-off", id);
  assert.equal(await agent.spent(), 0n);
  assert.ok((await wallet.audit()).some(({ event, payment }) => event === "written_off" && payment === id));
});

test("promise 5: a provider with no state as old as finality is asked about a later block", async (t) => {
  const { chain, agent, rpc, id, expiry, assertStillHeld } = await uncashedPayment(t);
  const pruned = { error: { code: -32000, message: "missing trie node" } };
  rpc.intercept = ({ method, params }) => (method === "eth_call" && /^0x/.test(params[1]) ? pruned : undefined);
  await chain.finalizeAt(expiry);
  await rpc.polled();
  await assertStillHeld();

  const { result: head } = JSON.parse((await rpc.answer({ id: 1, method: "eth_blockNumber", jsonrpc: "2.0" })).body);
  rpc.intercept = ({ method, params }) => (method === "eth_call" && params[1] !== head ? pruned : undefined);
  await agent.paymentReaches(id, "released");
});

test("payment_status waits for the chain when the seller leaves the outcome unknown", async (t) => {
  const { chain, agent, item, id, expiry } = await uncashedPayment(t);
  const waiting = agent.call("payment_status", { id, wait_seconds: 40 });
  await until("the payment to be sent again", () => item.paidRequests.length === 2);
  await chain.finalizeAt(expiry);
  assertHas((await waiting).payment, { state: "released" });
});

test("promise 2: a redirect that bought nothing may be tried again", async (t) => {
  const { chain, agent, item, id, expiry } = await uncashedPayment(t, () => redirectReply(307, "/nowhere"));
  await chain.finalizeAt(expiry);
  await agent.paymentReaches(id, "released");
  item.script.paid = undefined;
  assertBought(await agent.fetch(item.url, { request_id: "the one" }), { replayed: undefined });
});
