// Pay once: which calls are the same purchase, and what a killed process leaves behind.
import assert from "node:assert/strict";
import { test } from "node:test";
import { IMPATIENT } from "../support/agent.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { HANG_UP } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { fileScope } from "../support/scope.mjs";
import { Gate, until } from "../support/wait.mjs";

const bench = await startBench(fileScope);
const { chain, token, official, seller } = bench;
const policy = { agents: { default: bench.rules(), second: bench.rules() } };
const { wallet, agent } = await bench.openWallet(fileScope, { policy });

test("promise 2: a request id names one payment for good", async () => {
  const item = official.sell();
  const args = { request_id: "for-good" };
  const first = await agent.fetch(item.url, args);
  assertBought(first);
  assert.ok(!first.replayed);
  const requests = item.requests.length;

  assertBought(await agent.fetch(item.url, args), { replayed: true, transaction: first.transaction });
  await chain.finalize();
  await agent.paymentReaches(first.payment.id, "settled");
  await wallet.kill();
  await wallet.start();
  const later = await (await wallet.connect()).fetch(item.url, { ...args, reason: "the reason is no part of it" });

  assertBought(later, { replayed: true });
  assert.equal(later.payment.id, first.payment.id);
  assert.equal(item.requests.length, requests);
  await assertCharged(token, item);
});

test("promise 2: a request id that is reused for something else is refused", async (t) => {
  const [item, other] = [seller.sell(), seller.sell()];
  const args = { request_id: "taken", method: "POST", body: "one", headers: { "x-lang": "en" } };
  assertBought(await agent.fetch(item.url, args));

  const changes = {
    "another URL": { url: other.url },
    "another query": { url: `${item.url}?page=2` },
    "another method": { method: "PUT" },
    "another body": { body: "two" },
    "another header": { headers: { "x-lang": "fr" } },
  };
  await eachCase(t, changes, async (change) => {
    assertHas(await agent.fetch(item.url, { ...args, ...change }), { denied: true, rule: "request_id_reused" });
  });
  await assertCharged(token, item);
  assertNothingSigned(other);
});

test("promise 2: a request id that spent nothing may be tried again", async () => {
  const item = seller.sell({ price: 1_000_001n });
  assertRefused(await agent.fetch(item.url, { request_id: "haggle" }), "per_tx_max");
  item.price = PRICE;
  assertBought(await agent.fetch(item.url, { request_id: "haggle" }));
  await assertCharged(token, item);
});

test("promise 2: parallel calls under one request id are one purchase", async () => {
  const item = seller.sell();
  const callers = [agent, await wallet.connect()];
  const calls = Array.from({ length: 10 }, (_, n) => callers[n % 2].fetch(item.url, { request_id: "crowd" }));
  for (const result of await Promise.all(calls)) assertBought(result);
  await assertCharged(token, item);
});

test("promise 2: with no id, identical calls are separate purchases", async (t) => {
  await t.test("one after another", async () => {
    const item = official.sell();
    assertBought(await agent.fetch(item.url));
    assertBought(await agent.fetch(item.url));
    await assertCharged(token, item, 2);
  });

  await t.test("side by side", async () => {
    const gate = new Gate();
    const item = official.sell({ holdFirst: gate });
    const first = agent.fetch(item.url);
    await gate.reached();
    assertBought(await agent.fetch(item.url));
    gate.open();
    assertBought(await first);
    await assertCharged(token, item, 2);
  });
});

test("promise 2: a call never resumes a different call, or another agent's", async () => {
  const second = await wallet.connect({ agent: "second" });
  const item = seller.sell({ paid: () => HANG_UP });
  const post = { method: "POST", body: "one" };
  assertHas(await agent.fetch(item.url, post), { rule: "no_answer" });
  assertHas(await agent.fetch(item.url, { ...post, body: "named", request_id: "mine" }), { rule: "no_answer" });

  item.script.paid = undefined;
  assertBought(await agent.fetch(item.url, { ...post, body: "two" }));
  assertBought(await second.fetch(item.url, post));
  assertBought(await second.fetch(item.url, { ...post, body: "named", request_id: "mine" }));
  assert.equal(item.payments.length, 5);
});

/** Starts a purchase from the official seller, and returns once it is signed, verified and held. */
async function heldPurchase(t, named) {
  const gate = new Gate();
  const item = official.sell({ holdFirst: gate });
  const args = named ? { request_id: item.url } : {};
  const spentBefore = await agent.spent();
  const caller = await wallet.connect({ scope: t });
  const answer = caller.fetch(item.url, args).catch((error) => ({ lost: error.message }));
  await gate.reached();
  const [{ id }] = await agent.payments();

  async function assertMovedOnce() {
    await chain.finalize();
    await agent.paymentReaches(id, "settled");
    await assertCharged(token, item);
    assert.equal(await agent.spent(), spentBefore + PRICE);
  }
  return { gate, item, args, caller, answer, id, assertMovedOnce };
}

const NAMED_OR_NOT = { "with a request id": true, "with none": false };

