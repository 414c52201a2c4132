// `/mcp/`, for clients that were set up for Connect's streamable HTTP server.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { freshAddress } from "../support/anvil.mjs";
import { assertHas } from "../support/expect.mjs";
import { startGnosis, startService } from "../support/pearl-service.mjs";
import { defer, fileScope } from "../support/scope.mjs";

const gnosis = await startGnosis(fileScope);
const { pearl } = await startService(fileScope, gnosis);

/** The official client, at the URL and with the headers of the workspace's entry. */
async function connect(scope) {
  const { url, headers } = pearl.mcpEntry();
  assert.equal(url, `${pearl.url}/mcp/`);
  const client = new Client({ name: "purser-tests", version: "0.0.0" });
  defer(scope, () => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

function post(path, body) {
  return pearl.http("POST", path, body, { headers: { accept: "application/json, text/event-stream" } });
}

const callOf = (name, args = {}) => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name, arguments: args },
});

test("it has the tools and instructions of the stdio server", async (t) => {
  const [client, agent] = [await connect(t), await pearl.connect({ scope: t })];
  assert.deepEqual((await client.listTools()).tools, agent.tools);
  assert.equal(client.getInstructions(), agent.instructions);
});

test("calls made side by side each get their own answer", async (t) => {
  const client = await connect(t);
  const send = async (value) => {
    const args = { chain: "gnosis", target: freshAddress(), value: Number(value), wait_for_receipt: true };
    const { content } = await client.callTool({ name: "safe_transaction", arguments: args });
    const result = JSON.parse(content[0].text);
    assertHas(result, { status: "mined" });
    assertHas(result.payment.call, { to: args.target });
    assert.equal(await gnosis.client.getBalance({ address: args.target }), value);
  };
  await Promise.all([1n, 2n, 3n].map(send));
});

test("a refusal is a tool error", async (t) => {
  const client = await connect(t);
  const result = await client.callTool({ name: "sign_message", arguments: { digest: "0x12" } });
  assertHas(result, { isError: true });
  assertHas(result.structuredContent, { denied: true, rule: "bad_request" });
});

test("it is stateless: a call needs no handshake, and no session is handed out", async () => {
  const { status, headers, body } = await post("/mcp/", callOf("wallet_info"));
  assert.deepEqual([status, headers["mcp-session-id"]], [200, undefined]);
  assert.match(JSON.stringify(body), new RegExp(pearl.address));
});

test("a message that is not JSON is refused, and the next one is served", async () => {
  assert.match(String((await post("/mcp/", "{")).status), /^4\d\d$/);
  assertHas(await post("/mcp/", callOf("wallet_info")), { status: 200 });
});

test("without the slash it is a 405", async () => {
  assertHas(await post("/mcp", callOf("wallet_info")), { status: 405 });
});

test("it works again after a restart", async (t) => {
  await pearl.restart();
  const { structuredContent } = await (await connect(t)).callTool({ name: "wallet_info", arguments: {} });
  assertHas(structuredContent, { agent_eoa: pearl.address });
});
