// Talking to other MCP servers: revisions, transports, sessions, progress and cancellation.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { fileScope } from "../support/scope.mjs";
import { Gate, until } from "../support/wait.mjs";
import { assertFree, assertToolBought } from "./support/buyer.mjs";
import { startNewestServer } from "./support/newest-server.mjs";
import { startScriptedServers } from "./support/scripted-server.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const bench = await startBench(fileScope);
const { token, seller } = bench;
const servers = await startScriptedServers(fileScope, seller);
const newest = await startNewestServer(fileScope, seller);
const { buyer } = await openWallet(fileScope, bench, { default: reaching(servers, newest, seller) });

const SSE = { transport: "sse", revision: "2024-11-05" };
const MANNERS = {
  "2025-11-25, a session, JSON": {},
  "2025-11-25, a session, event streams": { streams: true },
  "2025-06-18, no session, JSON": { revision: "2025-06-18", sessions: false },
  "2025-03-26, no session, event streams": { revision: "2025-03-26", sessions: false, streams: true },
  "2024-11-05, SSE": SSE,
};
const WITH_SESSIONS = { "streamable HTTP": { streams: true }, SSE };

test("one handshake serves a list, a free call and two purchases", async (t) => {
  await eachCase(t, MANNERS, async (manner) => {
    const server = servers.open(manner);
    const [tool, free] = [server.sell(), server.give()];
    const listed = await buyer.list(server.url);
    assertHas(listed, { server: server.url, sellerText: /\w/, isError: false });
    assert.deepEqual(listed.tools[0], {
      name: "tool_1",
      description: "What tool_1 does",
      inputSchema: { type: "object" },
    });

    assertFree(await buyer.buy(free));
    for (const _ of [1, 2]) assertToolBought(await buyer.buy(tool));
    await assertCharged(token, tool, 2);
    assert.equal(server.received("notifications/initialized").length, 1);
    if (manner === SSE) assert.equal(server.requests.filter(({ method }) => method === "GET").length, 1);
    else assert.equal(server.received("initialize").length, 1);
  });
});

test("revision 2026-07-28, on the official SDK", async (t) => {
  await t.test("a list and a purchase, with no handshake", async () => {
    const tool = newest.sell();
    assertHas((await buyer.list(newest.url)).tools[0], { name: tool.name });
    assertToolBought(await buyer.buy(tool, { args: { port: "Dover" } }));
    assertHas(tool.paidCalls[0].params, { arguments: { port: "Dover" } });
    await assertCharged(token, tool);
    assert.deepEqual(newest.methods, ["server/discover", "tools/list", "tools/call", "tools/call"]);
  });

  await t.test("a name that cannot go into a header as it is", async () => {
    assertToolBought(await buyer.buy(newest.sell({ name: "marées" })));
  });

  await t.test("an argument that the tool wants repeated in a header", async () => {
    const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
    assertToolBought(await buyer.buy(newest.sell({ inputSchema }), { args: { region: "eu" } }));
  });
});

test("every page of the tool list is read", async () => {
  const server = servers.open({ pageSize: 2 });
  const names = Array.from({ length: 9 }, () => server.sell().name);
  assert.deepEqual(
    (await buyer.list(server.url)).tools.map(({ name }) => name),
    names,
  );
});

test("a list whose pages never end is not passed off as whole", async () => {
  const server = servers.open({ pageSize: 0 });
  server.sell();
  const result = await buyer.list(server.url);
  assert.ok(result.denied || result.truncated, JSON.stringify(result));
});

test("a transport that is named is the only one tried", async () => {
  const [sse, http] = [servers.open(SSE), servers.open()];
  assertHas(await buyer.list(sse.url, { transport: "http" }), { isError: true });
  assertHas(await buyer.list(http.url, { transport: "sse" }), { isError: true });
  assert.ok(sse.requests.every(({ method }) => method === "POST"));
  assert.ok(http.requests.every(({ method }) => method === "GET"));
});

test("a URL that is no MCP server is refused", async (t) => {
  const replies = {
    "not found": { status: 404 },
    "a web page": { headers: { "content-type": "text/html" }, body: "<p>hello</p>" },
    "other JSON": { headers: { "content-type": "application/json" }, body: "[1]" },
    "a broken connection": { hangUp: true },
  };
  await eachCase(t, replies, async (reply) => {
    const { url } = seller.give(reply);
    assertRefused(await buyer.list(url), /\w/);
    assertRefused(await buyer.buy({ server: url, name: "any" }), /\w/);
  });
});

