// A tool call goes through the same policy, approvals, pay-once rule and stored results as a fetch.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { IMPATIENT } from "../support/agent.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import {
  assertAwaitsApproval,
  assertCharged,
  assertHas,
  assertNothingSigned,
  assertRefused,
} from "../support/expect.mjs";
import { HANG_UP } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { redirectReply } from "../support/scripted-seller.mjs";
import { Gate } from "../support/wait.mjs";
import { assertFree, assertToolBought, connectBuyer, orderFor } from "./support/buyer.mjs";
import { startScriptedServers } from "./support/scripted-server.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const bench = await startBench(fileScope);
const { token, seller } = bench;
const servers = await startScriptedServers(fileScope, seller);
const unnamed = await startScriptedServers(fileScope, seller);
const [server, sseServer, narrow] = [servers.open(), servers.open({ transport: "sse" }), servers.open()];
const rules = reaching(servers, seller);
const agents = {
  default: { allowedResources: ["*", ...rules.allowedResources] },
  cautious: { ...rules, approvalAbove: PRICE - 1n },
  confined: { allowedResources: [`${narrow.url}#open`, `${narrow.url}#tide tables`] },
};
const { wallet } = await openWallet(fileScope, bench, agents);
const buyer = await connectBuyer(fileScope, wallet, { env: { PURSER_FILES_DIR: tempDir(fileScope) } });

const SERVERS = { "streamable HTTP": server, SSE: sseServer };

const selling = (result) => server.sell({ paid: (sale) => sale.deliver(result) });

test("quote_only and max_price sign nothing", async () => {
  const [tool, before] = [server.sell(), await buyer.spent()];
  const { quote } = await buyer.buy(tool, { quote_only: true });
  assertHas(quote.offers[0], {
    amount: "10000",
    asset: USDC,
    display: "0.01 USDC",
    payTo: tool.payTo,
    verdict: "allow",
  });
  for (const max_price of ["0", "9999"]) assertRefused(await buyer.buy(tool, { max_price }), "max_price");
  assertNothingSigned(tool);
  assert.equal(await buyer.spent(), before);

  assertFree(await buyer.buy(server.give(), { max_price: "0" }));
  assertToolBought(await buyer.buy(tool, { max_price: "0.01 USDC" }));
});

test("bad arguments are refused before any request", async (t) => {
  const server = servers.open();
  const changes = {
    "no tool name": { tool: "" },
    "a name of 201 characters": { tool: "x".repeat(201) },
    "args that are not an object": { args: [1] },
    "no reason": { reason: undefined },
    "an unknown transport": { transport: "stdio" },
    "a server that is not http": { server: server.url.replace("http", "ws") },
  };
  await eachCase(t, changes, async (change) =>
    assertRefused(await buyer.buy(server.sell(), change), /bad_request|reason/),
  );
  assert.deepEqual(server.requests, []);
});

test("an entry URL#tool opens that tool and the list, and no other tool", async (t) => {
  const confined = await connectBuyer(t, wallet, { agent: "confined" });
  const [open, spaced, shut] = ["open", "tide tables", "opener"].map((name) => narrow.sell({ name }));
  assert.equal((await confined.list(narrow.url)).tools.length, 3);
  assertToolBought(await confined.buy(open));
  assertToolBought(await confined.buy(spaced));
  assertRefused(await confined.buy(shut), "resource");
  assertHas(await confined.buy({ server: `${narrow.url}#open`, name: shut.name }), { denied: true });
  assert.deepEqual(shut.calls, []);
  assertRefused(await confined.list(server.url), "resource");
});

test("a private address that the policy does not name is not reached", async (t) => {
  await eachCase(t, { "streamable HTTP": "http", SSE: "sse" }, async (transport) => {
    const server = unnamed.open({ transport });
    assertRefused(await buyer.list(server.url, { transport }), "private_address");
    assertRefused(await buyer.buy(server.give(), { transport }), "private_address");
    assert.deepEqual(server.requests, []);
  });

  await t.test("by a redirect", async () => {
    const server = unnamed.open();
    assertHas(await buyer.list(seller.give(redirectReply(307, server.url)).url), { isError: true });
    assert.deepEqual(server.requests, []);
  });
});