test("promise 2: SIGKILL of the MCP server between signing and the answer moves money once", async (t) => {
  await eachCase(t, NAMED_OR_NOT, async (named, t) => {
    await t.test("retried before the seller settles", async (t) => {
      const { gate, item, args, caller, assertMovedOnce } = await heldPurchase(t, named);
      await caller.kill();
      assertBought(await agent.fetch(item.url, args));
      gate.open();
      await assertMovedOnce();
    });

    await t.test("retried after it has settled, and its answer is lost", async (t) => {
      const { gate, item, args, caller, id, assertMovedOnce } = await heldPurchase(t, named);
      await caller.kill();
      gate.open();
      await until("the seller to settle", async () => (await token.balanceOf(item.payTo)) > 0n);
      assertHas((await agent.fetch(item.url, args)).payment, { id });
      await assertMovedOnce();
    });
  });
});

test("promise 2: SIGKILL of the sidecar between signing and the answer moves money once", async (t) => {
  await t.test("the answer arrives while it is down", async (t) => {
    const { gate, item, args, caller, answer, id, assertMovedOnce } = await heldPurchase(t, true);
    await wallet.kill();
    gate.open();
    assertBought(await answer);

    await wallet.start();
    await until("the answer to be stored", async () => (await agent.call("read_result", { id })).body === "the goods");
    assertBought(await caller.fetch(item.url, args), { replayed: true });
    await assertMovedOnce();
  });

  await t.test("the answer arrives once it is back", async (t) => {
    const { gate, item, args, caller, answer, assertMovedOnce } = await heldPurchase(t, true);
    await wallet.kill();
    await wallet.start();
    gate.open();
    assertBought(await answer);
    assertBought(await caller.fetch(item.url, args), { replayed: true });
    await assertMovedOnce();
  });
});

test("promise 2: SIGKILL of both processes between signing and the answer moves money once", async (t) => {
  await eachCase(t, NAMED_OR_NOT, async (named, t) => {
    const { gate, item, args, caller, assertMovedOnce } = await heldPurchase(t, named);
    await wallet.kill();
    await caller.kill();
    await wallet.start();
    assertBought(await agent.fetch(item.url, args));
    gate.open();
    await assertMovedOnce();
  });
});

test("promise 2: a client that goes away in mid-purchase leaves its answer for the next", async (t) => {
  const ways = { "it closes the pipe": (leaver) => leaver.hangUp(), "it sends SIGTERM": (leaver) => leaver.terminate() };
  await eachCase(t, ways, async (leave) => {
    const [gate, leaver] = [new Gate(), await wallet.connect()];
    const item = seller.sell({ paid: (sale) => gate.pass().then(() => sale.deliver()) });
    const first = leaver.fetch(item.url);
    await gate.reached();
    leave(leaver);
    assertHas(await first, { pending: true });

    const retry = agent.fetch(item.url);
    gate.open();
    assertBought(await retry, { replayed: true });
    assert.equal(item.paidRequests.length, 1);
    await assertCharged(token, item);
  });
});

test("promise 2: payment_status and the repeated call, side by side, are one purchase", async () => {
  const [gate, impatient] = [new Gate(), await wallet.connect(IMPATIENT)];
  const item = seller.sell({ paid: (sale) => gate.pass().then(() => sale.deliver()) });
  const { payment } = await impatient.fetch(item.url);
  await gate.reached();

  const status = agent.call("payment_status", { id: payment.id });
  // Each of these waits its full second, by when the status call is surely waiting too.
  for (const _ of [1, 2]) assertHas((await impatient.fetch(item.url)).payment, { id: payment.id });
  gate.open();
  assertBought(await status);
  await assertCharged(token, item);
});

test("promise 4: with the sidecar down, what became of a named payment is unknown", async () => {
  const item = seller.sell();
  const { payment } = await agent.fetch(item.url, { request_id: "paid before" });
  await wallet.kill();
  const results = [
    await agent.fetch(item.url, { request_id: "paid before" }),
    await agent.call("payment_status", { id: payment.id }),
    await agent.call("read_result", { id: payment.id }),
  ];
  await wallet.start();
  for (const result of results) assertRefused(result, "wallet_unavailable", { moneyMoved: "unknown" });
});

test("promise 2: a status call that was refused does not use up an answer that came later", async (t) => {
  const { wallet, agent } = await bench.openWallet(t);
  const [gate, impatient] = [new Gate(), await wallet.connect(IMPATIENT)];
  const item = seller.sell({ paid: () => HANG_UP });
  const { id } = (await agent.fetch(item.url)).payment;
  await wallet.cli("freeze");
  const status = agent.call("payment_status", { id, wait_seconds: 40 });
  await wallet.operator("unfreeze");

  item.script.paid = (sale) => gate.pass().then(() => sale.deliver());
  assertHas(await impatient.fetch(item.url), { pending: true });
  gate.open();
  await until("the answer to be stored", async () => (await agent.call("read_result", { id })).paid);
  await chain.finalize();
  assertHas((await status).payment, { state: "settled" });
  assertBought(await agent.fetch(item.url), { replayed: true });
  await assertCharged(token, item);
});
