// Faults that other x402 clients have shipped, on what happens after a signature has left.
import assert from "node:assert/strict";
import { test } from "node:test";
import { IMPATIENT, NEWEST_REVISION } from "../support/agent.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertUnsettled } from "../support/expect.mjs";
import { HANG_UP } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { fileScope } from "../support/scope.mjs";
import { challengeReply, GOODS, SERVER_ERROR, withHeaders } from "../support/scripted-seller.mjs";
import { Gate, until } from "../support/wait.mjs";

const bench = await startBench(fileScope);
const { chain, token, official, seller } = bench;
const { wallet, agent } = await bench.openWallet(fileScope);

const settleThen = (reply) => async (sale) => {
  await sale.settle();
  return reply(sale);
};

test("fault 1: a retry sends the same payment and never signs another", async (t) => {
  const noAnswer = { denied: true, rule: "no_answer", moneyMoved: "unknown", retryable: true };
  const failures = {
    "the seller hangs up before settling": [() => HANG_UP, noAnswer],
    "the seller settles and hangs up": [settleThen(() => HANG_UP), noAnswer],
    "the handler fails": [() => SERVER_ERROR, { status: 500, paid: false }],
    "a gateway times out after settlement": [settleThen(() => ({ status: 504 })), { status: 504, paid: false }],
    "the seller is too busy": [() => ({ status: 429 }), { status: 429, paid: false }],
    "the seller asks for payment again": [(sale) => sale.challengeAgain("try again"), { status: 402, paid: false }],
  };
  await eachCase(t, failures, async ([paid, failure], t) => {
    await eachCase(t, { "with a request id": true, "with none": false }, async (named) => {
      const before = await agent.spent();
      const item = seller.sell({ paid });
      const args = named ? { request_id: item.url } : {};
      const first = await agent.fetch(item.url, args);
      assertHas(first, failure);
      assertHas(await agent.fetch(item.url, args), failure);

      item.script.paid = undefined;
      const retry = await agent.fetch(item.url, { ...args, reason: "a retry, in other words" });
      assertBought(retry);
      assert.equal(retry.payment.id, first.payment.id);
      await assertCharged(token, item);
      assert.equal(await agent.spent(), before + PRICE);
    });
  });

  await t.test("the answer breaks off part-way", async () => {
    const cutShort = { headers: { "content-type": "text/plain", "content-length": "9" }, body: "the", hangUp: true };
    const item = seller.sell({ paid: settleThen(() => cutShort) });
    const first = await agent.fetch(item.url, { request_id: item.url });
    assert.ok(first.rule === "no_answer" || first.incomplete, `passed off as whole: ${JSON.stringify(first)}`);

    item.script.paid = undefined;
    await agent.fetch(item.url, { request_id: item.url });
    await assertCharged(token, item);
  });

  await t.test("the price has gone up by the time of the retry", async () => {
    const item = seller.sell({ paid: () => SERVER_ERROR });
    assertUnsettled(await agent.fetch(item.url, { request_id: item.url }));

    item.price *= 2n;
    item.script.paid = undefined;
    assertUnsettled(await agent.fetch(item.url, { request_id: item.url }), { status: 402 });
    assert.equal(item.payments.length, 1);
  });
});

test("fault 2: a payment that the seller calls failed stays held until the chain decides", async (t) => {
  const failed = (errorReason) => ({ success: false, errorReason, transaction: "", network: "eip155:84532" });
  const denials = {
    "a 402 with a failed receipt": [
      (sale) => sale.withReceipt({ status: 402, body: "{}" }, failed("facilitator_timeout")),
      { status: 402, reason: /facilitator_timeout/ },
    ],
    "a 402 that says settlement is pending": [
      (sale) => sale.withReceipt(sale.challengeAgain("settlement_pending"), failed("settlement_pending")),
      { status: 402, reason: /settlement_pending/ },
    ],
    "a 402 that looks like a fresh offer": [
      (sale) => sale.challengeAgain("Something odd happened"),
      { status: 402, reason: /Something odd happened/ },
    ],
    "a 402 with a higher price": [
      ({ payment }) => challengeReply({ x402Version: 2, accepts: [{ ...payment.accepted, amount: "20000" }] }),
      { status: 402 },
    ],
    "a 502 with no receipt": [() => ({ status: 502 }), { status: 502 }],
  };
  await eachCase(t, denials, async ([paid, told]) => {
    const before = await agent.spent();
    const item = seller.sell({ paid });
    const result = await agent.fetch(item.url, { request_id: item.url });
    assertUnsettled(result, told);
    assert.equal(await agent.spent(), before + PRICE);

    const { transaction } = await item.settle(item.payments[0]);
    await chain.finalize();
    assertHas(await agent.paymentReaches(result.payment.id, "settled"), { transaction });
    await agent.fetch(item.url, { request_id: item.url });
    await assertCharged(token, item);
    assert.equal(await agent.spent(), before + PRICE);
  });
});

