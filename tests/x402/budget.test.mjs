// One budget: nothing gets more signed than the limit.
import assert from "node:assert/strict";
import { test } from "node:test";
import { nowSeconds } from "../support/anvil.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { SERVER_ERROR } from "../support/scripted-seller.mjs";
import { Gate, until } from "../support/wait.mjs";

const bench = await startBench(fileScope);
const { token, official, seller } = bench;

const inParallel = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

function assertExactly(bought, results, rule) {
  const refused = results.filter((result) => !result.paid);
  for (const result of refused) assertRefused(result, rule);
  assert.equal(results.length - refused.length, bought);
}

test("fault 12: parallel calls cannot overrun the budget", async (t) => {
  // Room for seven, and all but one unit of an eighth.
  const dailyMax = 8n * PRICE - 1n;

  await t.test("50 parallel calls against a cap that fits 7 sign exactly 7", async (t) => {
    const { wallet, agent } = await bench.openWallet(t, { rules: { dailyMax } });
    const item = official.sell();
    assertExactly(7, await inParallel(50, () => agent.fetch(item.url)), "daily_max");

    await assertCharged(token, item, 7);
    assert.equal(await token.balanceOf(wallet.address), FUNDS - 7n * PRICE);
    assert.equal(await agent.spent(), 7n * PRICE);
    assert.equal((await wallet.audit()).filter(({ event }) => event === "signed").length, 7);
  });

  await t.test("nor from four MCP servers, to sellers of both versions", async (t) => {
    const { wallet } = await bench.openWallet(t, { rules: { dailyMax } });
    const agents = await inParallel(4, () => wallet.connect());
    const items = [official.sell(), seller.sell(), seller.sell({ version: 1 })];
    const results = await inParallel(50, (n) => agents[n % 4].fetch(items[n % 3].url, { request_id: `call-${n}` }));

    assertExactly(7, results, "daily_max");
    assert.equal(items.flatMap((item) => item.payments).length, 7);
  });

  await t.test("nor while no seller has answered yet", async (t) => {
    const { agent } = await bench.openWallet(t, { rules: { dailyMax } });
    const gate = new Gate();
    const item = seller.sell({ paid: (sale) => gate.pass().then(() => sale.deliver()) });
    const held = inParallel(7, () => agent.fetch(item.url));
    await gate.reached(7);
    assertRefused(await agent.fetch(item.url), "daily_max");

    gate.open();
    for (const result of await held) assertBought(result);
    await assertCharged(token, item, 7);
  });

  await t.test("nor the hourly rate", async (t) => {
    const { agent } = await bench.openWallet(t, { rules: { maxPerHour: 3 } });
    const item = official.sell();
    assertExactly(3, await inParallel(20, () => agent.fetch(item.url)), "rate");
    await assertCharged(token, item, 3);
  });
});

test("promise 1: one budget holds for each agent and for the wallet", async (t) => {
  const rules = bench.rules({ dailyMax: 4n * PRICE });
  const policy = { wallet: { dailyMax: { [USDC]: "0.06 USDC" } }, agents: { default: rules, second: rules } };
  const { wallet, agent } = await bench.openWallet(t, { policy });
  const second = await wallet.connect({ agent: "second" });
  const item = official.sell();

  assertExactly(4, await inParallel(10, () => agent.fetch(item.url)), "daily_max");
  assertExactly(2, await inParallel(10, () => second.fetch(item.url)), "wallet_daily_max");
  assert.deepEqual([await agent.spent(), await second.spent()], [4n * PRICE, 2n * PRICE]);
  await assertCharged(token, item, 6);
});

test("promise 1: a restart gives no budget back, even for a payment that was never cashed", async (t) => {
  const { wallet, agent } = await bench.openWallet(t, { rules: { dailyMax: 2n * PRICE } });
  assertBought(await agent.fetch(official.sell().url));
  assertHas(await agent.fetch(seller.sell({ paid: () => SERVER_ERROR }).url), { status: 500 });

  await eachCase(t, { SIGKILL: () => wallet.kill(), SIGTERM: () => wallet.stop() }, async (stop) => {
    await stop();
    await wallet.start();
    const item = official.sell();
    assertRefused(await agent.fetch(item.url), "daily_max");
    assertNothingSigned(item);
  });
});

test("promise 1: SIGKILL in the middle of parallel calls signs no more than the limit", async (t) => {
  const { wallet, agent } = await bench.openWallet(t, { rules: { dailyMax: 7n * PRICE } });
  const item = seller.sell();
  const interrupted = inParallel(30, (n) => agent.fetch(item.url, { request_id: `call-${n}` }));
  await until("the first signature", () => item.payments.length > 0);
  await wallet.kill();
  await wallet.start();
  await interrupted;

  // Calls that were reserved and never heard of it finish now. The rest find the budget gone.
  await inParallel(30, (n) => agent.fetch(item.url, { request_id: `call-${n}` }));
  await assertCharged(token, item, 7);
  assert.equal(await agent.spent(), 7n * PRICE);
});

test("promise 1: policy edits never forget what was spent", async (t) => {
  const { wallet, agent } = await bench.openWallet(t, { rules: { dailyMax: 2n * PRICE } });
  const item = official.sell();
  assertExactly(2, await inParallel(3, () => agent.fetch(item.url)), "daily_max");

  await wallet.applyPolicy(bench.policy({ dailyMax: PRICE }));
  const { agents } = await agent.call("wallet_status");
  assertHas(agents.default.assets[USDC], { dailySpent: "20000", dailyRemaining: "0", overBudget: true });

  // The agent leaves the policy and comes back, with its asset spelt another way.
  await wallet.applyPolicy({ agents: { other: bench.rules() } });
  const byAddress = { [`${bench.network.token.address.toLowerCase()}@base-sepolia`]: String(3n * PRICE) };
  await wallet.applyPolicy(bench.policy({ perTxMax: byAddress, dailyMax: byAddress }));
  assertExactly(1, await inParallel(3, () => agent.fetch(item.url)), "daily_max");
  await assertCharged(token, item, 3);
});

test("promise 1: a clock that runs ahead of the chain's gets nothing signed", async (t) => {
  // To the sidecar, a chain a day behind is the same as its own clock set a day ahead.
  const lagging = await startBench(t, { behindSeconds: 25 * 3600 });
  const { agent } = await lagging.openWallet(t);
  const item = lagging.official.sell();
  assertRefused(await agent.fetch(item.url), "clock_skew");
  await lagging.chain.finalizeAt(nowSeconds() - 20 * 60);
  assertRefused(await agent.fetch(item.url), "clock_skew");
  assertNothingSigned(item);

  await lagging.chain.finalizeAt(nowSeconds());
  await until("the sidecar to see the chain catch up", async () => (await agent.fetch(item.url)).paid);
  await assertCharged(lagging.token, item);
});
