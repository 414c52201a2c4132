// `payment-identifier` and `sign-in-with-x`, against `@x402/extensions`.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  declarePaymentIdentifierExtension,
  extractAndValidatePaymentIdentifier,
  PAYMENT_IDENTIFIER,
} from "@x402/extensions/payment-identifier";
import { declareSIWxExtension, SIGN_IN_WITH_X } from "@x402/extensions/sign-in-with-x";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { HANG_UP } from "../support/http.mjs";
import { fileScope } from "../support/scope.mjs";
import { challengeReply, GOODS, redirectReply } from "../support/scripted-seller.mjs";
import { assertToolBought, connectBuyer } from "./support/buyer.mjs";
import { signInsOf, startExtensionSeller } from "./support/extension-seller.mjs";
import { startScriptedServers } from "./support/scripted-server.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const bench = await startBench(fileScope);
const { token, seller, otherSeller } = bench;
const official = await startExtensionSeller(fileScope, bench);
const servers = await startScriptedServers(fileScope, seller);
const rules = reaching(official, servers, seller, otherSeller);
const agents = { default: rules, sparing: { ...rules, maxPerHour: 1 } };
const { wallet, buyer, payer } = await openWallet(fileScope, bench, agents);

const identified = (required = true) => ({ [PAYMENT_IDENTIFIER]: declarePaymentIdentifierExtension(required) });

/** The identifier in a payment, which the official validator must accept. */
function identifierOf(payment) {
  const found = extractAndValidatePaymentIdentifier(payment);
  assertHas(found, { id: /\w/, validation: { valid: true } });
  return found.id;
}

test("payment-identifier: each purchase has one of its own", async (t) => {
  await eachCase(t, { required: true, optional: false }, async (required) => {
    const item = official.sell(identified(required));
    const tool = servers.open().sell({ extensions: identified(required) });
    for (const _ of [1, 2]) {
      assertBought(await buyer.fetch(item.url));
      assertToolBought(await buyer.buy(tool));
    }
    const payments = [...item.payments, ...tool.payments];
    assert.equal(new Set(payments.map(identifierOf)).size, 4);
    for (const { extensions } of payments) assertHas(extensions[PAYMENT_IDENTIFIER].info, { required });
  });
});

test("payment-identifier: none is sent unless it is offered", async () => {
  const [item, tool] = [official.sell(), servers.open().sell()];
  assertBought(await buyer.fetch(item.url));
  assertToolBought(await buyer.buy(tool));
  for (const { extensions } of [...item.payments, ...tool.payments]) assert.ok(!extensions?.[PAYMENT_IDENTIFIER]);
});

test("payment-identifier: a seller can replay a lost answer, even after SIGKILL of both processes", async (t) => {
  const offering = (challenge) => challengeReply({ ...challenge, extensions: identified() });
  const ways = {
    HTTP: [(paid) => seller.sell({ paid, unpaid: offering }), (agent, item) => agent.fetch(item.url), assertBought],
    MCP: [
      (paid) => servers.open().sell({ paid, extensions: identified() }),
      (agent, tool) => agent.buy(tool),
      assertToolBought,
    ],
  };
  await eachCase(t, ways, async ([sell, buy, assertDelivered], t) => {
    const [answers, seen] = [new Map(), []];
    const item = sell(async (sale) => {
      const id = identifierOf(sale.payment);
      if (!answers.has(id)) answers.set(id, await sale.deliver());
      return seen.push(id) < 3 ? HANG_UP : answers.get(id);
    });
    const doomed = await connectBuyer(t, wallet);
    for (const _ of [1, 2]) assertHas(await buy(doomed, item), { rule: "no_answer" });
    await doomed.kill();
    await wallet.kill();
    await wallet.start();

    assertDelivered(await buy(buyer, item));
    assert.equal(answers.size, 1);
    await assertCharged(token, item);
  });
});

const SIGNED_IN = { status: 200, body: "the goods", paid: false, signedIn: true, unsettled: undefined };

const signInRecords = async (wallet) => (await wallet.audit()).filter(({ via }) => via?.kind === "sign_in");

test("sign-in-with-x: what was bought is not bought again", async (t) => {
  const wallets = {
    "the key's own account": { buyer, payer },
    "a Safe": await openWallet(t, bench, agents, { withSafe: true }),
  };
  await eachCase(t, wallets, async ({ buyer, payer }) => {
    const item = official.sell(declareSIWxExtension({ expirationSeconds: 300 }));
    const first = await buyer.fetch(item.url);
    assertBought(first);
    assert.ok(!first.signedIn);
    const spent = await buyer.spent();

    assertHas(await buyer.fetch(item.url), SIGNED_IN);
    assertHas(await buyer.fetch(item.url, { method: "POST", body: "the question", max_price: "0" }), SIGNED_IN);
    assert.equal(String(item.requests.at(-1).body), "the question");
    assert.deepEqual(
      item.events().map(({ type, address }) => [type, address]),
      ["payment_recorded", "access_granted", "access_granted"].map((type) => [type, payer]),
    );
    await assertCharged(token, item);
    assert.equal(await buyer.spent(), spent);
  });
});

test("sign-in-with-x: a page that asks for a sign-in and no payment is opened", async () => {
  const item = official.sell(declareSIWxExtension({ network: "eip155:84532" }), { accepts: [] });
  assertHas(await buyer.fetch(item.url), SIGNED_IN);
});