test("the caller's headers go with every request, and with nobody else's", async (t) => {
  await eachCase(t, WITH_SESSIONS, async (manner) => {
    const server = servers.open(manner);
    const [tool, headers] = [server.sell(), { authorization: "Bearer one" }];
    await buyer.list(server.url, { headers });
    assertToolBought(await buyer.buy(tool, { headers }));
    const earlier = server.requests.splice(0);
    assert.ok(earlier.every(({ headers }) => headers.authorization === "Bearer one"));

    assertToolBought(await buyer.buy(tool));
    assert.ok(server.requests.every(({ headers }) => headers.authorization === undefined));
    assert.equal(server.received("notifications/initialized").length, 1, "a session was shared between two logins");
  });
});

test("calls made side by side each get their own answer", async (t) => {
  await eachCase(t, WITH_SESSIONS, async (manner) => {
    const gates = [new Gate(), new Gate(), new Gate()];
    const tool = servers.open(manner).give(async ({ params }) => {
      await gates[params.arguments.n].pass();
      return { result: { content: [], structuredContent: params.arguments } };
    });
    const calls = gates.map((_, n) => buyer.buy(tool, { args: { n } }));
    for (const gate of gates) await gate.reached();
    for (const n of [2, 0, 1]) {
      gates[n].open();
      assertHas(await calls[n], { structuredContent: { n } });
    }
  });
});

test("a session that has expired is renewed", async (t) => {
  await eachCase(t, WITH_SESSIONS, async (manner) => {
    const server = servers.open(manner);
    const tool = server.sell();
    await buyer.list(server.url);
    server.restart();
    assertToolBought(await buyer.buy(tool));
    await assertCharged(token, tool);
  });

  await t.test("between the challenge and the payment", async () => {
    const server = servers.open();
    const tool = server.sell({
      unpaid: () => {
        server.restart();
        return tool.script.dialect.ask(tool.challenge());
      },
    });
    assertToolBought(await buyer.buy(tool));
    await assertCharged(token, tool);
  });
});

test("progress reaches a caller that asked for it", async (t) => {
  const shelves = { "streamable HTTP": servers.open({ streams: true }), SSE: servers.open(SSE), "2026-07-28": newest };
  await eachCase(t, shelves, async (shelf) => {
    const [gate, seen] = [new Gate(), []];
    const tool = shelf.sell({
      paid: async (sale) => {
        for (const progress of [1, 2]) await sale.call.progress({ progress, total: 2, message: `step ${progress}` });
        await gate.pass();
        return sale.deliver();
      },
    });
    const call = buyer.buy(tool, {}, { onprogress: (progress) => seen.push(progress) });
    await until("both steps to be reported", () => seen.some(({ message }) => message?.includes("step 2")));
    assertHas(seen.at(-2), { progress: 1, total: 2, message: /step 1/ });
    gate.open();
    assertToolBought(await call);
  });
});

/** Starts a call, and cancels it once it has come to the gate. */
async function cancelAt(gate, tool) {
  const giveUp = new AbortController();
  const abandoned = buyer.buy(tool, {}, { signal: giveUp.signal });
  await gate.reached();
  giveUp.abort();
  await assert.rejects(abandoned);
  await buyer.payments(); // A round trip, so the server has read the cancellation.
}

test("cancelling a call that is not paid yet tells the seller", async (t) => {
  const slowToAsk = (shelf, gate) => {
    const tool = shelf.sell({ unpaid: () => gate.pass().then(() => tool.script.dialect.ask(tool.challenge())) });
    return tool;
  };

  await eachCase(t, WITH_SESSIONS, async (manner) => {
    const [server, gate] = [servers.open(manner), new Gate()];
    const tool = slowToAsk(server, gate);
    await cancelAt(gate, tool);
    const { params } = await until("the cancellation", () => server.received("notifications/cancelled")[0]);
    assertHas(params, { requestId: tool.calls[0].id });

    gate.open();
    assertFree(await buyer.buy(server.give()));
    assertNothingSigned(tool);
  });

  await t.test("2026-07-28, where closing the request says it", async () => {
    const gate = new Gate();
    const tool = slowToAsk(newest, gate);
    await cancelAt(gate, tool);
    await until("the handler to be aborted", () => tool.calls[0].signal.aborted);
    gate.open();
  });
});

test("promise 3: a paid call that is cancelled runs on, and its answer is kept", async (t) => {
  await eachCase(t, WITH_SESSIONS, async (manner) => {
    const [server, gate] = [servers.open(manner), new Gate()];
    const tool = server.sell({ paid: (sale) => gate.pass().then(() => sale.deliver()) });
    await cancelAt(gate, tool);
    gate.open();
    await until("the seller to settle", async () => (await token.balanceOf(tool.payTo)) > 0n);

    assertToolBought(await buyer.buy(tool));
    assert.equal(tool.paidCalls.length, 1);
    assert.deepEqual(server.received("notifications/cancelled"), []);
  });
});
