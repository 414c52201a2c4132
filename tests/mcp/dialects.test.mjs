// Each way in which an MCP server may ask to be paid.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertCharged, assertHas, assertNothingSigned, assertRefused, assertUnsettled } from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { fileScope } from "../support/scope.mjs";
import { assertFree, assertToolBought } from "./support/buyer.mjs";
import { APIFY, CLOUDFLARE, DIALECTS, OFFICIAL, PLAIN_HTTP, RECEIPT } from "./support/dialects.mjs";
import { startScriptedServers } from "./support/scripted-server.mjs";
import { GOODS } from "./support/tool.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const bench = await startBench(fileScope);
const { token } = bench;
const servers = await startScriptedServers(fileScope, bench.seller);
const { buyer } = await openWallet(fileScope, bench, { default: reaching(servers) });
const server = servers.open();

const transaction = `0x${"ab".repeat(32)}`;
const failing = (text) => ({ result: { isError: true, content: [{ type: "text", text }] } });

test("a tool is bought in every dialect", async (t) => {
  await eachCase(t, DIALECTS, async (dialect, t) => {
    await eachCase(t, { v2: 2, v1: 1 }, async (version) => {
      const tool = server.sell({ dialect, version });
      const args = { port: "Dover", days: [1, 2], deep: { é: null } };
      assertToolBought(await buyer.buy(tool, { args }), { error: undefined });
      assert.deepEqual(
        tool.calls.map(({ params }) => params.arguments),
        [args, args],
      );
      await assertCharged(token, tool);
    });
  });
});

test("a second challenge after paying is never a reason to sign again", async (t) => {
  await eachCase(t, DIALECTS, async (dialect) => {
    const before = await buyer.spent();
    const tool = server.sell({ dialect, paid: (sale) => sale.challengeAgain("Something odd happened") });
    const first = await buyer.buy(tool);
    assertUnsettled(first, { isError: true, reason: /Something odd happened/ });
    assert.equal(tool.paidCalls.length, 1);

    tool.script.paid = undefined;
    const retry = await buyer.buy(tool);
    assertToolBought(retry);
    assert.equal(retry.payment.id, first.payment.id);
    await assertCharged(token, tool);
    assert.equal(await buyer.spent(), before + PRICE);
  });
});

test("nor is a higher price in that challenge", async () => {
  const tool = server.sell({
    paid: (sale) => {
      tool.terms.price += PRICE;
      return sale.challengeAgain("the price has gone up");
    },
  });
  for (const _ of [1, 2]) assertUnsettled(await buyer.buy(tool));
  assert.equal(tool.payments.length, 1);
});

test("Python's failed receipt gives its reason", async () => {
  const receipt = { success: false, errorReason: "facilitator_timeout", transaction: "", network: "eip155:84532" };
  const tool = server.sell({ paid: () => OFFICIAL.ask({ ...tool.challenge("It failed"), [RECEIPT]: receipt }) });
  assertUnsettled(await buyer.buy(tool), { isError: true, reason: /facilitator_timeout/ });
  assert.equal(tool.paidCalls.length, 1);
});

test("a plain HTTP 402 keeps its receipt when the answer is an event stream", async () => {
  const tool = servers.open({ streams: true }).sell({ dialect: PLAIN_HTTP });
  assertToolBought(await buyer.buy(tool));
  await assertCharged(token, tool);
});

test("the payment of a plain HTTP 402 goes with that one call only", async () => {
  const server = servers.open();
  assertToolBought(await buyer.buy(server.sell({ dialect: PLAIN_HTTP })));
  assertFree(await buyer.buy(server.give()));
  await buyer.list(server.url);
  assert.equal(server.requests.filter(({ headers }) => headers["payment-signature"]).length, 1);
});

test("the tool list shows the price that a seller claims", async () => {
  const server = servers.open();
  const [apify] = [APIFY, CLOUDFLARE, OFFICIAL].map((dialect) => server.sell({ dialect }));
  const prices = (await buyer.list(server.url)).tools.map(({ price }) => JSON.stringify(price));
  assert.match(prices[0], /10000|0\.01/);
  assert.match(prices[1], /0\.01/);
  assert.equal(prices[2], undefined);
  assert.deepEqual(apify.calls, []);
});

test("only the challenge sets the price, whatever the list claims", async () => {
  const dialect = { ...APIFY, advertise: (offer) => APIFY.advertise({ ...offer, amount: "1" }) };
  const tool = servers.open().sell({ dialect });
  await buyer.list(tool.server);
  assertRefused(await buyer.buy(tool, { max_price: "1" }), "max_price");
  assertToolBought(await buyer.buy(tool));
  await assertCharged(token, tool);
});

test("Apify's terms are read from the list when its error has none, as they are now", async () => {
  const dialect = { ...APIFY, ask: () => failing("This tool requires an x402 payment.") };
  const server = servers.open();
  const tool = server.sell({ dialect });
  await buyer.list(server.url);
  tool.terms.price += 1n;
  assertToolBought(await buyer.buy(tool));
  await assertCharged(token, tool);

  const broken = server.sell({ dialect, unpaid: () => failing("no such port") });
  assertHas(await buyer.buy(broken), { isError: true, paid: false, payment: undefined });
  assertNothingSigned(broken);
});

test("a signature that can still be drawn on is not shown to the agent", async () => {
  const tool = server.sell({ dialect: APIFY });
  const result = await buyer.buy(tool);
  const shown = [result, await buyer.call("read_result", { id: result.payment.id }), await buyer.payments()];
  assert.ok(!JSON.stringify(shown).includes(tool.payments[0].payload.signature.slice(2)));
});

test("promise 4: only a successful receipt with a transaction is reported as paid", async (t) => {
  const receipts = {
    "no receipt": undefined,
    "success false, with a transaction": { success: false, transaction },
    "success with an empty transaction": { success: true, transaction: "" },
    "a receipt that is not an object": "paid, honest!",
  };
  await eachCase(t, receipts, async (receipt) => {
    const tool = server.sell({ paid: () => OFFICIAL.withReceipt({ result: GOODS }, receipt) });
    assertUnsettled(await buyer.buy(tool), { ...GOODS, isError: false });
  });

  await t.test("a receipt on an answer that nothing was signed for", async () => {
    assertFree(await buyer.buy(server.give(OFFICIAL.withReceipt({ result: GOODS }, { success: true, transaction }))));
  });
});

test("what only resembles a challenge is passed on, and not paid", async (t) => {
  const answers = {
    "a result that is no error": [
      (challenge) => ({ result: { ...OFFICIAL.ask(challenge).result, isError: false } }),
      false,
    ],
    "an error with no x402Version": [({ accepts }) => OFFICIAL.ask({ accepts }), true],
    "error -32042 that asks for a visit to a page": [
      () => ({ error: { code: -32042, message: "Log in", data: { elicitations: [] } } }),
      true,
    ],
  };
  await eachCase(t, answers, async ([answer, isError]) => {
    const tool = server.sell({ unpaid: () => answer(tool.challenge()) });
    assertHas(await buyer.buy(tool), { paid: false, payment: undefined, isError });
    assert.equal(tool.calls.length, 1);
  });
});

test("an offer that we cannot pay is passed over", async () => {
  const tool = server.sell();
  const strange = (offer) => ({ ...offer, network: "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1" });
  tool.terms.script.accepts = (offer) => [strange(offer)];
  assertRefused(await buyer.buy(tool), "no_payable_offer");
  assertNothingSigned(tool);

  tool.terms.script.accepts = (offer) => [null, strange(offer), offer];
  assertToolBought(await buyer.buy(tool));
});
