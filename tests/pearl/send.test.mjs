// Transactions from the Safe and from the key, by the tools and by Connect's routes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther, toHex } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { FUNDS } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertEffects, assertRejected, assertSendsNothing, HASH } from "../support/expect-sends.mjs";
import { assertHas, assertRefused } from "../support/expect.mjs";
import { USDC } from "../support/networks.mjs";
import { execTransaction, installSafe, SAFE_VERSIONS } from "../support/safe.mjs";
import { fileScope } from "../support/scope.mjs";
import { CHAIN, COINS, DOLLAR, ETH, startSendingBench } from "../support/sending-bench.mjs";

/** No double holds it. */
const ODD_AMOUNT = 1_000_000_000_000_000_001n;

const bench = await startSendingBench(fileScope);
const { chain, token, usdc, coinsOf } = bench;
const sender = await bench.openSender(fileScope);

for (const version of SAFE_VERSIONS) {
  test(`a Safe ${version} pays from its own funds, and its owner pays the gas`, async (t) => {
    const sender = await bench.openSender(t, { safe: (owner) => installSafe(chain, owner, { version }) });
    const to = freshAddress();
    const result = await sender.bySafe({ to, value: 5n });
    await sender.landed(result);
    await sender.landed(await sender.post("/safe-transaction", usdc.call("transfer", to, DOLLAR)));

    assert.deepEqual([await coinsOf(to), await coinsOf(sender.safe)], [5n, COINS - 5n]);
    assert.deepEqual([await token.balanceOf(to), await token.balanceOf(sender.safe)], [DOLLAR, FUNDS - DOLLAR]);
    assert.equal(await token.balanceOf(sender.eoa), FUNDS);
    const sent = await chain.client.getTransaction({ hash: result.tx_hash });
    assert.deepEqual(
      [sent.from, sent.to, sent.value, sent.input],
      [sender.eoa.toLowerCase(), sender.safe.toLowerCase(), 0n, execTransaction(sender.eoa, { to, value: 5n })],
    );
  });
}

test("the key pays from its own funds", async () => {
  const to = freshAddress();
  await sender.landed(await sender.byKey({ to, value: 5n }));
  await sender.landed(await sender.post("/sign-and-send", usdc.call("transfer", to, DOLLAR)));
  assert.deepEqual([await coinsOf(to), await token.balanceOf(to)], [5n, DOLLAR]);
  assert.deepEqual([await coinsOf(sender.safe), await token.balanceOf(sender.safe)], [COINS, FUNDS]);
});

test("a tool's result names the payment, which settles at finality", async () => {
  const to = freshAddress();
  const call = usdc.call("transfer", to, DOLLAR / 4n);
  const result = await sender.bySafe(call);
  assertHas(result, { tx_hash: HASH, status: undefined, broadcast_error: undefined });
  const terms = { amount: "250000", asset: USDC, display: "0.25 USDC", payTo: to };
  assertHas(result.payment, { state: "signed", txHash: result.tx_hash, ...terms });
  assertHas(result.payment.call, { from: sender.safe, ...call, value: "0", decoded: /transfer/ });
  assertEffects(result.payment, [["spend", DOLLAR / 4n, USDC]]);
  await sender.settled(result);
});

test("a route's answer is the hash and nothing else", async (t) => {
  const to = freshAddress();
  const requests = {
    "the Safe's, with `to`": ["/safe-transaction", { to }],
    "the Safe's, with `target`": ["/safe-transaction", { target: to }],
    "the key's": ["/sign-and-send", { to }],
    "a chain in capitals, and an address in lower case": [
      "/sign-and-send",
      { chain: "BASE-Sepolia", to: to.toLowerCase() },
    ],
    "nulls, and a field that it does not know": [
      "/safe-transaction",
      { to, request_id: null, gas: null, colour: "red" },
    ],
  };
  await eachCase(t, requests, async ([path, body]) => {
    const before = await coinsOf(to);
    const answer = await sender.post(path, { value: 1, ...body });
    await sender.landed(answer);
    assert.deepEqual([answer.status, Object.keys(answer.body)], [200, ["tx_hash"]]);
    assert.equal(await coinsOf(to), before + 1n);
  });
});

