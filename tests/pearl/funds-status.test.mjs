// `/funds-status`, from which Pearl learns what to ask its user for.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther } from "viem";
import { freshAddress, startAnvil } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { installFiatToken } from "../support/contracts.mjs";
import { listen } from "../support/http.mjs";
import { DEVNET } from "../support/networks.mjs";
import { newService, SAFE_FUNDS, startGnosis } from "../support/pearl-service.mjs";
import { CONFIG, NATIVE, rpcVariable } from "../support/pearl.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { fileScope } from "../support/scope.mjs";

const PEARLS_TIMEOUT_MS = 10_000;
const EOA_FUNDS = parseEther("100");
const TOKEN = freshAddress();

const gnosis = await startGnosis(fileScope);
const token = await installFiatToken(gnosis, { ...DEVNET.token, address: TOKEN });

const entry = (balance, deficit, decimals = 18) => ({ balance: String(balance), deficit: String(deficit), decimals });
const range = (threshold, topup) => ({ threshold: String(threshold), topup: String(topup) });

/** @param {object | string} requirements */
function startWith(pearl, requirements) {
  const text = typeof requirements === "string" ? requirements : JSON.stringify(requirements);
  pearl.env[`${CONFIG}FUND_REQUIREMENTS`] = text;
  return pearl.start();
}

async function fundsOf(pearl) {
  const { status, body } = await pearl.http("GET", "/funds-status", undefined, { token: null });
  assert.equal(status, 200);
  return body;
}

test("with plain amounts, the deficit is what is missing, by checksummed address", async (t) => {
  const { pearl, safe } = await newService(t, gnosis);
  pearl.env[`${CONFIG}SAFE_CONTRACT_ADDRESSES`] = JSON.stringify({ gnosis: safe.toLowerCase() });
  await token.mint(safe, 2_000_000n);
  // As text, because the bare integer is too large for JavaScript's numbers.
  const agent = `{"${NATIVE}": ${EOA_FUNDS + 1n}}`;
  await startWith(pearl, `{"gnosis": {"agent": ${agent}, "safe": {"${NATIVE}": "1", "${TOKEN}": 5000000}}}`);
  assert.deepEqual(await fundsOf(pearl), {
    gnosis: {
      [pearl.address]: { [NATIVE]: entry(EOA_FUNDS, 1n) },
      [safe]: { [NATIVE]: entry(SAFE_FUNDS, 0n), [TOKEN]: entry(2_000_000n, 3_000_000n, 6) },
    },
  });
});

test("with a threshold and a top-up, it asks for the top-up only below the threshold", async (t) => {
  const cases = { below: [SAFE_FUNDS + 1n, 2n * SAFE_FUNDS], at: [SAFE_FUNDS, 0n], above: [SAFE_FUNDS - 1n, 0n] };
  await eachCase(t, cases, async ([threshold, deficit], t) => {
    const { pearl, safe } = await newService(t, gnosis);
    await startWith(pearl, { gnosis: { safe: { [NATIVE]: range(threshold, 3n * SAFE_FUNDS), [TOKEN]: range(5, 9) } } });
    const expected = { [NATIVE]: entry(SAFE_FUNDS, deficit), [TOKEN]: entry(0n, 9n, 6) };
    assert.deepEqual(await fundsOf(pearl), { gnosis: { [safe]: expected } });
  });
});

test("a chain without an RPC, and the Safe of a chain without one, are left out", async (t) => {
  const { pearl } = await newService(t, gnosis);
  pearl.env[`${CONFIG}SAFE_CONTRACT_ADDRESSES`] = "{}";
  const both = { agent: { [NATIVE]: "1" }, safe: { [NATIVE]: "1" } };
  await startWith(pearl, { gnosis: both, celo: both });
  assert.deepEqual(await fundsOf(pearl), { gnosis: { [pearl.address]: { [NATIVE]: entry(EOA_FUNDS, 0n) } } });
});

test("chains that never answer are left out in time, and the others stay", async (t) => {
  const { pearl } = await newService(t, gnosis);
  const silent = await listen(t, () => {});
  for (const name of ["celo", "polygon"]) pearl.env[rpcVariable(name)] = silent;
  const needs = { agent: { [NATIVE]: "1" } };
  await startWith(pearl, { celo: needs, gnosis: needs, polygon: needs });
  const asked = performance.now();
  assert.deepEqual(Object.keys(await fundsOf(pearl)), ["gnosis"]);
  assert.ok(performance.now() - asked < PEARLS_TIMEOUT_MS);
});

test("a success is kept for a while, and a failure is not", async (t) => {
  const polygon = await startRpcProxy(t, (await startAnvil(t, { chainId: 137 })).url);
  polygon.down = true;
  const { pearl } = await newService(t, gnosis);
  pearl.env[rpcVariable("polygon")] = polygon.url;
  const needs = { agent: { [NATIVE]: "7" } };
  await startWith(pearl, { gnosis: needs, polygon: needs });
  assert.deepEqual(Object.keys(await fundsOf(pearl)), ["gnosis"]);

  polygon.down = false;
  const whole = await fundsOf(pearl);
  assert.deepEqual(whole.polygon, { [pearl.address]: { [NATIVE]: entry(0n, 7n) } });
  polygon.down = true;
  assert.deepEqual(await fundsOf(pearl), whole);
});