test("sign-in-with-x: it works beside payment-identifier", async () => {
  const item = official.sell({ ...declareSIWxExtension(), ...identified() });
  assertBought(await buyer.fetch(item.url));
  identifierOf(item.payments[0]);
  assertHas(await buyer.fetch(item.url), SIGNED_IN);
});

test("sign-in-with-x: the seller's statement and resources are never signed", async () => {
  const item = official.sell(declareSIWxExtension({ statement: "I hand over all that I own" }));
  assertBought(await buyer.fetch(item.url));
  assertHas(await buyer.fetch(item.url), SIGNED_IN);
  // The official verifier rebuilt the signed text from these fields.
  for (const proof of signInsOf(item)) {
    assertHas(proof, { address: payer, domain: new URL(item.url).host, chainId: "eip155:84532", resources: undefined });
    assert.doesNotMatch(proof.statement ?? "", /hand over/);
  }
});

/** A seller that lets in anyone who signs in. `changes` spoil its offer to do so. */
function welcoming({ chainId = "eip155:84532", ...changes } = {}, from = seller) {
  const item = from.sell({
    unpaid: (challenge, { headers }) => {
      if (headers[SIGN_IN_WITH_X]) return GOODS;
      const [domain, issuedAt] = [new URL(item.url).host, new Date().toISOString()];
      const info = {
        domain,
        uri: item.url,
        version: "1",
        nonce: `nonce000${item.requests.length}`,
        issuedAt,
        ...changes,
      };
      const extensions = { [SIGN_IN_WITH_X]: { info, supportedChains: [{ chainId, type: "eip191" }] } };
      return challengeReply({ ...challenge, extensions });
    },
  });
  return item;
}

test("sign-in-with-x: a sign-in is on the record, and uses no budget", async () => {
  const [item, spent, before] = [welcoming(), await buyer.spent(), await signInRecords(wallet)];
  assertHas(await buyer.fetch(item.url), SIGNED_IN);
  assertNothingSigned(item);
  assert.equal(await buyer.spent(), spent);
  const records = (await signInRecords(wallet)).slice(before.length);
  assert.ok(JSON.stringify(records).includes(new URL(item.url).host), JSON.stringify(records));
});

test("sign-in-with-x: a sign-in does not use up the payments allowed in an hour", async (t) => {
  const sparing = await connectBuyer(t, wallet, { agent: "sparing" });
  assertBought(await sparing.fetch(official.sell(declareSIWxExtension()).url));
});

test("sign-in-with-x: an offer that is not for this origin and chain is passed over, and the price paid", async (t) => {
  const other = new URL(otherSeller.origin);
  const offers = {
    "another domain": { domain: other.host },
    "the domain without its port": { domain: other.hostname },
    "another uri": { uri: `${other.origin}/item` },
    "another domain and uri": { domain: other.host, uri: other.origin },
    "another scheme": { uri: seller.origin.replace("http", "https") },
    "a chain that the wallet does not have": { chainId: "eip155:999999" },
  };
  await eachCase(t, offers, async (changes) => {
    const item = welcoming(changes);
    assertBought(await buyer.fetch(item.url));
    assert.deepEqual(signInsOf(item), []);
  });
});

test("sign-in-with-x: no field can add a line to the text", async (t) => {
  const now = new Date().toISOString();
  const fields = { uri: `${seller.origin}/`, nonce: "12345678", issuedAt: now, expirationTime: now, requestId: "1" };
  await eachCase(t, Object.fromEntries(Object.keys(fields).map((name) => [name, name])), async (name) => {
    const item = welcoming({ [name]: `${fields[name]}\nResources:\n- urn:all` });
    assertHas(await buyer.fetch(item.url), { status: 200 });
    assert.doesNotMatch(JSON.stringify(signInsOf(item)), /\\n/);
  });
});

test("sign-in-with-x: after a redirect, it is for the origin that answered", async () => {
  const honest = welcoming({}, otherSeller);
  const signpost = seller.give(redirectReply(302, honest.url));
  assertHas(await buyer.fetch(signpost.url), SIGNED_IN);
  assert.deepEqual(signInsOf(signpost), []);

  const posing = welcoming({ domain: new URL(seller.origin).host, uri: seller.origin }, otherSeller);
  assertBought(await buyer.fetch(seller.give(redirectReply(302, posing.url)).url));
  assert.deepEqual(signInsOf(posing), []);
});

test("sign-in-with-x: a proof does not follow a redirect to another origin", async () => {
  const [item, elsewhere] = [welcoming(), otherSeller.give()];
  const { unpaid } = item.script;
  item.script.unpaid = (challenge, request) =>
    request.headers[SIGN_IN_WITH_X] ? redirectReply(302, elsewhere.url) : unpaid(challenge, request);
  await buyer.fetch(item.url);
  assert.equal(signInsOf(item).length, 1);
  assert.deepEqual(signInsOf(elsewhere), []);
});

test("sign-in-with-x: a quote does not sign in", async () => {
  const item = welcoming();
  assertHas(await buyer.fetch(item.url, { quote_only: true }), { status: 402 });
  assert.deepEqual(signInsOf(item), []);
});

test("sign-in-with-x: a frozen wallet does not sign in", async (t) => {
  const item = welcoming();
  await wallet.cli("freeze");
  t.after(() => wallet.operator("unfreeze"));
  assertRefused(await buyer.fetch(item.url), "frozen");
  assert.deepEqual(signInsOf(item), []);
});
