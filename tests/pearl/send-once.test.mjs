// A request id names one transaction, whatever is killed or lost on the way.
import assert from "node:assert/strict";
import { test } from "node:test";
import { keccak256 } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertRejected, HASH } from "../support/expect-sends.mjs";
import { assertAwaitsApproval, assertHas, assertRefused } from "../support/expect.mjs";
import { defer, fileScope } from "../support/scope.mjs";
import { CHAIN, DOLLAR, startSendingBench, UNLISTED } from "../support/sending-bench.mjs";
import { Gate, until } from "../support/wait.mjs";

const CENT = DOLLAR / 100n;
const BROADCAST = "eth_sendRawTransaction";

const bench = await startSendingBench(fileScope);
const { token, usdc } = bench;
const sender = await bench.openSender(fileScope);
const { wallet, rpc } = sender;

/** A cent for a new payee, under an id that nothing else has, and a check that it was paid `times` times. */
async function anOrder(t) {
  defer(t, () => rpc.recover());
  const payee = freshAddress();
  const [nonce, spent] = [await sender.nonce(), await sender.spent()];
  async function assertPaid(times = 1) {
    assert.equal(await token.balanceOf(payee), CENT * BigInt(times), "the payee's balance");
    assert.equal(await sender.nonce(), nonce + times, "transactions mined");
    assert.equal(await sender.spent(), spent + CENT * BigInt(times), "what counts against the budget");
  }
  return { payee, call: { ...usdc.call("transfer", payee, CENT), request_id: `to-${payee}` }, assertPaid };
}

/** Leaves calls of `method` unanswered. With `forward`, the chain gets them all the same. */
function hold(method, { forward = false } = {}) {
  const gate = new Gate();
  rpc.on(method, async (call) => {
    if (forward) await rpc.forward(call);
    await gate.pass();
  });
  return gate;
}

test("promise 2: the same id gives the first hash, by a tool or a route, before and after finality", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  const first = await sender.bySafe(call);
  assert.ok(!first.replayed);
  const again = await sender.bySafe({ ...call, reason: "another reason" });
  assertHas(again, { tx_hash: first.tx_hash, replayed: true });
  assert.equal(again.payment.id, first.payment.id);

  await sender.settled(first);
  const respelt = { ...call, to: call.to.toLowerCase(), data: `0x${call.data.slice(2).toUpperCase()}`, gas: 300_000 };
  assert.deepEqual(await sender.post("/safe-transaction", respelt), { status: 200, body: { tx_hash: first.tx_hash } });
  await assertPaid();
});

test("promise 2: a replay needs no provider, and no room in the policy", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  const first = await sender.bySafe(call);
  await sender.settled(first);
  await wallet.applyPolicy(bench.policy({ perTxMax: 1n }));
  defer(t, () => wallet.applyPolicy(bench.policy()));
  rpc.down = true;
  assertHas(await sender.bySafe(call), { tx_hash: first.tx_hash, replayed: true });
  rpc.recover();
  await assertPaid();
});

test("promise 2: an id cannot be used for another call", async (t) => {
  const { payee, call, assertPaid } = await anOrder(t);
  await sender.landed(await sender.bySafe(call));
  const others = {
    "another amount": usdc.call("transfer", payee, CENT + 1n),
    "another payee": usdc.call("transfer", freshAddress(), CENT),
    "another target": { to: payee, data: "0x", value: 1n },
  };
  await eachCase(t, others, async (change) => {
    assertHas(await sender.bySafe({ ...call, ...change }), { denied: true, rule: "request_id_reused" });
    assertRejected(await sender.post("/safe-transaction", { ...call, ...change }), "request_id_reused");
  });
  await assertPaid();
});

test("the Safe's ids and the key's are apart, as in Connect", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  await sender.landed(await sender.bySafe(call));
  await sender.landed(await sender.byKey(call));
  await assertPaid(2);
});

