// The main job: an MCP client calls `x402_fetch`, and USDC moves on a local chain.
import assert from "node:assert/strict";
import { test } from "node:test";
import { NEWEST_REVISION } from "../support/agent.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertUnsettled } from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { assetOf, DEVNET, USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { startX402Rs } from "../support/x402-rs.mjs";

const bench = await startBench(fileScope);
const { chain, token, official } = bench;

test("an agent pays the official v2 seller", async (t) => {
  const { wallet } = await bench.openWallet(t);
  const revisions = { "from the MCP SDK's client": "2025-11-25", "from the newest MCP client": NEWEST_REVISION };
  await eachCase(t, revisions, async (revision) => {
    const agent = await wallet.connect({ revision });
    const item = official.sell();
    const result = await agent.fetch(item.url);

    assertBought(result, { contentType: /^text\/plain/, truncated: false });
    assertHas(result.payment, {
      state: "signed",
      amount: "10000",
      asset: USDC,
      display: "0.01 USDC",
      payTo: item.payTo,
    });
    await assertCharged(token, item);
    const transfer = (await token.transfersFrom(wallet.address)).at(-1);
    assert.deepEqual(transfer, { to: item.payTo, amount: PRICE, transaction: result.transaction });

    await chain.finalize();
    assertHas(await agent.paymentReaches(result.payment.id, "settled"), { transaction: transfer.transaction });
  });
});

test("an agent pays the x402-rs seller and facilitator", async (t) => {
  const peer = await startX402Rs(t, chain);
  const { agent } = await bench.openWallet(t, { rules: { allowedResources: [`${peer.origin}/*`] } });
  await eachCase(t, { "over v1": "/v1", "over v2": "/v2" }, async (path) => {
    const before = await token.balanceOf(peer.payTo);
    const result = await agent.fetch(peer.origin + path);

    assertBought(result, { body: "sold by x402-rs" });
    assert.equal(await token.balanceOf(peer.payTo), before + PRICE);
    await chain.finalize();
    assertHas(await agent.paymentReaches(result.payment.id, "settled"), { transaction: result.transaction });
  });
});

test("balances on chain equal the ledger to the unit", async (t) => {
  // This chain is warped past an expiry, so it is not the shared one.
  const own = await startBench(t);
  const { wallet, agent } = await own.openWallet(t);
  const bought = [
    own.official.sell({ price: 1n }),
    own.official.sell({ price: 999_999n }),
    own.seller.sell({ price: 12_345n, version: 1 }),
    own.seller.sell({ price: 777n, paid: (sale) => sale.settle().then(() => sale.challengeAgain("timed out")) }),
  ];
  const failing = own.official.sell({ price: 5_000n, handler: (_request, response) => response.sendStatus(500) });
  for (const item of bought) await agent.fetch(item.url);
  const unused = await agent.fetch(failing.url);
  assertHas(await agent.fetch(own.official.sell({ price: 1_000_001n }).url), { rule: "per_tx_max" });

  await own.chain.finalizeAt(failing.authorization.validBefore);
  await agent.paymentReaches(unused.payment.id, "released");
  const settled = [];
  for (const { payTo } of bought) {
    const { id } = (await agent.payments()).find((payment) => payment.payTo === payTo);
    const { amount, transaction } = await agent.paymentReaches(id, "settled");
    settled.push({ to: payTo, amount: BigInt(amount), transaction });
  }

  const total = 1n + 999_999n + 12_345n + 777n;
  assert.deepEqual(settled, await own.token.transfersFrom(wallet.address));
  assert.equal(await agent.spent(), total);
  assert.equal(await own.token.balanceOf(wallet.address), FUNDS - total);
  const { balances } = await agent.call("wallet_status");
  assertHas(
    balances.find(({ asset }) => asset === USDC),
    { amount: String(FUNDS - total) },
  );
});

test("a paid job that is then polled and downloaded is charged once", async (t) => {
  const { wallet, agent } = await bench.openWallet(t);
  const download = official.give((_request, response) => response.type("text/plain").send("the report"));
  const progress = official.give((_request, response) => {
    if (progress.requests.length < 3) response.status(202).set("retry-after", "1").json({ state: "running" });
    else response.redirect(303, download.url);
  });
  const job = official.sell({
    handler: (_request, response) => response.status(202).location(progress.url).set("retry-after", "2").send("queued"),
  });

  const started = await agent.fetch(job.url, { method: "POST", json: { topic: "tides" } });
  assertBought(started, { status: 202, body: "queued", location: progress.url });
  assert.equal(String(started.retryAfter), "2");
  assertHas(await agent.fetch(started.location), { status: 202, paid: false });
  assertHas(await agent.fetch(started.location), { status: 202, paid: false });
  assertHas(await agent.fetch(started.location), { status: 200, paid: false, body: "the report" });

  await assertCharged(token, job);
  assert.deepEqual([...progress.paidRequests, ...download.paidRequests], []);
  assert.equal(await token.balanceOf(wallet.address), FUNDS - PRICE);
  assert.equal(await agent.spent(), PRICE);
});

test("a handler that fails after an upfront settlement is reported as paid", async (t) => {
  const { agent } = await bench.openWallet(t);
  const handler = (_request, response) => response.status(500).send("broken");
  const upfront = official.sell({ handler, extra: { paymentFlow: "upfront" } });
  const usual = official.sell({ handler });

  assertBought(await agent.fetch(upfront.url), { status: 500, body: "broken" });
  await assertCharged(token, upfront);
  assertUnsettled(await agent.fetch(usual.url), { status: 500 });
  assert.equal(await token.balanceOf(usual.payTo), 0n);
});

test("a repeat purchase makes no RPC call", async (t) => {
  const { agent, rpc } = await bench.openWallet(t, { pollSeconds: 600 });
  const item = official.sell();
  assertBought(await agent.fetch(item.url));

  const seen = rpc.calls.length;
  for (let repeat = 0; repeat < 5; repeat++) assertBought(await agent.fetch(item.url));
  assert.deepEqual(rpc.calls.slice(seen), []);
  await assertCharged(token, item, 6);
});

test("providers are tried in order", async (t) => {
  const { deadProvider } = bench;
  const seen = deadProvider.calls.length;
  const { agent } = await bench.openWallet(t, { firstProviders: [deadProvider.url] });
  const result = await agent.fetch(official.sell().url);

  assertBought(result);
  assert.ok(deadProvider.calls.length > seen, "the first provider was never asked");
  await chain.finalize();
  await agent.paymentReaches(result.payment.id, "settled");
});

test("a network and a token from config.toml can be paid", async (t) => {
  const devnet = await startBench(t, { network: DEVNET });
  const { agent } = await devnet.openWallet(t);
  const item = devnet.official.sell();
  const result = await agent.fetch(item.url);

  assertBought(result);
  assertHas(result.payment, { asset: assetOf(DEVNET), display: "0.01 TUSD" });
  await assertCharged(devnet.token, item);
  await devnet.chain.finalize();
  await agent.paymentReaches(result.payment.id, "settled");
});
