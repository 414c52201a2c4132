// Faults that other x402 clients have shipped, on what is sent and where it goes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { fileScope } from "../support/scope.mjs";
import { challengeReply, redirectReply, SERVER_ERROR } from "../support/scripted-seller.mjs";

const bench = await startBench(fileScope);
const { token, official, seller, otherSeller } = bench;
const { wallet, agent } = await bench.openWallet(fileScope);

const CALLER_HEADERS = { authorization: "Bearer for-this-seller", "x-api-key": "also for this seller" };

/** A request, less the payment. */
function substanceOf({ method, path, headers, body }) {
  const { "payment-signature": _v2, "x-payment": _v1, ...others } = headers;
  return { method, path, headers: others, body: String(body) };
}

test("fault 4: the paid request repeats the method, headers and body of the first", async (t) => {
  const form = { "content-type": "application/x-www-form-urlencoded" };
  const requests = {
    "POST with `json`": [{ method: "POST", json: { q: "naïve ☕" } }, '{"q":"naïve ☕"}', /^application\/json/],
    "POST with JSON text, spaces and all": [{ method: "POST", body: '{ "b": 1.0,\r\n "a": 2 }\n' }],
    "POST with a form": [{ method: "POST", body: "a=1&b=%20", headers: form }, "a=1&b=%20", form["content-type"]],
    "POST with 90 kB": [{ method: "POST", body: "0123456789".repeat(9_000) }],
    "POST with nothing": [{ method: "POST" }, ""],
    PUT: [{ method: "PUT", body: "new" }],
    PATCH: [{ method: "PATCH", body: "changed" }],
    DELETE: [{ method: "DELETE" }, ""],
  };
  await eachCase(t, requests, async ([args, body = args.body, contentType]) => {
    for (const item of [official.sell(), seller.sell({ version: 1 })]) {
      const headers = { ...CALLER_HEADERS, ...args.headers };
      assertBought(await agent.fetch(`${item.url}?page=2&q=a%20b`, { ...args, headers }));

      const [unpaid, paid] = item.requests.map(substanceOf);
      assert.deepEqual(paid, unpaid);
      assertHas(paid, { method: args.method, body, path: /\?page=2&q=a%20b$/ });
      assertHas(paid.headers, { ...CALLER_HEADERS, ...(contentType && { "content-type": contentType }) });
    }
  });

  const post = { method: "POST", body: "the question", headers: CALLER_HEADERS };

  await t.test("and so does a retry", async () => {
    const item = seller.sell({ paid: () => SERVER_ERROR });
    await agent.fetch(item.url, { ...post, request_id: item.url });
    item.script.paid = undefined;
    assertBought(await agent.fetch(item.url, { ...post, request_id: item.url }));
    assert.deepEqual(substanceOf(item.requests.at(-1)), substanceOf(item.requests[0]));
  });

  const redirects = { "after a 307": [307, post], "after a 308": [308, post], "after a 303": [303, { method: "GET" }] };
  await eachCase(t, redirects, async ([status, { method, body = "" }]) => {
    const item = seller.sell();
    assertBought(await agent.fetch(seller.give(redirectReply(status, item.url)).url, post));
    for (const request of item.requests) assertHas(substanceOf(request), { method, body });
  });
});

test("fault 9: a payment goes only to the URL that asked for it", async (t) => {
  const statuses = Object.fromEntries([301, 302, 303, 307, 308].map((status) => [`a paid ${status}`, status]));
  await eachCase(t, statuses, async (status) => {
    for (const target of [seller.give(), otherSeller.give()]) {
      const item = seller.sell({ paid: (sale) => sale.deliver(redirectReply(status, target.url)) });
      const result = await agent.fetch(item.url);

      assertBought(result);
      assertHas(result.redirect, { to: target.url, followed: true });
      assert.deepEqual(target.paidRequests, []);
      await assertCharged(token, item);
    }
  });

  await t.test("the official seller's handler redirects", async () => {
    const target = otherSeller.give();
    const item = official.sell({ handler: (_request, response) => response.redirect(target.url) });
    assertBought(await agent.fetch(item.url));
    assert.deepEqual(target.paidRequests, []);
  });

  await t.test("a paid redirect leads to another 402", async () => {
    const second = otherSeller.sell();
    const item = seller.sell({ paid: (sale) => sale.deliver(redirectReply(302, second.url)) });
    const result = await agent.fetch(item.url);
    assertHas(result, { status: 302, paid: true });
    assertHas(result.redirect, { to: second.url, followed: false });
    assertNothingSigned(second);
  });

  await t.test("a redirect comes before the 402", async () => {
    const item = otherSeller.sell();
    const front = seller.give(redirectReply(302, item.url));
    assertBought(await agent.fetch(front.url));
    assert.deepEqual(front.paidRequests, []);
    await assertCharged(token, item);
  });

  await t.test("the 402 names another URL as its resource", async () => {
    const named = otherSeller.give();
    const item = seller.sell({ unpaid: (challenge) => challengeReply({ ...challenge, resource: { url: named.url } }) });
    assertBought(await agent.fetch(item.url));
    assert.deepEqual(named.requests, []);
  });

  await t.test("the policy judges the URL that asked, not the first one or the seller's claim", async (t) => {
    const allowed = `${otherSeller.origin}/allowed/`;
    const { agent } = await bench.openWallet(t, { rules: { allowedResources: [`${seller.origin}/*`, `${allowed}*`] } });
    const item = otherSeller.sell({
      unpaid: (challenge) => challengeReply({ ...challenge, resource: { url: allowed } }),
    });
    assertRefused(await agent.fetch(item.url), "resource");
    assertRefused(await agent.fetch(seller.give(redirectReply(302, item.url)).url), "resource");
    assertNothingSigned(item);
  });
});

test("the caller's headers follow a redirect within an origin, and never across", async () => {
  const [near, far] = [seller.sell(), otherSeller.sell()];
  for (const location of [new URL(near.url).pathname, far.url]) {
    assertBought(await agent.fetch(seller.give(redirectReply(302, location)).url, { headers: CALLER_HEADERS }));
  }
  for (const { headers } of near.requests) assertHas(headers, CALLER_HEADERS);
  for (const { headers } of far.requests) assertHas(headers, { authorization: undefined, "x-api-key": undefined });
});

test("five redirects are followed, and a sixth is not", async () => {
  const end = seller.give();
  const hops = [end];
  while (hops.length <= 6) hops.push(seller.give(redirectReply(302, hops.at(-1).url)));

  const tooFar = await agent.fetch(hops[6].url);
  assertHas(tooFar, { status: 302 });
  assertHas(tooFar.redirect, { followed: false });
  assert.deepEqual(end.requests, []);
  assertHas(await agent.fetch(hops[5].url), { status: 200, body: "the goods" });
});

test("a redirect to a local file is not followed", async () => {
  const file = pathToFileURL(wallet.scratchFile("private.txt", "for nobody's eyes")).href;
  const result = await agent.fetch(seller.give(redirectReply(302, file)).url);
  assert.ok(result.denied || result.redirect.followed === false, JSON.stringify(result));
  assert.doesNotMatch(JSON.stringify(result), /nobody's eyes/);
});