test("with no id, each call that got its answer is a send of its own", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  const unnamed = { ...call, request_id: undefined };
  for (let round = 0; round < 2; round++) {
    await sender.landed(await sender.bySafe(unnamed));
    await sender.landed(await sender.post("/safe-transaction", unnamed));
  }
  await assertPaid(4);
});

test("promise 2: an id whose call was refused can be tried again", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  rpc.down = true;
  assertRefused(await sender.bySafe(call), "chain_unavailable");
  rpc.recover();
  await sender.landed(await sender.bySafe(call));
  await assertPaid();
});

test("promise 2: the same id ten times at once is one transaction, and every caller gets its hash", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  const send = async (_, index) =>
    index % 2 ? sender.bySafe(call) : (await sender.post("/safe-transaction", call)).body;
  const results = await Promise.all(Array.from({ length: 10 }, send));
  await sender.landed(results[0]);
  for (const result of results) assertHas(result, { tx_hash: results[0].tx_hash });
  await assertPaid();
});

test("promise 2: SIGKILL of the sidecar", async (t) => {
  const moments = {
    "while it prices the call": { method: "eth_estimateGas" },
    "before the chain has the transaction": { method: BROADCAST },
    "after the chain has it": { method: BROADCAST, forward: true },
  };
  await eachCase(t, moments, async ({ method, forward }, t) => {
    const { call, assertPaid } = await anOrder(t);
    const signedBefore = rpc.broadcasts.length;
    const gate = hold(method, { forward });
    const interrupted = sender.bySafe(call);
    await gate.reached();
    await wallet.kill();
    rpc.recover();
    await wallet.start();
    const told = await interrupted;
    if (method === BROADCAST) assert.notEqual(told.moneyMoved, "no", JSON.stringify(told));

    const result = await sender.bySafe(call);
    await sender.settled(result);
    assert.deepEqual(
      rpc.broadcasts.slice(signedBefore).map((signed) => keccak256(signed)),
      [result.tx_hash],
    );
    await assertPaid();
  });

  await t.test("after the answer", async (t) => {
    const { call, assertPaid } = await anOrder(t);
    const first = await sender.post("/safe-transaction", call);
    await wallet.kill();
    await wallet.start();
    assert.deepEqual(await sender.post("/safe-transaction", call), first);
    await sender.landed(first);
    await assertPaid();
  });
});

test("promise 2: SIGKILL of the MCP server during the broadcast", async (t) => {
  await eachCase(t, { "with an id": {}, "with none": { request_id: undefined } }, async (change, t) => {
    const order = await anOrder(t);
    const call = { ...order.call, ...change };
    const doomed = await wallet.connect({ scope: t });
    const gate = hold(BROADCAST, { forward: true });
    const interrupted = assert.rejects(sender.bySafe(call, doomed));
    await gate.reached();
    await doomed.kill();
    await interrupted;
    rpc.recover();
    gate.open();

    const successor = await wallet.connect({ scope: t });
    await sender.landed(await sender.bySafe(call, successor));
    await order.assertPaid();
  });
});

test("promise 2: a broadcast that is never answered keeps its id and its hash", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  hold(BROADCAST, { forward: true });
  const first = await sender.post("/safe-transaction", call);
  assert.equal(first.status, 200, JSON.stringify(first.body));
  rpc.recover();
  assertHas((await sender.post("/safe-transaction", call)).body, { tx_hash: first.body.tx_hash });
  await sender.landed(first);
  await assertPaid();
});

test("a broadcast that no provider took is reported, and goes out by itself later", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  // The provider fails as soon as it has answered the last question before the broadcast.
  const answer = rpc.answer.bind(rpc);
  t.mock.method(rpc, "answer", (message) => {
    rpc.down ||= [message].flat().some(({ method }) => method === BROADCAST);
    return answer(message);
  });
  const result = await sender.bySafe(call);
  assertHas(result, { tx_hash: HASH, broadcast_error: /\w/ });
  assertHas(result.payment, { state: "signed" });

  t.mock.restoreAll();
  rpc.recover();
  await sender.settled(result);
  await assertPaid();
});

