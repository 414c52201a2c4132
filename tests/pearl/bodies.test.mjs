// What Connect's bearer routes accept, and the status and shape of each answer.
import assert from "node:assert/strict";
import { test } from "node:test";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { startGnosis, startService } from "../support/pearl-service.mjs";
import { fileScope } from "../support/scope.mjs";

const SENDS = { "from the Safe": "/safe-transaction", "from the EOA": "/sign-and-send" };

const gnosis = await startGnosis(fileScope);
const { pearl, safe } = await startService(fileScope, gnosis, { privateKey: `0x${"11".repeat(32)}` });
for (const address of [safe, pearl.address]) await gnosis.client.setBalance({ address, value: 2n ** 200n });

const post = (path, body) => pearl.http("POST", path, body);
const sentSoFar = () => gnosis.client.getTransactionCount({ address: pearl.address });

/** Sends, checks that the body is exactly Connect's, and gives the mined transaction. */
async function mined(path, request) {
  const { status, body } = await post(path, request);
  assert.deepEqual([status, Object.keys(body)], [200, ["tx_hash"]], JSON.stringify(body));
  assertHas(await gnosis.receipt(body.tx_hash), { status: "success" });
  return gnosis.client.getTransaction({ hash: body.tx_hash });
}

function assertInvalid({ status, body }, loc) {
  assert.equal(status, 422, JSON.stringify(body));
  for (const entry of body.detail) assert.deepEqual(Object.keys(entry).sort(), ["input", "loc", "msg", "type"]);
  assertHas(body.detail[0], { type: /\w/, msg: /\w/ });
  assert.deepEqual(body.detail[0].loc.slice(0, loc.length), loc);
}

test("a value arrives exactly, however it is spelled", async (t) => {
  // As JSON text: JavaScript's own numbers would round the large ones.
  const spellings = {
    "a bare integer above 2^53": ["1000000000000000001", 10n ** 18n + 1n],
    "a bare integer above 2^64": [String(2n ** 100n + 1n), 2n ** 100n + 1n],
    "a decimal string": ['"1000000000000000001"', 10n ** 18n + 1n],
    "a hex string": ['"0xde0b6b3a7640001"', 10n ** 18n + 1n],
  };
  await eachCase(t, spellings, async ([text, value]) => {
    for (const path of Object.values(SENDS)) {
      const to = freshAddress();
      await mined(path, `{"chain": "gnosis", "to": "${to}", "value": ${text}}`);
      assert.equal(await gnosis.client.getBalance({ address: to }), value);
    }
  });
});

test("the Safe's route takes `to` or `target`", async () => {
  const payee = freshAddress();
  for (const key of ["to", "target"]) await mined("/safe-transaction", { chain: "gnosis", [key]: payee, value: 1 });
  assert.equal(await gnosis.client.getBalance({ address: payee }), 2n);
});

test("value and data have defaults, case and unknown fields are ignored, and null is absent", async () => {
  const to = freshAddress().toLowerCase();
  const request = { chain: "GnoSis", to, gas: null, request_id: null, nonce: 99 };
  const { value, input, to: reached } = await mined("/sign-and-send", request);
  assert.deepEqual([value, input, reached], [0n, "0x", to]);
});

test("the caller's gas is used", async () => {
  const { gas } = await mined("/sign-and-send", { chain: "gnosis", to: freshAddress(), gas: "0xc350" });
  assert.equal(gas, 50_000n);
});

test("a body of the wrong shape is a 422 that names the field", async (t) => {
  const good = { chain: "gnosis", to: freshAddress() };
  const cases = {
    "no chain": [{ to: good.to }, "chain"],
    "a chain that is a number": [{ ...good, chain: 100 }, "chain"],
    "no recipient": [{ chain: "gnosis" }, "to"],
    "a negative value": [{ ...good, value: -1 }, "value"],
    "a fraction": [{ ...good, value: 1.5 }, "value"],
    "a value in words": [{ ...good, value: "one" }, "value"],
    "a value of 2^256": [{ ...good, value: String(2n ** 256n) }, "value"],
    "negative gas": [{ ...good, gas: -1 }, "gas"],
    "data that is a list": [{ ...good, data: [1] }, "data"],
    "a list": ["[]"],
    "not JSON": ["{"],
    nothing: [undefined],
  };
  const before = await sentSoFar();
  await eachCase(t, cases, async ([body, ...field]) => {
    for (const path of Object.values(SENDS)) assertInvalid(await post(path, body), ["body", ...field]);
  });
  assert.equal(await sentSoFar(), before);
});

test("a well-shaped body that cannot be sent is a 400 that says nothing was signed", async (t) => {
  const cases = {
    "an unknown chain": { chain: "atlantis" },
    "a chain that Pearl gave no RPC for": { chain: "celo" },
    "a short address": { to: "0x1234" },
    "data that is not hex": { data: "0xzz" },
    "half a byte of data": { data: "0x123" },
  };
  const before = await sentSoFar();
  await eachCase(t, cases, async (change) => {
    for (const path of Object.values(SENDS)) {
      const answer = await post(path, { chain: "gnosis", to: freshAddress(), ...change });
      assertHas(answer, { status: 400 });
      assertHas(answer.body, { detail: /\w/, rule: /\w/, retryable: false, outcome: "not_signed" });
    }
  });
  assert.equal(await sentSoFar(), before);
});

test("`to` and `target` that disagree are refused", async () => {
  const { status } = await post("/safe-transaction", { chain: "gnosis", to: freshAddress(), target: freshAddress() });
  assert.match(String(status), /^(400|422)$/);
});

test("a digest is signed as it is, with or without 0x", async () => {
  const signature =
    "0xb5bc82eeafec0ffbc81e3547627af192858440e6b05461ff95db01089cd5897f" +
    "0cb07bc040d81a7de80de544194e2e0e91c13c03c55072fa558899d54cc08f331b";
  for (const digest of [`0x${"33".repeat(32)}`, "33".repeat(32)]) {
    assertHas(await post("/sign-message", { digest }), { status: 200, body: { signature } });
  }
});

test("a digest that is missing is a 422, and one that is not 32 bytes a 400", async () => {
  assertInvalid(await post("/sign-message", {}), ["body", "digest"]);
  for (const digest of ["33".repeat(31), "33".repeat(33), "zz".repeat(32)]) {
    assertHas(await post("/sign-message", { digest }), { status: 400 });
  }
});