test("the gas limit is the caller's, or else a fifth above the estimate", async () => {
  const call = usdc.call("transfer", freshAddress(), 1n);
  const limitOf = async (answer) => {
    const { transactionHash } = await sender.landed(answer);
    return (await chain.client.getTransaction({ hash: transactionHash })).gas;
  };
  const estimate = await chain.client.estimateGas({ account: sender.eoa, ...call });
  assert.equal(await limitOf(await sender.post("/sign-and-send", call)), (estimate * 12n) / 10n);
  assert.equal(await limitOf(await sender.post("/sign-and-send", { ...call, gas: 123_456 })), 123_456n);
});

test("a large value arrives exact", async (t) => {
  const sends = {
    "a decimal string to a tool": (to) => sender.bySafe({ to, value: String(ODD_AMOUNT) }),
    "a hex string to a tool": (to) => sender.byKey({ to, value: toHex(ODD_AMOUNT) }),
    "a hex string to a route": (to) => sender.post("/sign-and-send", { to, value: toHex(ODD_AMOUNT) }),
    "a bare integer to a route": (to) =>
      sender.post("/safe-transaction", `{"chain": "${CHAIN}", "to": "${to}", "value": ${ODD_AMOUNT}}`),
    "whole tokens": (to) => sender.transfer(to, "1.000000000000000001", { asset: ETH }),
  };
  await eachCase(t, sends, async (send) => {
    const to = freshAddress();
    await sender.landed(await send(to));
    assert.equal(await coinsOf(to), ODD_AMOUNT);
  });

  await t.test("a bare integer beyond 64 bits", async () => {
    const [to, value] = [freshAddress(), 2n ** 64n + 1n];
    await sender.landed(await sender.post("/sign-and-send", `{"chain": "${CHAIN}", "to": "${to}", "value": ${value}}`));
    assert.equal(await coinsOf(to), value);
  });
});

test("a tool takes a JSON number only where no client can have rounded it", async () => {
  const to = freshAddress();
  await sender.landed(await sender.bySafe({ to, value: Number.MAX_SAFE_INTEGER }));
  for (const value of [2 ** 53, 1e18, 1e21]) {
    assertRefused(await sender.bySafe({ to, value }), "bad_request", { detail: /string/ });
    assertRefused(await sender.byKey({ to, value }), "bad_request", { detail: /string/ });
  }
  assert.equal(await coinsOf(to), 2n ** 53n - 1n);
});

test("malformed input sends nothing", async (t) => {
  const to = freshAddress();
  const mistakes = {
    "an unknown chain": { chain: "atlantis" },
    "a short address": { to: to.slice(0, -2) },
    "a name for an address": { to: "alice.eth" },
    "a negative value": { value: -1 },
    "a fraction": { value: "1.5" },
    "an empty value": { value: "" },
    "a value of 2^256": { value: 2n ** 256n },
    "half a byte of data": { data: "0xabc" },
    "data that is not hex": { data: "0xzz" },
    "data with a space in it": { data: "0xa9 05" },
  };
  await eachCase(t, mistakes, (mistake) =>
    assertSendsNothing(sender.rpc, async () => {
      const call = { to, value: 1, ...mistake };
      assertRefused(await sender.bySafe(call), "bad_request");
      assertHas(await sender.preflight(call), { allowed: false, reason: /\w/, denied: undefined });
      const { status, body } = await sender.post("/sign-and-send", call);
      assert.ok([400, 422].includes(status) && body.detail.length > 0, `${status} ${JSON.stringify(body)}`);
    }),
  );

  await t.test("a misspelt argument to a tool", async () => {
    assertRefused(await sender.bySafe({ to, valeu: "1" }), "bad_request", { detail: /valeu/ });
  });

  await t.test("a missing field is a 422 that names it", async () => {
    const { status, body } = await sender.post("/sign-and-send", { value: 1 });
    assert.equal(status, 422);
    assertHas(body.detail[0], { type: "missing", loc: ["body", "to"], msg: /\w/ });
  });
});

