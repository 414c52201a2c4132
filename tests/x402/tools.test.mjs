// The MCP server as a client sees it: revisions, the tool list, and the tools that report.
import assert from "node:assert/strict";
import { test } from "node:test";
import { connectAgent, NEWEST_REVISION } from "../support/agent.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { assertBought, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { purserBinary, Wallet } from "../support/wallet.mjs";

const TOOLS = ["payment_status", "read_result", "wallet_status", "x402_fetch"];

const bench = await startBench(fileScope);
const { seller } = bench;
const policy = { agents: { default: bench.rules(), second: bench.rules() } };
const { wallet, agent } = await bench.openWallet(fileScope, { policy });

function assertListsTools({ tools }) {
  const names = tools.map(({ name }) => name);
  assert.deepEqual(
    TOOLS.filter((name) => names.includes(name)),
    TOOLS,
  );
}

for (const revision of ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", NEWEST_REVISION]) {
  test(`MCP revision ${revision} lists the tools, pays, and is refused`, async (t) => {
    const client = await wallet.connect({ revision, scope: t });
    assert.equal(client.revision, revision);
    assert.match(client.instructions, /x402_fetch/);
    assertListsTools(client);
    assertBought(await client.fetch(seller.sell().url));
    assertRefused(await client.fetch(seller.sell().url, { max_price: "0" }), "max_price");
  });
}

test("each tool and argument is described, and says whether it can spend", () => {
  const tools = Object.fromEntries(agent.tools.map((tool) => [tool.name, tool]));
  for (const { name, description, inputSchema } of agent.tools) {
    assert.ok(description, `${name} has no description`);
    for (const [argument, schema] of Object.entries(inputSchema.properties ?? {})) {
      assert.ok(schema.description, `${name}.${argument} has no description`);
    }
  }

  const { inputSchema, annotations } = tools.x402_fetch;
  const optional = ["method", "headers", "body", "json", "request_id", "max_price", "quote_only"];
  assert.deepEqual(Object.keys(inputSchema.properties).sort(), ["url", "reason", ...optional].sort());
  assert.deepEqual([...inputSchema.required].sort(), ["reason", "url"]);
  assertHas(annotations, { destructiveHint: true, openWorldHint: true });
  assertHas(tools.wallet_status.annotations, { readOnlyHint: true, openWorldHint: false });
  assertHas(tools.read_result.annotations, { readOnlyHint: true });
  // It can complete a purchase, so a host must not run it unasked as a mere read.
  assert.notEqual(tools.payment_status.annotations.readOnlyHint, true);
});

test("tools are listed while the sidecar is down, and recover when it is back", async (t) => {
  await wallet.stop();
  const early = await wallet.connect({ scope: t });
  assertListsTools(early);
  const item = seller.sell();
  for (const client of [early, agent]) {
    assertRefused(await client.fetch(item.url), "wallet_unavailable", { retryable: true });
    assertHas(await client.call("wallet_status"), { denied: true, rule: "wallet_unavailable" });
  }
  assertNothingSigned(item);

  await wallet.start();
  for (const client of [early, agent]) assertBought(await client.fetch(item.url));
});

test("tools are listed while the wallet is locked, and say what to do", async (t) => {
  const locked = new Wallet(t, bench.config());
  await locked.init(bench.policy());
  const client = await locked.connect();
  assertListsTools(client);
  assertHas(await client.call("wallet_status"), { denied: true, rule: "wallet_unavailable", detail: /purser unlock/ });
});

test("a client with no home works from PURSER_URL and PURSER_TOKEN_FILE", async (t) => {
  const tokenFile = wallet.scratchFile("copied.token", `${wallet.token("second")}\n`);
  const env = { HOME: tempDir(t), PURSER_URL: wallet.url, PURSER_TOKEN_FILE: tokenFile };
  const client = await connectAgent(t, { command: purserBinary(), args: ["mcp"], env });
  assertHas(await client.call("wallet_status"), { agentId: "second", address: wallet.address });
  assertBought(await client.fetch(seller.sell().url));
});

test("wallet_status shows the agent's own limits, the balance and how to fund", async (t) => {
  const rules = bench.rules({
    perTxMax: { [USDC]: "0.5 USDC" },
    dailyMax: { [USDC]: "2 USDC" },
    maxPerHour: undefined,
  });
  const { wallet, agent } = await bench.openWallet(t, { policy: { agents: { default: rules, second: rules } } });
  assertBought(await agent.fetch(seller.sell().url));
  const status = await agent.call("wallet_status");

  assertHas(status, { agentId: "default", address: wallet.address, frozen: null });
  assert.ok(JSON.stringify(status.funding).includes(wallet.address), JSON.stringify(status.funding));
  const balance = { amount: String(FUNDS - PRICE), display: "9.99 USDC" };
  assertHas(
    status.balances.find(({ asset }) => asset === USDC),
    balance,
  );
  assert.deepEqual(Object.keys(status.agents), ["default"]);
  const { assets, paymentsLastHour, maxPerHour } = status.agents.default;
  const limits = { perTxMax: "500000", dailyMax: "2000000" };
  assertHas(assets[USDC], { ...limits, dailySpent: "10000", dailyRemaining: "1990000", overBudget: false });
  assert.deepEqual([paymentsLastHour, maxPerHour], [1, 60]);

  const { agents } = await wallet.cliJson("status");
  assert.deepEqual(agents.default, status.agents.default);
  assertHas(agents.second.assets[USDC], { ...limits, dailySpent: "0" });
});

test("payment_status lists the 20 newest payments, newest first", async () => {
  const item = seller.sell();
  const ids = [];
  for (let n = 1; n <= 21; n++) ids.unshift((await agent.fetch(item.url, { reason: `purchase ${n}` })).payment.id);
  const payments = await agent.payments();

  assert.deepEqual(
    payments.map(({ id }) => id),
    ids.slice(0, 20),
  );
  assertHas(payments[0], { url: item.url, reason: "purchase 21", amount: "10000", asset: USDC, payTo: item.payTo });
});

test("payment_status with an id reads the chain then and there", async (t) => {
  const { agent } = await bench.openWallet(t, { pollSeconds: 600 });
  const { payment, transaction } = await agent.fetch(seller.sell().url);
  await bench.chain.finalize();
  const result = await agent.call("payment_status", { id: payment.id });
  assertHas(result.payment, { id: payment.id, state: "settled", transaction });
});

test("an agent cannot see, read or cancel another's payment", async (t) => {
  const { id } = (await agent.fetch(seller.sell().url)).payment;
  const second = await wallet.connect({ agent: "second", scope: t });

  assert.equal(await second.payment(id), undefined);
  for (const [tool, args] of [["payment_status"], ["payment_status", { cancel: true }], ["read_result"]]) {
    assertHas(await second.call(tool, { id, ...args }), { denied: true, rule: "unknown_payment", payment: undefined });
  }
});
