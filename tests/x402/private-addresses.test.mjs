// Tools reach a private address only if the policy names it. Every URL here leads to a loopback
// listener of this file's own; the other ranges are tested as a pure function, in Rust.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertHas, assertRefused } from "../support/expect.mjs";
import { freePort } from "../support/http.mjs";
import { fileScope } from "../support/scope.mjs";
import { redirectReply } from "../support/scripted-seller.mjs";

const bench = await startBench(fileScope);
const { seller: named, otherSeller: unnamed } = bench;
const port = await freePort();
const allowedResources = ["*", `${named.origin}/*`, `http://127.0.0.1:${port}/*`];
const { wallet, agent } = await bench.openWallet(fileScope, { rules: { allowedResources }, port });

test("a private address that the policy names is reached", async () => {
  assertBought(await agent.fetch(named.sell().url));
});

test("`*` does not cover a private address, however it is spelt", async (t) => {
  const hosts = {
    dotted: "127.0.0.1",
    "a name that resolves to it": "localhost",
    shortened: "127.1",
    "one decimal number": "2130706433",
    hexadecimal: "0x7f000001",
    octal: "0177.0.0.1",
    "mapped into IPv6": "[::ffff:127.0.0.1]",
  };
  await eachCase(t, hosts, async (host) => {
    const item = unnamed.give();
    assertRefused(await agent.fetch(item.url.replace("127.0.0.1", host)), "private_address");
    assert.deepEqual(item.requests, []);
  });
});

test("a quote does not reach it either", async () => {
  const item = unnamed.sell();
  assertRefused(await agent.fetch(item.url, { quote_only: true }), "private_address");
  assert.deepEqual(item.requests, []);
});

test("each redirect is judged", async (t) => {
  await t.test("before paying", async () => {
    const item = unnamed.give();
    assertRefused(await agent.fetch(named.give(redirectReply(302, item.url)).url), "private_address");
    assert.deepEqual(item.requests, []);
  });

  await t.test("after paying, which keeps the receipt", async () => {
    const item = unnamed.give();
    const result = await agent.fetch(named.sell({ paid: (sale) => sale.deliver(redirectReply(302, item.url)) }).url);
    assertHas(result, { status: 302, paid: true });
    assertHas(result.redirect, { to: item.url, followed: false, note: /\w/ });
    assert.deepEqual(item.requests, []);
  });
});

test("the sidecar's own port is never reached, even when listed", async () => {
  assert.equal(wallet.url, `http://127.0.0.1:${port}`);
  const healthcheck = `${wallet.url}/healthcheck`;
  assertRefused(await agent.fetch(healthcheck), "private_address");
  assertRefused(await agent.fetch(named.give(redirectReply(302, healthcheck)).url), "private_address");
});

test("a policy with no allowedResources reaches no private address", async () => {
  await wallet.applyPolicy(bench.policy({ allowedResources: undefined }));
  const item = named.give();
  assertRefused(await agent.fetch(item.url), "private_address");
  assert.deepEqual(item.requests, []);
});