test("transfer takes whole tokens", async (t) => {
  const transfers = {
    "of a token, from the Safe": [{}, sender.safe],
    "from the key": [{ via_safe: false }, sender.eoa],
    "of a token named by its address": [{ asset: `${usdc.address.toLowerCase()}@${CHAIN}` }, sender.safe],
  };
  await eachCase(t, transfers, async ([args, from]) => {
    const to = freshAddress();
    const result = await sender.transfer(to, "0.5", args);
    await sender.landed(result);
    assert.deepEqual((await token.transfersFrom(from)).at(-1), {
      to,
      amount: DOLLAR / 2n,
      transaction: result.tx_hash,
    });
  });

  await t.test("where bare digits are whole tokens too", async () => {
    const to = freshAddress();
    await sender.landed(await sender.transfer(to, "2"));
    await sender.landed(await sender.transfer(to, "2", { asset: ETH }));
    assert.deepEqual([await token.balanceOf(to), await coinsOf(to)], [2n * DOLLAR, parseEther("2")]);
  });

  await t.test("and guesses nothing", () =>
    assertSendsNothing(sender.rpc, async () => {
      for (const amount of ["0.0000001", "1,5", "-1", "1e3", "", "1 ETH"]) {
        assertRefused(await sender.transfer(freshAddress(), amount), "bad_request");
      }
      assertRefused(await sender.transfer(freshAddress(), "1", { asset: `DOGE@${CHAIN}` }), /^(bad_request|asset)$/);
    }),
  );
});

test("a send can wait for its receipt", async () => {
  const call = { ...usdc.call("transfer", freshAddress(), 1n), wait_for_receipt: true };
  for (const result of [await sender.bySafe(call), (await sender.post("/sign-and-send", call)).body]) {
    const { blockNumber, gasUsed, logs } = await sender.landed(result);
    const receipt = { status: 1, block_number: Number(blockNumber), gas_used: Number(gasUsed), logs: logs.length };
    const settlement = { tx_hash: result.tx_hash, status: "mined", receipt };
    assertHas(result, settlement);
    assertHas(await sender.tool("transaction_status", { tx_hash: result.tx_hash }), settlement);
  }
});

test("a wait that runs out says pending, and transaction_status takes it from there", async (t) => {
  await bench.pauseMining(t);
  const result = await sender.bySafe({ to: freshAddress(), value: 1n, wait_for_receipt: true, timeout: 1 });
  assertHas(result, { tx_hash: HASH, status: "pending", receipt: undefined });
  const status = () => sender.tool("transaction_status", { tx_hash: result.tx_hash });
  assertHas(await status(), { status: "pending" });
  await chain.client.mine({ blocks: 1 });
  assertHas(await status(), { status: "mined" });
});

test("transaction_status reports anyone's revert, and refuses what is not a hash", async () => {
  const tx_hash = await chain.client.sendTransaction({ ...bench.notebook.call("fail", "no"), gas: 100_000n });
  await bench.mined(tx_hash);
  const result = await sender.tool("transaction_status", { tx_hash });
  assert.deepEqual([result.status, result.receipt.status], ["reverted", 0]);
  assertHas(await sender.tool("transaction_status", { tx_hash: "0x1234" }), { denied: true, rule: "bad_request" });
});

test("wallet_info and GET /wallet give the accounts and their balances", async () => {
  const { status, body } = await sender.get("/wallet");
  assert.equal(status, 200);
  assertHas(body, { agent_eoa: sender.eoa, actionable_chains: [CHAIN], safes: { [CHAIN]: sender.safe } });
  const balances = { agent_eoa: String(await coinsOf(sender.eoa)), safe: String(await coinsOf(sender.safe)) };
  assertHas(body.chains[CHAIN], { safe: sender.safe, balances, actionable: true, rpc: body.rpcs[CHAIN] });
  assert.deepEqual(await sender.agent.call("wallet_info"), body);
});

test("the native profile signs no raw digest", async () => {
  const digest = `0x${"33".repeat(32)}`;
  assertRefused(await sender.agent.call("sign_message", { digest }), "raw_digest");
  assertRejected(await sender.post("/sign-message", { digest }), "raw_digest");
});
