// Purchases from the official Python x402 MCP seller, over both of its transports.
import assert from "node:assert/strict";
import { test } from "node:test";
import { extractAndValidatePaymentIdentifier } from "@x402/extensions/payment-identifier";
import { IMPATIENT } from "../support/agent.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import {
  assertAwaitsApproval,
  assertCharged,
  assertHas,
  assertNothingSigned,
  assertRefused,
  assertUnsettled,
} from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { assertFree, assertToolBought, connectBuyer } from "./support/buyer.mjs";
import { PAYMENT, RECEIPT } from "./support/dialects.mjs";
import { startPythonSeller } from "./support/python-seller.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const bench = await startBench(fileScope);
const { chain, token } = bench;
const python = await startPythonSeller(fileScope, bench);
const rules = reaching(python.relay);
const agents = {
  default: rules,
  cautious: { ...rules, approvalAbove: PRICE - 1n },
  poor: { ...rules, perTxMax: PRICE - 1n },
};
const { wallet, buyer, payer } = await openWallet(fileScope, bench, agents);
const cautious = await connectBuyer(fileScope, wallet, { agent: "cautious" });
const asker = await connectBuyer(fileScope, wallet, { agent: "cautious", ...IMPATIENT });

const TRANSPORTS = { "streamable HTTP": "http", SSE: "sse" };
const NO_ANSWER = { denied: true, rule: "no_answer", moneyMoved: "unknown", retryable: true };

async function settled(agent, { payment }) {
  await chain.finalize();
  return agent.paymentReaches(payment.id, "settled");
}

test("its tools are listed, with no price, and a free one just runs", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const server = python.url(transport);
    const { tools } = await buyer.list(server, { transport });
    assertHas(tools[1], { name: "plain_0", description: "Tide tables", price: undefined });
    assertHas(tools[1].inputSchema.properties.port, { type: "string" });
    assertFree(await buyer.buy({ server, name: "free" }, { transport }), {
      structuredContent: { result: "the goods" },
    });
  });
});

test("a purchase from the key's own account settles on chain", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const [tool, before] = [python.sell(transport), await buyer.spent()];
    const result = await buyer.buy(tool, { transport, args: { port: "Dover" } });

    const content = [{ type: "text", text: "high tide at Dover" }];
    assertToolBought(result, { tool: tool.name, content, network: "eip155:84532", truncated: false });
    assertHas(result.payment, { amount: "10000", asset: USDC, display: "0.01 USDC", payTo: tool.payTo });
    assertHas(tool.payments[0].payload.authorization, { from: payer });
    assertHas(await settled(buyer, result), { transaction: result.transaction });
    await assertCharged(token, tool);
    assert.equal(await buyer.spent(), before + PRICE);
  });
});

test("a purchase from a Safe settles on chain", async (t) => {
  const { buyer, payer: safe } = await openWallet(t, bench, { default: rules }, { withSafe: true });
  await eachCase(t, TRANSPORTS, async (transport) => {
    const tool = python.sell(transport);
    const result = await buyer.buy(tool, { transport });
    assertToolBought(result);
    await settled(buyer, result);
    await assertCharged(token, tool);
  });
  assert.equal(await token.balanceOf(safe), FUNDS - 2n * PRICE);
});

test("with no transport named, the right one is found", async (t) => {
  const newcomer = await connectBuyer(t, wallet);
  await eachCase(t, TRANSPORTS, async (transport) => assertToolBought(await newcomer.buy(python.sell(transport))));
});

test("what the policy refuses is not signed", async (t) => {
  const poor = await connectBuyer(t, wallet, { agent: "poor" });
  await eachCase(t, TRANSPORTS, async (transport) => {
    const tool = python.sell(transport);
    assertRefused(await poor.buy(tool), "per_tx_max");
    assertNothingSigned(tool);
  });
});

test("a price above the threshold waits, and is paid once approved", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const tool = python.sell(transport);
    const id = assertAwaitsApproval(await asker.buy(tool, { reason: "the tide tables" }));
    assertNothingSigned(tool);
    const [waiting] = await wallet.cliJson("pending");
    assertHas(waiting, { id, url: `${tool.server}#${tool.name}`, reason: /^the tide tables/, payTo: tool.payTo });

    await wallet.operator("approve", id);
    const result = await cautious.buy(tool);
    assertToolBought(result);
    assert.equal(result.payment.id, id);
    await assertCharged(token, tool);
  });
});

test("a denial is reported, and frees the budget", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const [tool, before] = [python.sell(transport), await cautious.spent()];
    await wallet.operator("deny", assertAwaitsApproval(await asker.buy(tool)));
    assertRefused(await cautious.buy(tool), "approval_denied");
    assertNothingSigned(tool);
    assert.equal(await cautious.spent(), before);
  });
});

test("promise 2: a paid call that is lost on its way is sent again, with the same signature", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const tool = python.sell(transport);
    python.relay.loseRequest = PAYMENT;
    const first = await buyer.buy(tool);
    assertHas(first, NO_ANSWER);

    const retry = await buyer.buy(tool);
    assertToolBought(retry);
    assert.equal(retry.payment.id, first.payment.id);
    await assertCharged(token, tool);
  });
});

test("promise 2: an answer that is lost after settling is not paid for again", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const [tool, before] = [python.sell(transport), await buyer.spent()];
    python.relay.loseAnswer = RECEIPT;
    const first = await buyer.buy(tool);
    assertHas(first, NO_ANSWER);

    // This seller keeps no answers: it meets the spent signature with a new challenge.
    assertHas((await buyer.buy(tool)).payment, { id: first.payment.id });
    await settled(buyer, first);
    await assertCharged(token, tool);
    assert.equal(await buyer.spent(), before + PRICE);
  });
});

test("promise 4: a failed receipt means unknown, and the chain decides", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const tool = python.sell(transport);
    python.facilitator.loseAnswer = '"success"';
    const result = await buyer.buy(tool);
    assertUnsettled(result, { isError: true, reason: /\w/ });
    await settled(buyer, result);
    await assertCharged(token, tool);
  });
});

test("a tool that fails after taking the signature is an unsettled error", async () => {
  const tool = python.sell("http");
  const result = await buyer.buy(tool, { args: { port: "Atlantis" } });
  assertUnsettled(result, { isError: true });
  assert.match(result.content[0].text, /no such port/);
  assert.equal(await token.balanceOf(tool.payTo), 0n);
});

test("it accepts our payment identifier", async (t) => {
  await eachCase(t, TRANSPORTS, async (transport) => {
    const tool = python.sell(transport, "identified");
    assertToolBought(await buyer.buy(tool));
    assertHas(extractAndValidatePaymentIdentifier(tool.payments[0]), { id: /\w/, validation: { valid: true } });
  });
});
