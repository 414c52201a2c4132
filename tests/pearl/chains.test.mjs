// The chains that Pearl's variables name, and how `/wallet` reports them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther } from "viem";
import { freshAddress, startAnvil } from "../support/anvil.mjs";
import { assertHas } from "../support/expect.mjs";
import { newService, onboard, SAFE_FUNDS, startGnosis, startService } from "../support/pearl-service.mjs";
import { CONFIG, Pearl, rpcVariable } from "../support/pearl.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { fileScope } from "../support/scope.mjs";

const gnosis = await startGnosis(fileScope);
const stranger = await startAnvil(fileScope, { chainId: 424_242 });

const walletOf = async (pearl) => (await pearl.http("GET", "/wallet")).body;
const send = (pearl, chain) => pearl.http("POST", "/safe-transaction", { chain, to: freshAddress(), value: 1 });

async function assertSends(pearl, name, chain) {
  const sent = await send(pearl, name);
  assertHas(sent, { status: 200 });
  assertHas(await chain.receipt(sent.body.tx_hash), { status: "success" });
}

test("/wallet has Connect's shape, old and new, and keeps the provider's URL to itself", async (t) => {
  const provider = await startRpcProxy(t, gnosis.url);
  const { pearl, safe } = await startService(t, gnosis, { rpc: `${provider.url}/provider-key` });
  const wallet = await walletOf(pearl);
  const { rpc } = wallet.chains.gnosis;
  const balances = { agent_eoa: String(parseEther("100")), safe: String(SAFE_FUNDS) };
  assertHas(wallet, { agent_eoa: pearl.address, actionable_chains: ["gnosis"] });
  assertHas(wallet, { rpcs: { gnosis: rpc }, safes: { gnosis: safe } });
  assert.deepEqual(Object.keys(wallet.chains), ["gnosis"]);
  assertHas(wallet.chains.gnosis, { safe, balances, actionable: true, not_actionable_because: undefined });
  assert.equal(new URL(rpc).origin, pearl.url);
  assert.doesNotMatch(JSON.stringify(wallet), /provider-key/);
  assert.deepEqual(await (await pearl.connect()).call("wallet_info"), wallet);
});

test("/wallet says why a chain is not actionable", async (t) => {
  const chains = {
    no_safe: { rpc: stranger.url },
    polygon: { rpc: `${(await startRpcProxy(t)).url}/provider-key`, safe: freshAddress() },
  };
  const { pearl, safe } = await newService(t, gnosis);
  for (const [name, { rpc }] of Object.entries(chains)) pearl.env[rpcVariable(name)] = rpc;
  pearl.env[`${CONFIG}SAFE_CONTRACT_ADDRESSES`] = JSON.stringify({ gnosis: safe, polygon: chains.polygon.safe });
  await gnosis.client.setBalance({ address: pearl.address, value: 0n });
  const wallet = await walletOf(await pearl.start());

  assertHas(wallet, { actionable_chains: [] });
  assertHas(wallet.chains.no_safe, { safe: null, actionable: false, not_actionable_because: /safe/i });
  assertHas(wallet.chains.polygon, { actionable: false, not_actionable_because: /\w/ });
  assertHas(wallet.chains.polygon.balances, { error: /\w/ });
  assertHas(wallet.chains.gnosis, { actionable: false, not_actionable_because: /gas/i });
  assert.doesNotMatch(JSON.stringify(wallet), /provider-key/);
});

test("a name we do not know gets its id from the chain, and the Safes' keys ignore case", async (t) => {
  const pearl = new Pearl(t, { chains: { new_chain_2: { rpc: stranger.url } } });
  const safe = await onboard(stranger, pearl.address);
  pearl.env[`${CONFIG}SAFE_CONTRACT_ADDRESSES`] = JSON.stringify({ NEW_Chain_2: safe.toLowerCase() });
  await pearl.start();
  assertHas(await walletOf(pearl), { actionable_chains: ["new_chain_2"], safes: { new_chain_2: safe } });
  await assertSends(pearl, "new_chain_2", stranger);
});

test("a name we do not know, whose provider is down at the start, works once it is up", async (t) => {
  const provider = await startRpcProxy(t, stranger.url);
  provider.down = true;
  const pearl = new Pearl(t, { chains: { late: { rpc: provider.url } } });
  pearl.env[`${CONFIG}SAFE_CONTRACT_ADDRESSES`] = JSON.stringify({ late: await onboard(stranger, pearl.address) });
  await pearl.start();
  assertHas(await send(pearl, "late"), { status: 400 });
  provider.down = false;
  await assertSends(pearl, "late", stranger);
});

test("a name we know is not used on a provider of another chain", async (t) => {
  const { pearl } = await startService(t, stranger);
  assertHas((await send(pearl, "gnosis")).body, { rule: "chain_unavailable", outcome: "not_signed" });
  assertHas(await walletOf(pearl), { actionable_chains: [] });
  assert.equal(await stranger.client.getTransactionCount({ address: pearl.address }), 0);
});

test("of several providers separated by commas, one that works is enough", async (t) => {
  const [first, second] = [await startRpcProxy(t, gnosis.url), await startRpcProxy(t, gnosis.url)];
  const { pearl } = await startService(t, gnosis, { rpc: `${first.url}, ${second.url},` });
  for (const dead of [first, second]) {
    dead.down = true;
    await assertSends(pearl, "gnosis", gnosis);
    dead.down = false;
  }
});
