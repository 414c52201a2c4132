// What Pearl's two modes sign, before and after the operator sets limits.
import assert from "node:assert/strict";
import { test } from "node:test";
import { getAddress, hashTypedData, keccak256, parseAbi, parseGwei, recoverTypedDataAddress, size, toHex } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { FUNDS } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertRejected, assertSendsNothing } from "../support/expect-sends.mjs";
import { assertBought, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { Contract } from "../support/fixtures.mjs";
import { BASE } from "../support/networks.mjs";
import { execTransaction } from "../support/safe.mjs";
import { fileScope } from "../support/scope.mjs";
import { DOLLAR, startSendingBench } from "../support/sending-bench.mjs";
import { authorization, greeting } from "../support/typed-data.mjs";

/** The one address on Base that is whitelisted from the start. */
const MARKETPLACE = getAddress("0xf24ee42eda0fc9b33b7d41b06ee8ccd2ef7c5020");
const DIGEST = `0x${"33".repeat(32)}`;
const NAMES_A_MODE = /\bmode\b|restricted/i;

const bench = await startSendingBench(fileScope, BASE);
const { chain, token, usdc, unlisted, notebook, exchange, official, coinsOf } = bench;
await chain.client.setCode({ address: MARKETPLACE, bytecode: await chain.client.getCode(notebook) });
const atMarketplace = (call) => ({ ...call, to: MARKETPLACE });

const cheque = ({ safe }, value) =>
  authorization(BASE, "TransferWithAuthorization", { from: safe, to: freshAddress(), value });
const signDigest = ({ agent }) => agent.call("sign_message", { digest: DIGEST });

function assertGuarded(result, rule = "guardrail") {
  assertRefused(result, rule);
  assert.doesNotMatch(JSON.stringify(result), NAMES_A_MODE);
}

test("the Safe's calldata and a digest's signature are Connect's, byte for byte", async (t) => {
  const sender = await bench.openPearl(t, { privateKey: `0x${"11".repeat(32)}` });
  assert.equal(sender.eoa, "0x19E7E376E7C213B7E7e7e46cc70A5dD086DAff2A");
  const receipt = await sender.landed(await sender.post("/safe-transaction", { to: `0x${"22".repeat(20)}`, value: 1 }));
  const { input } = await chain.client.getTransaction({ hash: receipt.transactionHash });
  assert.deepEqual(
    [size(input), keccak256(input)],
    [484, "0x7d07c5ef5706c44b598cd9fecf669a1ebbd3a8ed2facdb5177ef7c8b4cfb7f4a"],
  );

  const signature =
    "0xb5bc82eeafec0ffbc81e3547627af192858440e6b05461ff95db01089cd5897f" +
    "0cb07bc040d81a7de80de544194e2e0e91c13c03c55072fa558899d54cc08f331b";
  for (const digest of [DIGEST, DIGEST.slice(2)]) {
    assert.deepEqual(await sender.post("/sign-message", { digest }), { status: 200, body: { signature } });
  }
  const result = await signDigest(sender);
  assertHas(result, { signature });
  assertHas(result.payment, { state: "issued" });
  for (const digest of ["0x33", `${DIGEST}33`, "a greeting"]) {
    assertRefused(await sender.agent.call("sign_message", { digest }), "bad_request");
  }
});

test("unrestricted, with no limits", async (t) => {
  const sender = await bench.openPearl(t);

  await t.test("any call is sent, of any size, and nobody is asked", async () => {
    const to = freshAddress();
    const calls = [
      usdc.call("transfer", to, FUNDS),
      unlisted.call("transfer", to, FUNDS),
      usdc.call("approve", to, 2n ** 256n - 1n),
      { ...notebook.call("note", 1n), value: 10n ** 19n },
    ];
    for (const call of calls) {
      assertHas(await sender.preflight(call), { allowed: true });
      await sender.landed(await sender.bySafe(call));
      await sender.landed(await sender.post("/sign-and-send", call));
    }
    assert.equal(await token.balanceOf(to), 2n * FUNDS);
  });

  await t.test("so is a Safe transaction with a gas refund", async () => {
    const refundReceiver = freshAddress();
    const data = execTransaction(sender.eoa, { to: freshAddress(), safeTxGas: 50_000n, gasPrice: 1n, refundReceiver });
    await sender.landed(await sender.byKey({ to: sender.safe, data }));
    assert.ok((await coinsOf(refundReceiver)) > 0n);
  });

  await t.test("any typed data is signed, by the key or for the Safe", async () => {
    const typed_data = greeting(BASE);
    const { signature } = await sender.tool("sign_typed_data", { typed_data, via_safe: false });
    assert.equal(await recoverTypedDataAddress({ ...typed_data, signature }), sender.eoa);

    const wrapped = await sender.tool("sign_typed_data", { typed_data });
    const safe = new Contract(
      chain,
      sender.safe,
      parseAbi(["function isValidSignature(bytes32, bytes) view returns (bytes4)"]),
    );
    assert.equal(await safe.read("isValidSignature", hashTypedData(typed_data), wrapped.signature), "0x1626ba7e");
  });

  await t.test("x402 has the starter limits, which none of that has used", async () => {
    assertRefused(await sender.agent.fetch(official.sell().url), "private_address");
    assert.equal(await sender.spent(), 0n);
  });

  await t.test("the fee ceiling holds", async (t) => {
    t.after(() => sender.rpc.recover());
    sender.rpc.on("eth_maxPriorityFeePerGas", () => ({ result: toHex(parseGwei("1000")) }));
    assertRefused(await sender.bySafe({ to: freshAddress(), value: 1n }), "fee_ceiling");
  });

  await t.test("promise 2: a request id holds across Pearl's SIGKILL", async () => {
    const call = { to: freshAddress(), value: 1n, request_id: "once" };
    const first = await sender.post("/safe-transaction", call);
    await sender.wallet.restart();
    assert.deepEqual(await sender.post("/safe-transaction", call), first);
    await sender.landed(first);
    assert.equal(await coinsOf(call.to), 1n);
  });

  await t.test("a freeze holds", async () => {
    await sender.wallet.operator("freeze");
    assertRefused(await sender.bySafe({ to: freshAddress(), value: 1n }), "frozen");
    assertRefused(await signDigest(sender), "frozen");
    assertRefused(await sender.tool("sign_typed_data", { typed_data: greeting(BASE) }), "frozen");
  });
});

test("restricted, with no limits", async (t) => {
  const sender = await bench.openPearl(t);
  await sender.wallet.setMode("restricted");
  const { safe, eoa } = sender;
  const allowed = { ...atMarketplace(notebook.call("note", 1n)), value: 5n };
  const exec = (changes) => ({ to: safe, data: execTransaction(eoa, { ...allowed, ...changes }) });

  await t.test("the Safe may call a whitelisted contract, with any data and value", async () => {
    assertHas(await sender.preflight(allowed), { allowed: true });
    await sender.landed(await sender.bySafe(allowed));
    await sender.landed(await sender.post("/safe-transaction", allowed));
    await sender.landed(await sender.byKey(exec()));
    assert.equal(await coinsOf(MARKETPLACE), 15n);
  });

  const refund = /^(guardrail|safe_refund)$/;
  const refusedToTheKey = {
    "a call that does not go through the Safe": [allowed],
    "execTransaction on another contract": [{ ...exec(), to: MARKETPLACE, data: exec({ to: freshAddress() }).data }],
    "another function of the Safe": [{ to: safe, data: "0xaffed0e0" }],
    "a plain payment to the Safe": [{ to: safe, value: 1n }],
    "a value beside execTransaction": [{ ...exec(), value: 1n }],
    "a gas price": [exec({ gasPrice: 1n }), refund],
    "a gas token": [exec({ gasToken: usdc.address }), refund],
    "a refund receiver": [exec({ refundReceiver: freshAddress() }), refund],
    "a target that is not whitelisted": [exec({ to: notebook.address })],
  };
  await eachCase(t, refusedToTheKey, ([call, rule = "guardrail"]) =>
    assertSendsNothing(sender.rpc, async () => {
      assertGuarded(await sender.byKey(call), rule);
      assertRejected(await sender.post("/sign-and-send", call), rule);
      assertHas(await sender.preflight({ ...call, via_safe: false }), { allowed: false, rule });
    }),
  );

  await t.test("the Safe pays nobody else", async () => {
    assertGuarded(await sender.bySafe({ to: freshAddress(), value: 1n }));
    assertGuarded(await sender.transfer(MARKETPLACE, "1"));
    assertGuarded(await sender.bySafe(usdc.call("approve", freshAddress(), 1n)));
  });

  await t.test("no digest or typed data is signed", async () => {
    assertGuarded(await signDigest(sender), /^(guardrail|raw_digest)$/);
    assertRejected(await sender.post("/sign-message", { digest: DIGEST }), /^(guardrail|raw_digest)$/);
    assertGuarded(await sender.tool("sign_typed_data", { typed_data: cheque(sender, 1n) }));
  });

  await t.test("a change of mode holds from the next call", async () => {
    const call = { to: freshAddress(), value: 1n, request_id: "waiting" };
    assertGuarded(await sender.bySafe(call));
    await sender.wallet.setMode("unrestricted");
    await sender.landed(await sender.bySafe(call));
  });
});

test("restricted, on a chain with no Safe, signs nothing", async (t) => {
  const sender = await bench.openPearl(t, { withSafe: false });
  await sender.wallet.setMode("restricted");
  assertGuarded(await sender.byKey(atMarketplace(notebook.call("note", 1n))), /^(guardrail|no_safe)$/);
});

test("unrestricted, once the operator sets limits, is as the native profile", async (t) => {
  const sender = await bench.openPearl(t);
  await sender.wallet.applyPolicy(bench.policy({ dailyMax: 3n * DOLLAR }));
  await sender.wallet.restart();
  await sender.landed(await sender.transfer(freshAddress(), "1", { via_safe: false }));
  assertHas(await sender.tool("sign_typed_data", { typed_data: cheque(sender, DOLLAR) }), { signature: /^0x/ });
  const item = official.sell({ price: DOLLAR });
  assertBought(await sender.agent.fetch(item.url));
  assert.equal(item.authorization.from, sender.safe);

  assertGuarded(await sender.transfer(freshAddress(), "0.01"), "daily_max");
  assertGuarded(await signDigest(sender), "raw_digest");
  assertGuarded(await sender.tool("sign_typed_data", { typed_data: greeting(BASE) }), "typed_data");
  assertHas(await sender.preflight(notebook.call("note", 1n)), { needs_approval: true, rule: "unknown_call" });
});

test("restricted, once the operator sets limits", async (t) => {
  const sender = await bench.openPearl(t);
  await sender.wallet.setMode("restricted");
  await sender.wallet.applyPolicy(bench.policy({ dailyMax: 3n * DOLLAR, allowedContracts: bench.listed(exchange) }));

  await t.test("a listed contract is whitelisted, as a target and as a spender", async () => {
    await sender.landed(await sender.bySafe(usdc.call("approve", exchange.address, DOLLAR)));
    await sender.landed(await sender.bySafe(exchange.call("swap", usdc.address, DOLLAR, unlisted.address, 1n)));
    assert.equal(await sender.spent(), DOLLAR);
  });

  await t.test("other calls are refused, though the policy would allow them", async () => {
    assertGuarded(await sender.transfer(freshAddress(), "0.01"));
    assertGuarded(await sender.bySafe(usdc.call("approve", freshAddress(), 1n)));
    assertGuarded(await sender.byKey(usdc.call("approve", exchange.address, 1n)));
    assertGuarded(await signDigest(sender), /^(guardrail|raw_digest)$/);
  });

  await t.test("x402 and typed data are signed, within the limits", async () => {
    assertBought(await sender.agent.fetch(official.sell({ price: DOLLAR }).url));
    assertHas(await sender.tool("sign_typed_data", { typed_data: cheque(sender, DOLLAR) }), { signature: /^0x/ });
    const item = official.sell();
    assertGuarded(await sender.agent.fetch(item.url), "daily_max");
    assertNothingSigned(item);
    assertGuarded(await sender.bySafe(usdc.call("increaseAllowance", exchange.address, 1n)), /^(daily_max|guardrail)$/);
  });
});
