// Calls and assets that the wallet cannot price from the bytes: the operator, simulation and `intent`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { maxUint256 } from "viem";
import { IMPATIENT } from "../support/agent.mjs";
import { freshAddress } from "../support/anvil.mjs";
import { FUNDS } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertEffects, assertRejected, assertSendsNothing } from "../support/expect-sends.mjs";
import { assertAwaitsApproval, assertHas, assertRefused } from "../support/expect.mjs";
import { USDC } from "../support/networks.mjs";
import { installFixture } from "../support/fixtures.mjs";
import { execTransaction } from "../support/safe.mjs";
import { defer, fileScope } from "../support/scope.mjs";
import { CHAIN, DOLLAR, ETH, startSendingBench } from "../support/sending-bench.mjs";

const bench = await startSendingBench(fileScope);
const { chain, token, usdc, unlisted, exchange, notebook } = bench;

/** Its policy lists no contract. */
const wary = await bench.openSender(fileScope, { rules: { perTxMax: 2n * DOLLAR } });
const asker = await wary.wallet.connect(IMPATIENT);
const trusting = await bench.openSender(fileScope, {
  rules: { perTxMax: 2n * DOLLAR, allowedContracts: bench.listed(exchange, notebook) },
});

const buy = (cost, gain = 1n) => exchange.call("swap", usdc.address, cost, unlisted.address, gain);
const sell = (amount) => exchange.call("swap", unlisted.address, amount, usdc.address, 1n);

// Allowances from before the wallet's time, of which it knows nothing.
for (const { account, safe, eoa } of [wary, trusting]) {
  for (const held of [usdc, unlisted]) {
    const data = execTransaction(eoa, held.call("approve", exchange.address, maxUint256));
    await bench.mined(await chain.client.sendTransaction({ account, to: safe, data }));
  }
}

function withoutSimulation(t, { rpc }) {
  rpc.on("eth_simulateV1", () => ({ error: { code: -32601, message: "the method eth_simulateV1 does not exist" } }));
  defer(t, () => rpc.recover());
}

test("an unknown call asks, and the approval is for those bytes, once", async () => {
  const call = { ...notebook.call("note", 1n), reason: "to remember it" };
  assertHas(await wary.preflight(notebook.call("note", 1n)), { needs_approval: true, rule: "unknown_call" });
  const id = assertAwaitsApproval(await wary.bySafe(call, asker));
  const [shown] = await wary.wallet.cliJson("pending");
  assertHas(shown, { id, reason: "to remember it" });
  assertHas(shown.call, { from: wary.safe, to: call.to, data: call.data });
  const text = await wary.wallet.cli("pending");
  for (const fact of [call.to, call.data.slice(0, 10)]) assert.ok(text.includes(fact), `${fact} is not in:\n${text}`);

  await wary.wallet.operator("approve", id);
  const others = [
    wary.bySafe(notebook.call("note", 2n), asker),
    wary.bySafe({ ...call, value: 1n }, asker),
    wary.byKey(call, asker),
  ];
  for (const result of await Promise.all(others)) assert.notEqual(assertAwaitsApproval(result), id);
  assert.deepEqual(wary.rpc.broadcasts, []);

  await wary.landed(await wary.bySafe(call));
  assert.equal(await notebook.read("notes", wary.safe), 1n);
  assert.notEqual(assertAwaitsApproval(await wary.bySafe(call, asker)), id);
});

test("an approval is not inherited by other bytes under its request id", async () => {
  const send = (value) =>
    wary.post("/safe-transaction", { ...notebook.call("note", value), request_id: "n", wait_seconds: 0 });
  await wary.wallet.operator("approve", (await send(3n)).body.payment.id);
  assertRejected(await send(4n), "request_id_reused");
  await wary.landed(await send(3n));
  assert.equal(await notebook.read("notes", wary.safe), 3n);
});

test("a listed contract is called unasked, and what goes with the call still counts", async () => {
  const result = await trusting.bySafe({ ...notebook.call("note", 5n), value: 9n });
  await trusting.landed(result);
  assertEffects(result.payment, [["spend", 9n, ETH]]);
  assert.equal(await notebook.read("notes", trusting.safe), 5n);
});

