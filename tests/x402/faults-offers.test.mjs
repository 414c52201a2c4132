// Faults that other x402 clients have shipped, on reading a 402 and signing for it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { nowSeconds } from "../support/anvil.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { jsonReply } from "../support/http.mjs";
import { encodeHeader, PRICE } from "../support/listing.mjs";
import { BASE, BASE_SEPOLIA } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { GOODS, withHeaders } from "../support/scripted-seller.mjs";

const bench = await startBench(fileScope);
const { token, seller } = bench;
const { agent } = await bench.openWallet(fileScope);

/** A script that advertises the offer with some fields changed. `undefined` drops a field. */
const offering = (changes) => ({ accepts: (offer) => [{ ...offer, ...changes }] });

const inHeader = (header, body = {}) => withHeaders(jsonReply(body, 402), { "payment-required": header });

/** Base64 that is sure to hold `+`, `/` and padding, so that the other spellings differ from it. */
function awkwardBase64(challenge) {
  const encodings = ["", " ", "  "].map((fill) => encodeHeader({ ...challenge, error: `>>>???${fill}` }));
  return encodings.find((encoding) => encoding.endsWith("="));
}

const receiptIn = (header) => async (sale) => withHeaders(GOODS, { [header]: encodeHeader(await sale.settle()) });

/** The scripted seller takes only a payment in its own version and spelling, with `accepted` untouched. */
async function buysFrom(script) {
  const item = seller.sell(script);
  assertBought(await agent.fetch(item.url));
  await assertCharged(token, item);
  return item;
}

test("fault 5: a payment answers in the version and spelling of the challenge", async (t) => {
  const dialects = {
    v1: { version: 1 },
    v2: {},
    "v2 only in the body": { unpaid: (challenge) => jsonReply(challenge, 402) },
    "v2 in the header, v1 in the body": {
      unpaid: (challenge) => inHeader(encodeHeader(challenge), seller.sell({ version: 1 }).challenge()),
    },
    "v2 in the header, a web page in the body": {
      unpaid: (challenge) => ({ ...inHeader(encodeHeader(challenge)), body: "<html>Payment required</html>" }),
    },
    "a broken header and a v2 body": { unpaid: (challenge) => inHeader("not a challenge", challenge) },
    "a broken header and a v1 body": { version: 1, unpaid: (challenge) => inHeader("e30=", challenge) },
    "URL-safe base64": {
      unpaid: (challenge) => inHeader(awkwardBase64(challenge).replaceAll("+", "-").replaceAll("/", "_")),
    },
    "unpadded base64": { unpaid: (challenge) => inHeader(awkwardBase64(challenge).replaceAll("=", "")) },
    "bare JSON in the header": { unpaid: (challenge) => inHeader(JSON.stringify(challenge)) },
    "v1 with a CAIP-2 network": { version: 1, ...offering({ network: "eip155:84532" }) },
    "v1 with `amount`": { version: 1, ...offering({ maxAmountRequired: undefined, amount: String(PRICE) }) },
    "v2 with `maxAmountRequired`": offering({ amount: undefined, maxAmountRequired: String(PRICE) }),
    "v1 with an integer amount": { version: 1, ...offering({ maxAmountRequired: Number(PRICE) }) },
    "v2 with an integer amount": offering({ amount: Number(PRICE) }),
    "a lower-case asset": offering({ asset: BASE_SEPOLIA.token.address.toLowerCase() }),
    "fields that no version defines": offering({ note: "naïve ☕", tiers: [{ from: 1, off: 0.5 }], sku: null }),
    "a v2 seller's receipt under the v1 header": { paid: receiptIn("x-payment-response") },
    "a v1 seller's receipt under the v2 header": { version: 1, paid: receiptIn("payment-response") },
  };
  await eachCase(t, dialects, async (script) => {
    const item = await buysFrom(script);
    const otherHeader = script.version === 1 ? "payment-signature" : "x-payment";
    assert.equal(item.paidRequests[0].headers[otherHeader], undefined);
  });
});

