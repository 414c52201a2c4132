// The bench itself, checked with the reference buyer and no Purser. If these fail, suspect the bench.
import assert from "node:assert/strict";
import { test } from "node:test";
import { registerExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { nowSeconds, startAnvil } from "../support/anvil.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { assertCharged, assertHas } from "../support/expect.mjs";
import { HANG_UP, request } from "../support/http.mjs";
import { decodeHeader, PRICE } from "../support/listing.mjs";
import { RPC_ERROR, startRpcProxy } from "../support/rpc-proxy.mjs";
import { fileScope } from "../support/scope.mjs";
import { Gate } from "../support/wait.mjs";
import { startX402Rs } from "../support/x402-rs.mjs";

const { chain, token, official, seller } = await startBench(fileScope);

async function referenceBuyer(funds = FUNDS) {
  const signer = privateKeyToAccount(generatePrivateKey());
  if (funds > 0n) await token.mint(signer.address, funds);
  return wrapFetchWithPayment(fetch, registerExactEvmScheme(new x402Client(), { signer }));
}

test("the local USDC has the EIP-712 domain of the one on Base Sepolia", async () => {
  assert.equal(await token.domainSeparator(), "0x71f17a3b2ff373b803d70a5a07c046c1a2bc8e89c09ef722fcb047abe94c9818");
});

test("the official seller settles only when its held handler is let go", async () => {
  const buy = await referenceBuyer();
  const gate = new Gate();
  const item = official.sell({ holdFirst: gate });
  const answer = buy(item.url);
  await gate.reached();
  assert.equal(await token.balanceOf(item.payTo), 0n);

  gate.open();
  assert.equal(await (await answer).text(), "the goods");
  await assertCharged(token, item);
});

test("the facilitator settles parallel purchases", async () => {
  const buy = await referenceBuyer();
  const item = official.sell();
  await Promise.all([buy(item.url), buy(item.url), buy(item.url)]);
  await assertCharged(token, item, 3);
});

for (const version of [1, 2]) {
  test(`the scripted seller sells over v${version}`, async () => {
    const item = seller.sell({ version });
    const response = await (await referenceBuyer())(item.url);
    assert.equal(await response.text(), "the goods");
    await assertCharged(token, item);
  });
}

test("the scripted seller refuses a payment that the facilitator refuses", async () => {
  const response = await (await referenceBuyer(0n))(seller.sell().url);
  assert.equal(response.status, 402);
  assertHas(decodeHeader(response.headers.get("payment-response")), { success: false, errorReason: /insufficient/ });
});

test("a seller that settles and hangs up makes a buyer without a ledger pay twice", async () => {
  const buy = await referenceBuyer();
  const item = seller.sell({ paid: (sale) => sale.settle().then(() => HANG_UP) });
  await assert.rejects(buy(item.url));
  await assert.rejects(buy(item.url));
  await assertCharged(token, item, 2);
});

test("x402-rs sells over v1 and v2", async (t) => {
  const peer = await startX402Rs(t, chain);
  const buy = await referenceBuyer();
  for (const path of ["/v1", "/v2"]) assert.equal(await (await buy(peer.origin + path)).text(), "sold by x402-rs");
  assert.equal(await token.balanceOf(peer.payTo), 2n * PRICE);
});

test("the chain's clock and finality are the test's to set", async (t) => {
  const slow = await startAnvil(t, { chainId: 31337, behindSeconds: 3600 });
  const timeOf = async (blockTag) => Number((await slow.client.getBlock({ blockTag })).timestamp);
  const now = nowSeconds();
  await slow.finalize();
  assert.ok((await timeOf("latest")) < now);

  await slow.finalizeAt(now);
  await slow.warpTo(now + 1);
  assert.deepEqual([await timeOf("finalized"), await timeOf("latest")], [now, now + 1]);
  await slow.finalize();
  assert.equal(await timeOf("finalized"), now + 1);
});

test("the RPC proxy passes on, alters, fails and counts calls", async (t) => {
  const proxy = await startRpcProxy(t, chain.url);
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "eth_chainId", params: [] });
  const ask = () => request(proxy.url, { method: "POST", body });

  assertHas(JSON.parse((await ask()).body), { result: "0x14a34" });
  proxy.intercept = () => RPC_ERROR;
  assertHas(JSON.parse((await ask()).body), RPC_ERROR);
  proxy.down = true;
  assertHas(await ask(), { status: 503 });
  assert.equal(proxy.calls.length, 3);
});
