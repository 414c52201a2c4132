// `x402_discover`, against a catalogue of this file's own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { declareDiscoveryExtension } from "@x402/extensions/bazaar";
import { freshAddress } from "../support/anvil.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertRefused } from "../support/expect.mjs";
import { HANG_UP, jsonReply, serve } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { assertToolBought, connectBuyer } from "./support/buyer.mjs";
import { startScriptedServers } from "./support/scripted-server.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const bench = await startBench(fileScope);
const { token, seller, otherSeller } = bench;
const servers = await startScriptedServers(fileScope, seller);

/** `found` is what a search gives; without it, search is not served. `reply` answers everything. */
let catalogue;
const stock = (items, more) => (catalogue = { items, requests: [], ...more });

const origin = await serve(fileScope, ({ path }) => {
  const { pathname, searchParams } = new URL(path, origin);
  const { items, found, reply, requests, unserved = 404 } = catalogue;
  requests.push({ pathname, ...Object.fromEntries(searchParams) });
  if (reply) return reply;
  if (pathname === "/facilitator/discovery/search") {
    return found ? jsonReply({ x402Version: 2, resources: found }) : { status: unserved };
  }
  if (pathname !== "/facilitator/discovery/resources") return { status: 404 };
  const [limit, offset] = [Number(searchParams.get("limit") ?? 20), Number(searchParams.get("offset"))];
  if (limit > 100) return { status: 400 };
  const pagination = { limit, offset, total: items.length };
  return jsonReply({ x402Version: 2, items: items.slice(offset, offset + limit), pagination });
});

const [friend, narrow] = [freshAddress(), servers.open()];
const agents = {
  default: { ...reaching(seller, servers), approvalAbove: 5n * PRICE },
  choosy: { allowedPayees: [friend], allowedResources: [`${seller.origin}/*`, `${narrow.url}#open`] },
};
const { wallet, buyer } = await openWallet(fileScope, bench, agents, { bazaar: `${origin}/facilitator` });

const discover = (args, agent = buyer) => agent.call("x402_discover", args);
const urlsOf = ({ resources }) => resources.map(({ url }) => url);

/** A v2 entry for a listing. */
function entry({ url, offer }, more) {
  return {
    resource: url,
    type: "http",
    x402Version: 2,
    accepts: [offer],
    lastUpdated: "2026-01-01T00:00:00Z",
    ...more,
  };
}

function toolEntry({ server, name, terms }) {
  const inputSchema = { type: "object", properties: { port: { type: "string" } } };
  const extensions = declareDiscoveryExtension({ toolName: name, description: "Tides, by port", inputSchema });
  return entry({ url: server, offer: terms.offer }, { type: "mcp", extensions });
}

test("a v2 entry says how to ask and what it costs, and nothing is signed or fetched", async () => {
  const item = seller.sell();
  const extensions = declareDiscoveryExtension({ method: "POST", bodyType: "json", input: { port: "Dover" } });
  stock([entry(item, { description: "Tide tables", extensions })]);
  const result = await discover();

  assertHas(result, { hidden: 0, sellerText: /\w/, isError: false });
  const [found] = result.resources;
  assertHas(found, { url: item.url, type: "http", description: "Tide tables", method: "POST", tool: undefined });
  assert.match(JSON.stringify(found.input), /Dover/);
  assertHas(found.offers[0], {
    amount: "10000",
    asset: USDC,
    display: "0.01 USDC",
    payTo: item.payTo,
    verdict: "allow",
  });
  assert.deepEqual([item.requests, await buyer.payments(), await buyer.spent()], [[], [], 0n]);
});

test("a v1 entry is read from its offer", async () => {
  const item = seller.sell({ version: 1 });
  const outputSchema = { input: { type: "http", method: "GET", queryParams: { port: "string" } } };
  stock([entry(item, { x402Version: 1, accepts: [{ ...item.offer, description: "Old tides", outputSchema }] })]);
  const [found] = (await discover()).resources;
  assertHas(found, { url: item.url, description: "Old tides", method: "GET" });
  assert.match(JSON.stringify(found.input), /port/);
  assertHas(found.offers[0], { amount: "10000", display: "0.01 USDC", verdict: "allow" });
});

test("an MCP tool can be bought from what its entry says", async () => {
  const tool = servers.open().sell();
  stock([toolEntry(tool)]);
  const [found] = (await discover()).resources;
  assertHas(found, { url: tool.server, type: "mcp", tool: tool.name, description: "Tides, by port" });
  assert.match(JSON.stringify(found.input), /port/);
  assertToolBought(await buyer.buy({ server: found.url, name: found.tool }));
});