test("fault 6: an entry that cannot be paid does not spoil the offer", async (t) => {
  const spoiled = (changes) => (offer) => ({ ...offer, ...changes });
  const entries = {
    "an unknown chain": spoiled({ network: "eip155:999999999" }),
    "another kind of chain": spoiled({ network: "solana:devnet", asset: "So1Mint", payTo: "So1Payee" }),
    "an unknown scheme": spoiled({ scheme: "stream" }),
    "an unknown transfer method": (offer) => ({ ...offer, extra: { ...offer.extra, assetTransferMethod: "erc7710" } }),
    "an amount in dollars": spoiled({ amount: "$0.01", maxAmountRequired: "$0.01" }),
    "a negative amount": spoiled({ amount: "-1", maxAmountRequired: "-1" }),
    "an amount beyond 256 bits": spoiled({ amount: "9".repeat(90), maxAmountRequired: "9".repeat(90) }),
    "a payee that is no address": spoiled({ payTo: "0x1234" }),
    "a price above the policy's limit": spoiled({ amount: "2000000", maxAmountRequired: "2000000" }),
    "an empty object": () => ({}),
    "a string": () => "exact",
    null: () => null,
  };
  await eachCase(t, entries, async (entry) => {
    for (const version of [1, 2]) await buysFrom({ version, accepts: (offer) => [entry(offer), offer, entry(offer)] });
  });

  await t.test("when none is left, each is named", async () => {
    const changes = [{ scheme: "upto" }, { scheme: "auth-capture" }, { network: "solana:devnet" }];
    const item = seller.sell({ accepts: (offer) => changes.map((change) => ({ ...offer, ...change })) });
    const result = await agent.fetch(item.url);
    for (const detail of [/upto/, /auth-capture/, /solana:devnet/])
      assertRefused(result, "no_payable_offer", { detail });
    assertNothingSigned(item);
  });

  await t.test("an empty list", async () => {
    assertRefused(await agent.fetch(seller.sell({ accepts: () => [] }).url), "no_payable_offer");
  });
});

test("fault 7: a signature is valid on a chain whose clock is behind ours", async (t) => {
  const lagging = await startBench(t, { behindSeconds: 700 });
  const { agent } = await lagging.openWallet(t);
  await eachCase(t, { "by 10 minutes": 600, "by a minute": 60, "by 5 seconds": 5 }, async (lag) => {
    await lagging.chain.warpTo(nowSeconds() - lag);
    for (const item of [lagging.official.sell(), lagging.seller.sell({ version: 1 })]) {
      assertBought(await agent.fetch(item.url));
      assertHas(item.authorization, { validAfter: "0" });
    }
  });
});

test("fault 8: a wrong EIP-712 domain is named before anything is signed", async (t) => {
  const namesBoth = (result) => {
    for (const detail of [/USD Coin/, /USDC/]) assertRefused(result, "token_domain", { detail });
  };

  await eachCase(t, { "Base's name on Base Sepolia, v1": 1, "Base's name on Base Sepolia, v2": 2 }, async (version) => {
    const item = seller.sell({ version, ...offering({ extra: { name: "USD Coin", version: "2" } }) });
    namesBoth(await agent.fetch(item.url));
    assertNothingSigned(item);
  });

  await t.test("a wrong version", async () => {
    const item = seller.sell(offering({ extra: { name: "USDC", version: "1" } }));
    assertRefused(await agent.fetch(item.url), "token_domain");
    assertNothingSigned(item);
  });

  await t.test("a seller that names no domain gets the right one", async () => {
    await buysFrom(offering({ extra: undefined }));
    await buysFrom({ version: 1, ...offering({ extra: null }) });
  });

  await t.test("Base has the other name", async (t) => {
    const base = await startBench(t, { network: BASE });
    const { agent } = await base.openWallet(t);
    namesBoth(await agent.fetch(base.seller.sell(offering({ extra: { name: "USDC", version: "2" } })).url));
    assertBought(await agent.fetch(base.official.sell().url));
  });

  await t.test("the token on chain has another domain than both sides believe", async (t) => {
    const network = { ...BASE_SEPOLIA, token: { ...BASE_SEPOLIA.token, eip712Name: "Renamed Coin" } };
    const renamed = await startBench(t, { network });
    const { agent } = await renamed.openWallet(t);
    const item = renamed.seller.sell(offering({ extra: { name: "USDC", version: "2" } }));
    assertRefused(await agent.fetch(item.url), "token_domain");
    assertNothingSigned(item);
  });
});

test("a signature lives for the seller's timeout, kept within 30 to 600 seconds", async (t) => {
  const timeouts = { "1 second": [1, 30], "2 minutes": [120, 120], "a day": [86_400, 600] };
  await eachCase(t, timeouts, async ([maxTimeoutSeconds, lifetime]) => {
    const earliest = nowSeconds();
    const item = await buysFrom({ maxTimeoutSeconds });
    const signedAt = Number(item.authorization.validBefore) - lifetime;
    assert.ok(earliest <= signedAt && signedAt <= nowSeconds(), `it lives ${signedAt + lifetime - earliest} s`);
  });
});

test("the first offer that the funds allow is paid", async (t) => {
  const { agent } = await bench.openWallet(t, { funds: PRICE });
  const item = seller.sell({ accepts: (offer) => [{ ...offer, amount: "20000" }, offer, { ...offer, amount: "5" }] });
  assertBought(await agent.fetch(item.url));
  await assertCharged(token, item);
});