test("a contract is listed for one network, and counts as a payee", async (t) => {
  const allowedContracts = [`${notebook.address}@base`, `${exchange.address.toLowerCase()}@${CHAIN}`];
  const sender = await bench.openSender(t, { rules: { allowedContracts, allowedPayees: [freshAddress()] } });
  const result = await sender.preflight(notebook.call("note", 1n));
  assert.ok(result.needs_approval || !result.allowed, JSON.stringify(result));
  await sender.landed(await sender.bySafe(usdc.call("approve", exchange.address, DOLLAR)));
  await sender.landed(await sender.bySafe(buy(DOLLAR)));
});

test("an unlisted token", async (t) => {
  await t.test("cannot be given away", async () => {
    for (const sender of [wary, trusting]) {
      assertRefused(await sender.bySafe(unlisted.call("transfer", freshAddress(), 1n)), "asset");
      assertRefused(await sender.transfer(freshAddress(), "1", { asset: `${unlisted.address}@${CHAIN}` }), "asset");
    }
  });

  await t.test("is approved only with the operator's leave", async () => {
    const call = unlisted.call("approve", notebook.address, 5n);
    assertHas(await wary.preflight(call), { needs_approval: true, rule: "unlisted_asset" });
    await wary.wallet.operator("approve", assertAwaitsApproval(await wary.bySafe(call, asker)));
    await wary.landed(await wary.bySafe(call));
    assert.equal(await unlisted.read("allowance", wary.safe, notebook.address), 5n);
  });

  await t.test("or to a listed contract, which may then buy it", async () => {
    await trusting.landed(await trusting.bySafe(unlisted.call("approve", exchange.address, DOLLAR)));
    await trusting.landed(await trusting.bySafe(sell(DOLLAR)));
    assert.equal(await bench.unlistedToken.balanceOf(trusting.safe), FUNDS - DOLLAR);
  });
});

test("simulation prices what a listed contract takes", async () => {
  assertEffects(await trusting.preflight(buy(DOLLAR)), [["spend", DOLLAR, USDC]]);
  assertRefused(await trusting.bySafe(buy(2n * DOLLAR + 1n)), "per_tx_max");
  const before = await trusting.spent();
  await trusting.settled(await trusting.bySafe(buy(DOLLAR)));
  assert.equal(await trusting.spent(), before + DOLLAR);
});

test("simulation shows the operator what an unknown call takes, and the caps still hold", async () => {
  const asked = await wary.bySafe(buy(DOLLAR), asker);
  assertAwaitsApproval(asked);
  assertEffects(asked.payment, [["spend", DOLLAR, USDC]]);
  assertRefused(await wary.bySafe(buy(2n * DOLLAR + 1n), asker), "per_tx_max");
});

test("a simulation that shows nothing vouches for nothing", async (t) => {
  defer(t, () => wary.rpc.recover());
  wary.rpc.on("eth_simulateV1", async (call) => {
    const { result } = await wary.rpc.forward(call);
    for (const simulated of result.flatMap(({ calls }) => calls)) simulated.logs = [];
    return { result };
  });
  assertEffects(await wary.preflight(usdc.call("transfer", freshAddress(), DOLLAR)), [["spend", DOLLAR, USDC]]);
  assertHas(await wary.preflight(buy(DOLLAR)), { needs_approval: true, rule: "unknown_call" });
});