test("fault 3: only a successful receipt with a transaction is reported as paid", async (t) => {
  const transaction = `0x${"ab".repeat(32)}`;
  const receipt = (fields) => (sale) => sale.withReceipt(GOODS, { network: "eip155:84532", ...fields });
  const answers = {
    "no receipt": () => GOODS,
    "success false, with a transaction": receipt({ success: false, transaction }),
    'success "false", a string': receipt({ success: "false", transaction }),
    "no success field": receipt({ transaction }),
    "success with an empty transaction": receipt({ success: true, transaction: "" }),
    "success with no transaction": receipt({ success: true }),
    "a receipt that is not base64": () => withHeaders(GOODS, { "payment-response": "paid, honest!" }),
    "a receipt that is not an object": (sale) => sale.withReceipt(GOODS, [true]),
  };
  await eachCase(t, answers, async (paid) => {
    const item = seller.sell({ paid });
    assertUnsettled(await agent.fetch(item.url), { status: 200, body: "the goods" });
    assert.equal(await token.balanceOf(item.payTo), 0n);
  });

  await t.test("a receipt on an answer that nothing was signed for", async () => {
    const boast = Buffer.from(JSON.stringify({ success: true, transaction })).toString("base64");
    const item = seller.give(withHeaders(GOODS, { "payment-response": boast }));
    assertHas(await agent.fetch(item.url), { status: 200, paid: false, payment: undefined });
  });
});

test("fault 11: an answer that outlasts the MCP call is kept for the caller", async (t) => {
  const impatient = await wallet.connect(IMPATIENT);
  const onceDone = (call) =>
    until("the purchase to complete", async () => {
      const result = await call();
      return !result.pending && result;
    });

  const waysBack = {
    "pending, then the same call again": (item) => impatient.fetch(item.url),
    "pending, then payment_status": (_item, id) => impatient.call("payment_status", { id, wait_seconds: 30 }),
  };
  await eachCase(t, waysBack, async (resume) => {
    const gate = new Gate();
    const item = official.sell({ holdFirst: gate });
    const first = await impatient.fetch(item.url);
    assertHas(first, { pending: true, next: /\w/ });
    await gate.reached();
    assertHas(await impatient.fetch(item.url), { pending: true });

    gate.open();
    assertBought(await onceDone(() => resume(item, first.payment.id)));
    assert.equal(item.paidRequests.length, 1);
    await assertCharged(token, item);
  });

  // A client that times out sends this same cancellation.
  const clients = { "cancelled by the MCP SDK's client": undefined, "cancelled by the newest client": NEWEST_REVISION };
  await eachCase(t, clients, async (revision, t) => {
    const caller = await wallet.connect({ revision, scope: t });
    const gate = new Gate();
    const item = official.sell({ holdFirst: gate });
    const giveUp = new AbortController();
    const abandoned = caller.fetch(item.url, {}, { signal: giveUp.signal });
    await gate.reached();
    giveUp.abort();
    await assert.rejects(abandoned);
    await caller.payments(); // A round trip, so the server has read the cancellation.

    gate.open();
    await until("the seller to settle", async () => (await token.balanceOf(item.payTo)) > 0n);
    assertBought(await caller.fetch(item.url));
    await assertCharged(token, item);
  });
});
