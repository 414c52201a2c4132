// RPC providers: failing over, keeping their keys secret, and the relay that scripts read through.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createPublicClient, erc20Abi, http, parseGwei, toHex } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { FUNDS } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertRejected } from "../support/expect-sends.mjs";
import { assertHas, assertRefused } from "../support/expect.mjs";
import { HANG_UP, request, serve } from "../support/http.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { fileScope } from "../support/scope.mjs";
import { CHAIN, startSendingBench } from "../support/sending-bench.mjs";

const NO_SUCH_METHOD = { error: { code: -32601, message: "the method does not exist" } };

const bench = await startSendingBench(fileScope);
const { chain, usdc, notebook, coinsOf } = bench;
const sender = await bench.openSender(fileScope);

const aPayment = () => ({ to: freshAddress(), value: 1n });
const relayOf = async (sender) => (await sender.get("/wallet")).body.chains[CHAIN].rpc;
const rpcCall = (method, params = [], id = 1) => ({ jsonrpc: "2.0", id, method, params });

async function ask(relay, message) {
  const headers = { "content-type": "application/json" };
  return JSON.parse((await request(relay, { method: "POST", headers, body: JSON.stringify(message) })).body);
}

test("a send passes over providers that do not work", async (t) => {
  const elsewhere = await startRpcProxy(t, chain.url);
  elsewhere.on("eth_chainId", () => ({ result: "0x1" }));
  const throttled = await startRpcProxy(t, chain.url);
  throttled.intercept = ({ method }) =>
    method === "eth_chainId" ? undefined : { error: { code: -32005, message: "rate limit exceeded" } };
  const broken = [
    bench.deadProvider.url,
    await serve(t, () => HANG_UP),
    await serve(t, () => ({ body: "<html>Sign in to this network</html>" })),
    elsewhere.url,
    throttled.url,
  ];
  const sender = await bench.openSender(t, { providers: (own) => [...broken, own] });
  const result = await sender.bySafe({ ...aPayment(), wait_for_receipt: true });
  assertHas(result, { status: "mined", broadcast_error: undefined });
  await sender.settled(result);
  assert.deepEqual(elsewhere.broadcasts, []);
  assertHas(await ask(await relayOf(sender), rpcCall("eth_chainId")), { result: toHex(chain.id) });
});

test("sends carry on when the first provider fails between them, and stop when all have", async (t) => {
  const spare = await startRpcProxy(t, chain.url);
  const sender = await bench.openSender(t, { providers: (own) => [own, spare.url] });
  const call = aPayment();
  await sender.landed(await sender.bySafe(call));
  sender.rpc.down = true;
  await sender.landed(await sender.bySafe(call));

  spare.down = true;
  assertRefused(await sender.bySafe(call), "chain_unavailable", { retryable: true });
  assertRejected(await sender.post("/safe-transaction", call), "chain_unavailable", { retryable: true });
  sender.rpc.recover();
  await sender.landed(await sender.bySafe(call));
  assert.equal(await coinsOf(call.to), 3n);
});

test("the key in a provider's URL reaches no result, record or log", async (t) => {
  const [pathKey, queryKey] = ["Zk3pathSecret9Qw7", "Hq8querySecret2Lm5"];
  const keyed = (origin) => `${origin}/v2/${pathKey}?apikey=${queryKey}`;
  const rude = await serve(t, () => HANG_UP);
  const chatty = await serve(t, ({ path }) => ({ status: 401, body: `no such project: ${path}` }));
  const sender = await bench.openSender(t, { providers: (own) => [own, rude, chatty].map(keyed) });
  const { agent, wallet, rpc } = sender;
  const relay = await relayOf(sender);
  const { tx_hash } = await sender.bySafe(aPayment());
  const seen = [];

  async function useEverything() {
    seen.push(
      await agent.call("wallet_info"),
      await agent.call("wallet_status"),
      await sender.get("/wallet"),
      await sender.preflight(aPayment()),
      await sender.bySafe({ ...aPayment(), wait_for_receipt: true, timeout: 1 }),
      await sender.post("/sign-and-send", aPayment()),
      await sender.tool("transaction_status", { tx_hash }),
      await agent.call("payment_status"),
      await ask(relay, rpcCall("eth_blockNumber")),
    );
  }

  const quotesTheUrl = () => ({ error: { code: -32000, message: `quota used up for ${keyed(rpc.url)}` } });
  const quotesTheKey = () => ({ error: { code: -32000, message: "unknown key", data: `key ${pathKey}` } });
  await useEverything();
  for (const method of ["eth_estimateGas", "eth_getTransactionReceipt", "eth_sendRawTransaction"]) {
    rpc.on(method, quotesTheUrl);
    await useEverything();
  }
  for (rpc.intercept of [quotesTheUrl, quotesTheKey]) await useEverything();
  rpc.down = true;
  await useEverything();

  seen.push(await wallet.audit(), await wallet.cli("status"), wallet.sidecar.stdout, wallet.sidecar.stderr);
  const texts = seen.map((item) => JSON.stringify(item));
  assert.ok(texts.some((text) => text.includes("chain_unavailable")));
  assert.deepEqual(
    texts.filter((text) => text.includes(pathKey) || text.includes(queryKey)),
    [],
  );
});