test("an SSE endpoint must be on the origin of its stream", async () => {
  const elsewhere = seller.give();
  const stray = servers.open({ transport: "sse", endpoint: () => elsewhere.url });
  assertRefused(await buyer.buy(stray.sell()), /\w/);
  assert.deepEqual(elsewhere.requests, []);

  const absolute = servers.open({ transport: "sse", endpoint: (path) => servers.origin + path });
  assertToolBought(await buyer.buy(absolute.sell()));
});

test("an approval is for one call on the terms shown", async (t) => {
  const asker = await connectBuyer(t, wallet, { agent: "cautious", ...IMPATIENT });
  const cautious = await connectBuyer(t, wallet, { agent: "cautious" });
  async function approved(tool, args) {
    const id = assertAwaitsApproval(await asker.buy(tool, args));
    await wallet.operator("approve", id);
    return id;
  }

  await t.test("payment_status completes it, with the call as it was first made", async () => {
    const tool = sseServer.sell();
    const id = await approved(tool, { args: { port: "Dover" }, headers: { "x-lang": "en" } });
    assertToolBought(await cautious.call("payment_status", { id }), { tool: tool.name });
    const [{ params, headers }] = tool.paidCalls;
    assert.deepEqual([params.arguments, headers["x-lang"]], [{ port: "Dover" }, "en"]);
    await assertCharged(token, tool);
  });

  await t.test("a price that has changed is not signed", async () => {
    const tool = server.sell();
    await approved(tool);
    tool.terms.price += 1n;
    assertRefused(await cautious.buy(tool), "approval_changed");
    assertNothingSigned(tool);
  });
});

test("promise 2: a request id names one call for good", async (t) => {
  const [tool, args] = [server.sell(), { request_id: "for-good", args: { port: "Dover", day: 1 } }];
  const { transaction } = await buyer.buy(tool, args);
  const again = await buyer.buy(tool, { ...args, args: { day: 1, port: "Dover" }, reason: "in other words" });
  assertToolBought(again, { replayed: true, transaction });

  const changes = {
    "another tool": { tool: server.sell().name },
    "other arguments": { args: { port: "Calais", day: 1 } },
    "another server": { server: sseServer.url },
    "another header": { headers: { "x-lang": "fr" } },
  };
  await eachCase(t, changes, async (change) => {
    assertHas(await buyer.buy(tool, { ...args, ...change }), { denied: true, rule: "request_id_reused" });
  });
  assert.equal(tool.calls.length, 2);
  await assertCharged(token, tool);
});

test("promise 2: parallel calls under one request id are one purchase", async () => {
  const tool = server.sell();
  const calls = Array.from({ length: 6 }, () => buyer.buy(tool, { request_id: "crowd" }));
  for (const result of await Promise.all(calls)) assertToolBought(result);
  await assertCharged(token, tool);
});

test("promise 2: after a lost answer, the same call sends the same payment", async (t) => {
  await eachCase(t, SERVERS, async (server) => {
    const tool = server.sell({ paid: (sale) => sale.settle().then(() => HANG_UP) });
    const first = await buyer.buy(tool);
    assertHas(first, { denied: true, rule: "no_answer", moneyMoved: "unknown", retryable: true });

    tool.script.paid = undefined;
    const retry = await buyer.buy(tool);
    assertToolBought(retry);
    assert.equal(retry.payment.id, first.payment.id);
    await assertCharged(token, tool);
  });
});

test("promise 2: SIGKILL of both processes between signing and the answer moves money once", async (t) => {
  const [gate, doomed] = [new Gate(), await connectBuyer(t, wallet)];
  const tool = sseServer.sell({ paid: (sale) => gate.pass().then(() => sale.deliver()) });
  const lost = assert.rejects(doomed.buy(tool));
  await gate.reached();
  await wallet.kill();
  await doomed.kill();
  await lost;
  await wallet.start();

  gate.open();
  assertToolBought(await buyer.buy(tool));
  await assertCharged(token, tool);
});