test("promise 4: a node's rejection proves nothing, so the id keeps its transaction", async (t) => {
  const { payee, call, assertPaid } = await anOrder(t);
  rpc.on(BROADCAST, async (request) => {
    await rpc.forward(request);
    return { error: { code: -32000, message: "insufficient funds for gas * price + value" } };
  });
  const first = await sender.post("/safe-transaction", call);
  // It may have asked the chain, and found the transaction there.
  if (first.status !== 200) assertRejected(first, "broadcast", { outcome: "maybe_sent" });
  await until("the payee to be paid", () => token.balanceOf(payee));

  rpc.recover();
  await sender.settled(await sender.bySafe(call));
  await assertPaid();
});

test("a node that already knows the transaction has taken it", async (t) => {
  const { call, assertPaid } = await anOrder(t);
  rpc.on(BROADCAST, async (request) => {
    await rpc.forward(request);
    return { error: { code: -32000, message: "already known" } };
  });
  const result = await sender.bySafe(call);
  assertHas(result, { tx_hash: HASH, broadcast_error: undefined });
  await sender.landed(result);
  await assertPaid();
});

test("promise 2: a script that never got its receipt repeats the call with no id, and pays once", async (t) => {
  const order = await anOrder(t);
  const call = { ...order.call, request_id: undefined, wait_for_receipt: true };
  const gate = hold("eth_getTransactionReceipt");
  const interrupted = assert.rejects(sender.post("/safe-transaction", call));
  await until("the payee to be paid", () => token.balanceOf(order.payee));
  await gate.reached();
  await wallet.kill();
  await interrupted;
  rpc.recover();
  await wallet.start();
  assertHas((await sender.post("/safe-transaction", call)).body, { status: "mined" });
  await order.assertPaid();
});

test("promise 2: a transfer's id holds for both accounts, and for the same call written out", async (t) => {
  const { payee, call, assertPaid } = await anOrder(t);
  const { request_id } = call;
  const first = await sender.transfer(payee, "0.01", { request_id });
  await sender.landed(first);
  assertHas(await sender.bySafe(call), { tx_hash: first.tx_hash, replayed: true });
  assertRefused(await sender.transfer(payee, "0.01", { request_id, via_safe: false }), "request_id_reused");
  await assertPaid();
});

test("promise 4: an id that cannot be looked up is not said to be unpaid", async (t) => {
  // Its decimals have to be read from the chain.
  const asset = `${UNLISTED.address}@${CHAIN}`;
  const caps = { [asset]: String(DOLLAR) };
  const sender = await bench.openSender(t);
  await sender.wallet.applyPolicy({ agents: { default: { ...bench.rules(), perTxMax: caps, dailyMax: caps } } });
  const transfer = [freshAddress(), "1", { asset, request_id: "odd" }];
  await sender.landed(await sender.transfer(...transfer));
  sender.rpc.down = true;
  assertHas(await sender.transfer(...transfer), { denied: true, moneyMoved: "unknown" });
});

test("promise 4: a call that runs out of time after its approval does not say that it still waits", async (t) => {
  const sender = await bench.openSender(t, { rules: { approvalAbove: 1n } });
  const [agent, gate] = [await sender.wallet.connect({ env: { PURSER_CALL_SECONDS: "8" } }), new Gate()];
  const id = assertAwaitsApproval(await sender.transfer(freshAddress(), "1", {}, agent));
  sender.rpc.on(BROADCAST, () => gate.pass());
  await sender.wallet.operator("approve", id);
  const result = await agent.call("payment_status", { id, wait_seconds: 1 });
  assert.notEqual(result.payment?.state, "awaiting_approval", JSON.stringify(result));
  assert.notEqual(result.moneyMoved, "no");
});
