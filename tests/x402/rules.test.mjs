// Each of the guard's rules, as an agent meets it. One wallet has an agent for each case.
import assert from "node:assert/strict";
import { test } from "node:test";
import { freshAddress } from "../support/anvil.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { HANG_UP } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";

const bench = await startBench(fileScope);
const { token, seller } = bench;
const friend = freshAddress();

/** For each rule, a policy that the usual offer breaks under that rule alone. */
const BREAKS = {
  scheme: { allowedSchemes: ["batch-settlement"] },
  asset_transfer_method: { allowedAssetTransferMethods: ["masumi"] },
  asset: { perTxMax: { "USDC@base": "1 USDC" }, dailyMax: undefined },
  payee: { allowedPayees: [friend.toLowerCase()] },
  resource: { allowedResources: [`${seller.origin}/allowed/*`] },
  per_tx_max: { perTxMax: PRICE - 1n },
  daily_max: { dailyMax: PRICE - 1n },
};
const agents = {
  default: bench.rules(),
  cautious: bench.rules({ approvalAbove: PRICE }),
  exact: bench.rules({ perTxMax: PRICE, dailyMax: PRICE }),
  slow: bench.rules({ maxPerHour: 1 }),
  ...Object.fromEntries(Object.entries(BREAKS).map(([rule, changes]) => [rule, bench.rules(changes)])),
};
const { wallet, agent } = await bench.openWallet(fileScope, { policy: { agents } });

test("a payment outside the policy is refused under its rule's name, and on the record", async (t) => {
  for (const rule of Object.keys(BREAKS)) {
    await t.test(rule, async (t) => {
      const item = seller.sell();
      assertRefused(await (await wallet.connect({ agent: rule, scope: t })).fetch(item.url), rule, {
        retryable: false,
      });
      assertNothingSigned(item);
    });
  }
  const refused = (await wallet.audit()).filter(({ event }) => event === "refused");
  for (const rule of ["payee", "per_tx_max", "daily_max"])
    assertHas(
      refused.find(({ agent }) => agent === rule),
      { rule },
    );
});

test("a payment just inside the policy is allowed", async (t) => {
  const purchases = {
    "a listed payee, written in another case": ["payee", { payTo: friend }],
    "a listed path": ["resource", { folder: "/allowed" }],
    "exactly the limit": ["exact", {}],
  };
  await eachCase(t, purchases, async ([name, script], t) => {
    assertBought(await (await wallet.connect({ agent: name, scope: t })).fetch(seller.sell(script).url));
  });
});

test("resource: dot segments do not lead out of a listed path", async (t) => {
  const confined = await wallet.connect({ agent: "resource", scope: t });
  const item = seller.sell();
  for (const dots of ["..", "%2e%2e"]) {
    assertRefused(await confined.fetch(`${seller.origin}/allowed/${dots}${new URL(item.url).pathname}`), "resource");
  }
  assertNothingSigned(item);
});

test("rate: the hour's last payment is followed by a refusal that can be retried", async (t) => {
  const slow = await wallet.connect({ agent: "slow", scope: t });
  const item = seller.sell();
  assertBought(await slow.fetch(item.url));
  assertRefused(await slow.fetch(item.url), "rate", { retryable: true });
  await assertCharged(token, item);
});

test("amount: a price of zero is not signed", async () => {
  const item = seller.sell({ price: 0n });
  assertRefused(await agent.fetch(item.url), "amount");
  assertNothingSigned(item);
});

test("reason: blanks are no reason", async () => {
  const item = seller.sell();
  assertRefused(await agent.fetch(item.url, { reason: "  a  " }), "reason");
  assertNothingSigned(item);
});

test("max_price: the agent's own ceiling holds, in either notation", async () => {
  const item = seller.sell();
  for (const max_price of ["0", "9999", "0.009999 USDC"]) {
    assertRefused(await agent.fetch(item.url, { max_price }), "max_price");
  }
  assertRefused(await agent.fetch(item.url, { max_price: "cheap" }), /^(max_price|bad_request)$/);
  assertNothingSigned(item);
  for (const max_price of ["10000", "0.01 USDC"]) assertBought(await agent.fetch(item.url, { max_price }));
  assertHas(await agent.fetch(seller.give().url, { max_price: "0" }), { status: 200, paid: false });
});

test("quote_only gives each offer's verdict, and signs, asks and holds nothing", async (t) => {
  const cautious = await wallet.connect({ agent: "cautious", scope: t });
  const changes = [{}, { amount: "20000" }, { amount: "2000000" }, { scheme: "upto" }];
  const item = seller.sell({ accepts: (offer) => changes.map((change) => ({ ...offer, ...change })) });
  const { status, quote } = await cautious.fetch(item.url, { quote_only: true });

  assert.equal(status, 402);
  assert.deepEqual(
    quote.offers.map(({ verdict }) => verdict),
    ["allow", "ask", "refuse"],
  );
  assertHas(quote.offers[0], { amount: "10000", asset: USDC, display: "0.01 USDC", payTo: item.payTo });
  assertHas(quote.offers[2], { rule: "per_tx_max", detail: /\w/ });
  assert.equal(quote.passedOver.length, 1);
  assert.match(quote.passedOver[0], /upto/);
  assertNothingSigned(item);
  assert.equal(await cautious.spent(), 0n);
  assert.deepEqual(await wallet.cliJson("pending"), []);
});

test("bad_request: a call that makes no sense is refused", async (t) => {
  const item = seller.sell();
  const calls = {
    "not a URL": { url: "tide tables" },
    "not HTTP": { url: item.url.replace("http", "ftp") },
    "both body and json": { method: "POST", body: "one", json: { two: 2 } },
    "a line break in a header": { headers: { "x-note": "one\r\nx-other: two" } },
  };
  await eachCase(t, calls, async (args) => assertRefused(await agent.fetch(item.url, args), "bad_request"));
  assertNothingSigned(item);
});

test("seller_unreachable: a seller that hangs up before any offer costs nothing", async () => {
  assertRefused(await agent.fetch(seller.give(HANG_UP).url), "seller_unreachable", { retryable: true });
});

test("insufficient_funds: an empty wallet signs nothing, and pays once it is funded", async (t) => {
  const { wallet, agent } = await bench.openWallet(t, { funds: PRICE - 1n });
  const item = seller.sell();
  assertRefused(await agent.fetch(item.url), "insufficient_funds");
  assertNothingSigned(item);
  assert.equal(await agent.spent(), 0n);

  await token.mint(wallet.address, 1n);
  assertBought(await agent.fetch(item.url));
  assertRefused(await agent.fetch(item.url), "insufficient_funds");
  await assertCharged(token, item);
});

test("chain_unavailable: a sidecar that has never read the chain signs nothing", async (t) => {
  const { wallet, agent, rpc } = await bench.openWallet(t);
  await wallet.stop();
  rpc.down = true;
  await wallet.start();
  const item = seller.sell();
  assertRefused(await agent.fetch(item.url), "chain_unavailable", { retryable: true });
  assertNothingSigned(item);
  const { balances } = await agent.call("wallet_status");
  assertHas(
    balances.find(({ asset }) => asset === USDC),
    { amount: undefined, error: /\w/ },
  );

  rpc.down = false;
  assertBought(await agent.fetch(item.url));
});

test("unknown_agent: an agent that the policy has dropped pays for nothing", async (t) => {
  const { wallet, agent } = await bench.openWallet(t);
  await wallet.applyPolicy({ agents: { other: bench.rules() } });
  const item = seller.sell();
  assertRefused(await agent.fetch(item.url), "unknown_agent");
  assertNothingSigned(item);
});