test("the relay serves an ordinary client, with no token", async () => {
  const relay = await relayOf(sender);
  assert.equal(new URL(relay).origin, sender.wallet.url);
  const client = createPublicClient({ transport: http(relay, { retryCount: 0 }) });
  assert.equal(await client.getChainId(), chain.id);
  const token = { address: usdc.address, abi: erc20Abi };
  assert.equal(await client.readContract({ ...token, functionName: "balanceOf", args: [sender.safe] }), FUNDS);
  const logs = await client.getContractEvents({
    ...token,
    eventName: "Transfer",
    args: { to: sender.safe },
    fromBlock: 0n,
  });
  assert.equal(logs.length, 1);
  assert.equal((await client.getTransactionReceipt({ hash: logs[0].transactionHash })).status, "success");
  assert.ok((await client.estimateFeesPerGas()).maxFeePerGas > 0n);
});

test("the relay passes a revert on with its data", async () => {
  const call = rpcCall("eth_call", [notebook.call("fail", "the shop is shut"), "latest"], "mine");
  const direct = await ask(chain.url, call);
  assert.ok(direct.error.data);
  assert.deepEqual(await ask(await relayOf(sender), call), direct);
});

test("the relay only reads", async (t) => {
  const relay = await relayOf(sender);
  const to = freshAddress();
  const signed = await chain.client.signTransaction(await chain.client.prepareTransactionRequest({ to, value: 1n }));
  const writes = {
    eth_sendRawTransaction: [signed],
    eth_sendRawTransactionSync: [signed],
    ETH_SENDRAWTRANSACTION: [signed],
    eth_sendTransaction: [{ from: sender.eoa, to, value: "0x1" }],
    eth_signTransaction: [{ from: sender.eoa, to }],
    eth_sign: [sender.eoa, "0x00"],
    personal_sign: ["0x00", sender.eoa],
    eth_signTypedData_v4: [sender.eoa, "{}"],
    anvil_setBalance: [to, "0x1"],
  };
  const calls = Object.fromEntries(Object.entries(writes).map(([method, params]) => [method, rpcCall(method, params)]));
  await eachCase(t, calls, async (call) => {
    assertHas((await ask(relay, call)).error, { message: /\w/ });
    const answers = await ask(relay, [rpcCall("eth_chainId", [], "read"), call]);
    assertHas(
      answers.find(({ id }) => id === "read"),
      { result: toHex(chain.id) },
    );
    assertHas(answers.find(({ id }) => id === call.id).error, { message: /\w/ });
    assert.ok(!sender.rpc.calls.some(({ method }) => method === call.method), "the provider was asked");
  });
  assert.equal(await coinsOf(to), 0n);
});

test("the relay's URL outlives a restart", async () => {
  const relay = await relayOf(sender);
  await sender.wallet.kill();
  await sender.wallet.start();
  assertHas(await ask(relay, rpcCall("eth_chainId")), { result: toHex(chain.id) });
});

test("fees follow the chain", async (t) => {
  async function sentWith(t, intercept) {
    const sender = await bench.openSender(t);
    sender.rpc.intercept = (call) => intercept(call, sender.rpc);
    const { baseFeePerGas } = await chain.client.getBlock();
    const { transactionHash } = await sender.settled(await sender.bySafe(aPayment()));
    return { ...(await chain.client.getTransaction({ hash: transactionHash })), baseFeePerGas };
  }

  await t.test("twice the base fee, and a tip of 1 gwei if the provider suggests none", async (t) => {
    const sent = await sentWith(t, ({ method }) =>
      method === "eth_maxPriorityFeePerGas" ? NO_SUCH_METHOD : undefined,
    );
    assert.deepEqual(
      [sent.type, sent.maxPriorityFeePerGas, sent.maxFeePerGas],
      ["eip1559", parseGwei("1"), 2n * sent.baseFeePerGas + parseGwei("1")],
    );
  });

  await t.test("a gas price where blocks have no base fee, and a proof of authority's long extraData", async (t) => {
    const sent = await sentWith(t, async (call, rpc) => {
      if (call.method === "eth_gasPrice") return { result: toHex(parseGwei("3")) };
      if (["eth_maxPriorityFeePerGas", "eth_feeHistory"].includes(call.method)) return NO_SUCH_METHOD;
      if (call.method !== "eth_getBlockByNumber") return undefined;
      const { result } = await rpc.forward(call);
      return { result: result && { ...result, baseFeePerGas: undefined, extraData: `0x${"ab".repeat(97)}` } };
    });
    assert.deepEqual([sent.type, sent.gasPrice, sent.chainId], ["legacy", parseGwei("3"), chain.id]);
  });
});