test("intent", async (t) => {
  const [sold, bought, payee] = [usdc.address, unlisted.address, freshAddress()];
  const allowance = { token: sold, spender: notebook.address, amount: "10" };
  const approve = (amount, spender = notebook.address) => usdc.call("approve", spender, amount);
  // An intent, a call that keeps to it, and calls that do not.
  const cases = {
    spend: [{ spend: { [sold]: "10" } }, buy(10n), buy(11n), { ...notebook.call("note", 1n), value: 1n }],
    "spend, of the coin": [{ spend: { native: "10" } }, { to: payee, value: 10n }, { to: payee, value: 11n }, buy(1n)],
    receive_min: [{ spend: { [sold]: "10" }, receive_min: { [bought]: "7" } }, buy(10n, 7n), buy(10n, 6n)],
    recipients: [
      { spend: { [sold]: "10" }, recipients: [payee] },
      usdc.call("transfer", payee, 10n),
      usdc.call("transfer", freshAddress(), 10n),
    ],
    approvals: [{ approvals: [allowance] }, approve(10n), approve(11n), approve(10n, freshAddress())],
  };
  await eachCase(t, cases, async ([intent, faithful, ...breaches]) => {
    await assertSendsNothing(trusting.rpc, async () => {
      for (const call of breaches) {
        assertRefused(await trusting.bySafe({ ...call, intent }), "intent");
        assertRejected(await trusting.post("/safe-transaction", { ...call, intent }), "intent");
        assertHas(await trusting.preflight({ ...call, intent }), { allowed: false, rule: "intent" });
      }
    });
    await trusting.landed(await trusting.bySafe({ ...faithful, intent }));
  });

  await t.test("never lowers the price", async () => {
    const intent = { spend: { [sold]: String(FUNDS) } };
    assertRefused(await trusting.bySafe({ ...buy(3n * DOLLAR), intent }), "per_tx_max");
    assertHas(await wary.preflight({ ...buy(1n), intent }), { needs_approval: true });
  });
});

test("with a provider that cannot simulate", async (t) => {
  const sender = await bench.openSender(t, { rules: { perTxMax: DOLLAR, allowedContracts: bench.listed(exchange) } });
  withoutSimulation(t, sender);

  await t.test("known calls are priced from their bytes", async () => {
    assertRefused(await sender.transfer(freshAddress(), "1.000001"), "per_tx_max");
    await sender.landed(await sender.transfer(freshAddress(), "1"));
    assert.equal(await sender.spent(), DOLLAR);
  });

  await t.test("a swap is paid for by its allowance", async () => {
    await sender.landed(await sender.bySafe(usdc.call("approve", exchange.address, DOLLAR)));
    await sender.settled(await sender.bySafe(buy(DOLLAR)));
    assert.deepEqual([await sender.spent(), await token.balanceOf(sender.safe)], [2n * DOLLAR, FUNDS - 2n * DOLLAR]);
  });

  await t.test("an unknown call still asks, and a revert still has its reason", async () => {
    assertHas(await sender.preflight(notebook.call("note", 1n)), { needs_approval: true, rule: "unknown_call" });
    assertRefused(await sender.bySafe(buy(1n)), "would_revert", { detail: /allowance/ });
  });

  await t.test("an intent that cannot be checked is refused", async () => {
    await sender.landed(await sender.bySafe(usdc.call("approve", exchange.address, DOLLAR)));
    const intent = { spend: { [usdc.address]: "10" }, receive_min: { [unlisted.address]: "1" } };
    assertRefused(await sender.bySafe({ ...buy(10n), intent }), "intent", { detail: /eth_simulateV1/ });
  });
});

test("promise 1: listing a token does not lift its own caps", async (t) => {
  const voucher = await installFixture(chain, "Voucher");
  const [friend, asset] = [freshAddress(), `${voucher.address.toLowerCase()}@${CHAIN}`];
  const sender = await bench.openSender(t);
  const caps = { perTxMax: { [asset]: "10" }, dailyMax: { [asset]: "10" } };
  const rules = { ...caps, maxPerHour: 99, allowedPayees: [friend], allowedContracts: [asset] };
  await sender.wallet.applyPolicy({ agents: { default: rules } });
  await voucher.write("mint", sender.safe, 1000n);

  assertHas(await sender.preflight(voucher.call("give", friend, 10n)), { allowed: true });
  assertHas(await sender.preflight(voucher.call("give", friend, 11n)), { rule: "per_tx_max" });
  assertHas(await sender.preflight(voucher.call("give", freshAddress(), 1n)), { rule: "payee" });
  assertHas(await sender.preflight(voucher.call("approveAndGive", friend, 1000n, 1n)), { rule: "per_tx_max" });

  // Its own gas skips the estimate, and it would succeed once more funds had arrived.
  const overdrawn = { ...voucher.call("give", friend, 1001n), gas: 300_000, wait_seconds: 0 };
  assertHas((await sender.post("/safe-transaction", overdrawn)).body, { rule: "unknown_call", pending: true });
  withoutSimulation(t, sender);
  assertHas(await sender.preflight(voucher.call("give", friend, 11n)), { needs_approval: true });
});
