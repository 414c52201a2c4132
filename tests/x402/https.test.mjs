// Real sellers speak TLS.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { assertBought, assertCharged, assertHas, assertRefused } from "../support/expect.mjs";
import { fileScope } from "../support/scope.mjs";
import { redirectReply } from "../support/scripted-seller.mjs";
import { startTlsFront } from "../support/tls.mjs";

const bench = await startBench(fileScope);
const { token, seller } = bench;
const front = await startTlsFront(fileScope, seller.origin);
const allowedResources = [`${front.origin}/*`, `${seller.origin}/*`];
const { wallet, agent: doubter } = await bench.openWallet(fileScope, { rules: { allowedResources } });
const agent = await wallet.connect({ env: { SSL_CERT_FILE: front.authority } });
const secure = (listing) => listing.url.replace(seller.origin, front.origin);

test("a seller is paid over HTTPS and HTTP/2", async () => {
  const item = seller.sell();
  assertBought(await agent.fetch(secure(item)));
  await assertCharged(token, item);
  assert.deepEqual(front.versions, ["2.0", "2.0"]);
});

test("a seller whose certificate is not trusted is sent nothing", async () => {
  const item = seller.sell();
  const refusal = await doubter.fetch(secure(item));
  assertRefused(refusal, "seller_unreachable");
  assert.match(refusal.detail, /certificate/);
  assert.deepEqual(item.requests, []);
});

test("a redirect from https to http is not followed", async () => {
  const item = seller.sell();
  const result = await agent.fetch(secure(seller.give(redirectReply(302, item.url))));
  assertHas(result.redirect, { to: item.url, followed: false });
  assert.deepEqual(item.requests, []);
});