test("promise 3: an answer that outlasts the call is kept for the caller", async (t) => {
  const impatient = await connectBuyer(t, wallet, IMPATIENT);
  await eachCase(t, SERVERS, async (server) => {
    const gate = new Gate();
    const tool = server.sell({ paid: (sale) => gate.pass().then(() => sale.deliver()) });
    const call = impatient.buy(tool);
    await gate.reached();
    assertHas(await call, { pending: true, next: /\w/ });

    const [{ id }] = await buyer.payments();
    gate.open();
    assertToolBought(await buyer.call("payment_status", { id, wait_seconds: 30 }));
    assert.equal(tool.paidCalls.length, 1);
  });
});

test("structured results and every kind of block pass through whole, and can be read again", async () => {
  const answer = {
    content: [
      { type: "text", text: "café ☕", annotations: { audience: ["user"] } },
      { type: "resource", resource: { uri: "tide://dover", mimeType: "text/plain", text: "high" } },
      { type: "resource_link", uri: "tide://calais", name: "Calais" },
    ],
    // These names are ours too, one level up.
    structuredContent: { paid: false, denied: true, heights: [1.5, null] },
  };
  const result = await buyer.buy(selling(answer));
  assertToolBought(result, { ...answer, denied: undefined, truncated: false });
  assertHas(await buyer.call("read_result", { id: result.payment.id }), answer);
});

test("an image follows as an image block, and is saved", async () => {
  const bytes = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), randomBytes(30_000)]);
  const image = { type: "image", mimeType: "image/png", data: bytes.toString("base64") };
  const answer = { content: [{ type: "text", text: "a chart" }, image] };
  const bought = await buyer.callRaw("x402_mcp_call", orderFor(selling(answer)));
  const again = await buyer.callRaw("read_result", { id: bought.structuredContent.payment.id });
  const free = await buyer.callRaw("x402_mcp_call", orderFor(server.give({ result: answer })));

  for (const { content, structuredContent } of [bought, again, free]) {
    assert.deepEqual(content.slice(1), [image]);
    assertHas(structuredContent, { truncated: false });
    assertHas(structuredContent.content[1], { type: "image", mimeType: "image/png", data: undefined });
    assert.ok(readFileSync(structuredContent.content[1].file).equals(bytes));
  }
});

test("promise 3: content beyond 20000 characters is cut, and read in pages", async () => {
  const content = [{ type: "text", text: "aé☕🌊".repeat(11_001) }];
  const tool = selling({ content });
  const pages = [await buyer.buy(tool)];
  assertHas(pages[0], { paid: true, truncated: true });
  while (pages.at(-1).truncated && pages.length < 10) {
    pages.push(await buyer.call("read_result", { id: pages[0].payment.id, offset: pages.at(-1).nextOffset }));
  }

  assert.ok(pages.every((page) => [...page.content].length <= 20_000));
  assert.deepEqual(JSON.parse(pages.map((page) => page.content).join("")), content);
  assert.equal(tool.paidCalls.length, 1);
});

test("a seller's errors pass through", async (t) => {
  const failed = { isError: true, content: [{ type: "text", text: "no such port" }], structuredContent: { code: 7 } };
  const error = { code: -32603, message: "the handler failed", data: { port: "Atlantis" } };

  await t.test("a free tool's", async () => {
    assertFree(await buyer.buy(server.give({ result: failed })), { ...failed, denied: undefined });
  });

  await t.test("one that was paid for", async () => {
    assertToolBought(await buyer.buy(selling(failed)), failed);
  });

  await t.test("a JSON-RPC error", async () => {
    assertHas(await buyer.buy(server.give({ error })), { isError: true, paid: false, error });
    assertHas((await buyer.buy({ server: server.url, name: "missing" })).error, { code: -32602 });
  });

  await t.test("a JSON-RPC error after paying", async () => {
    const result = await buyer.buy(server.sell({ paid: () => ({ error }) }));
    assertHas(result, { isError: true, paid: false, unsettled: /\w/, error });
  });
});