test("only what the policy would allow or ask about is shown", async () => {
  const [cheap, dear] = [seller.sell(), seller.sell({ price: 6n * PRICE })];
  const spoilt = (changes) => entry(seller.sell(), { accepts: [{ ...cheap.offer, ...changes }] });
  const hidden = [
    entry(seller.sell({ price: 1_000_001n })),
    entry(otherSeller.sell()),
    spoilt({ network: "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1" }),
    spoilt({ network: "eip155:8453" }),
    spoilt({ asset: freshAddress() }),
    spoilt({ scheme: "unheard-of" }),
  ];
  stock([...hidden, entry(cheap, { accepts: [hidden[2].accepts[0], cheap.offer] }), entry(dear)]);
  const result = await discover();

  assert.deepEqual(
    result.resources.map(({ url, offers }) => [url, ...offers.map(({ verdict }) => verdict)]),
    [
      [cheap.url, "allow"],
      [dear.url, "ask"],
    ],
  );
  assertHas(result, { hidden: hidden.length });
  assert.deepEqual(await wallet.cliJson("pending"), []);
});

test("it is the calling agent's policy that counts", async (t) => {
  const [liked, other] = [seller.sell({ payTo: friend }), seller.sell()];
  const tools = ["open", "shut"].map((name) => narrow.sell({ name }));
  for (const { terms } of tools) terms.payTo = friend;
  stock([entry(liked), entry(other), ...tools.map(toolEntry)]);

  const result = await discover({}, await connectBuyer(t, wallet, { agent: "choosy" }));
  assert.deepEqual(
    result.resources.map(({ url, tool }) => tool ?? url),
    [liked.url, "open"],
  );
  assertHas(result, { hidden: 2 });
});

test("a malformed entry spoils nothing", async () => {
  const [item, bad] = [seller.sell(), seller.sell()];
  const broken = [
    null,
    "an entry",
    {},
    entry(bad, { resource: 7 }),
    entry(bad, { resource: "not a URL" }),
    entry(bad, { accepts: "none" }),
    entry(bad, { accepts: [null, { ...bad.offer, amount: "-1" }, { ...bad.offer, payTo: "nobody" }] }),
  ];
  stock([...broken, entry(item, { description: { text: 1 }, extensions: { bazaar: [] } })]);
  assert.deepEqual(urlsOf(await discover()), [item.url]);
});

test("a query goes to the catalogue's search, whose matches are taken as they come", async () => {
  const [item, query] = [seller.sell(), "marées & tides?"];
  stock([entry(seller.sell())], { found: [entry(item, { description: "Sea levels" }), entry(otherSeller.sell())] });
  const result = await discover({ query });
  assert.deepEqual([urlsOf(result), result.hidden], [[item.url], 1]);
  assertHas(catalogue.requests[0], { pathname: "/facilitator/discovery/search", query });
});

test("where search is not served, the list is filtered, beyond its first page", async (t) => {
  const [first, last, filler] = [seller.sell(), seller.sell(), seller.sell()];
  const others = Array.from({ length: 120 }, (_, n) =>
    entry(filler, { resource: `${filler.url}/${n}`, description: "News" }),
  );
  const items = [entry(first, { description: "Tide tables" }), ...others, entry(last, { description: "Spring TIDES" })];
  await eachCase(t, { 404: 404, 405: 405, 501: 501 }, async (unserved) => {
    stock(items, { unserved });
    assert.deepEqual(urlsOf(await discover({ query: "tide" })), [first.url, last.url]);
  });
});

test("the limit counts what is shown", async () => {
  const shown = [seller.sell(), seller.sell(), seller.sell()];
  stock([otherSeller.sell(), otherSeller.sell(), ...shown].map((item) => entry(item)));
  assert.deepEqual(urlsOf(await discover({ limit: 2 })), [shown[0].url, shown[1].url]);
});

test("a catalogue's price never sets what is paid", async () => {
  const item = seller.sell();
  stock([entry(item, { accepts: [{ ...item.offer, amount: "20000", payTo: freshAddress() }] })]);
  assertHas((await discover()).resources[0].offers[0], { display: "0.02 USDC" });
  assertBought(await buyer.fetch(item.url));
  await assertCharged(token, item);
});

test("a catalogue that fails is an error, not an empty list", async (t) => {
  const replies = { "an error": { status: 500 }, "not JSON": { body: "<p>hello</p>" }, "a broken connection": HANG_UP };
  await eachCase(t, replies, async (reply) => {
    stock([], { reply });
    assertRefused(await discover(), /\w/);
  });
});

test("naming the catalogue does not open its address to the other tools", async () => {
  stock([]);
  assertRefused(await buyer.fetch(`${origin}/facilitator/discovery/resources`), "private_address");
  assert.deepEqual(catalogue.requests, []);
});
