// The Safe refills the EOA's gas, which Pearl's current funding amounts count on.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther } from "viem";
import { freshAddress, startAnvil } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { newService, onboard, SAFE_FUNDS, startGnosis } from "../support/pearl-service.mjs";
import { CONFIG, NATIVE, rpcVariable } from "../support/pearl.mjs";
import { defer, fileScope } from "../support/scope.mjs";
import { until } from "../support/wait.mjs";

const [LOW, THRESHOLD, TOPUP] = ["0.05", "0.1", "0.5"].map((amount) => parseEther(amount));
const NEED = TOPUP - LOW;
const AGENT = { [NATIVE]: { threshold: String(THRESHOLD), topup: String(TOPUP) } };
const EVERY_SECOND = { PURSER_TOPUP_SECONDS: "1" };

const gnosis = await startGnosis(fileScope);
const polygon = await startAnvil(fileScope, { chainId: 137 });

const balanceOf = (address, chain = gnosis) => chain.client.getBalance({ address });
const setBalance = (address, value, chain = gnosis) => chain.client.setBalance({ address, value });
const logged = (pearl, kind) => until(`${kind} in the activity log`, () => pearl.activity(kind)[0]);
const fundsOf = async (pearl) => (await pearl.http("GET", "/funds-status")).body.gnosis;

function serviceWith(scope, requirements, env = {}) {
  return newService(scope, gnosis, { env: { [`${CONFIG}FUND_REQUIREMENTS`]: JSON.stringify(requirements), ...env } });
}

async function assertSafePays(safe, amount) {
  await until("the Safe to pay", async () => (await balanceOf(safe)) < SAFE_FUNDS);
  assert.equal(SAFE_FUNDS - (await balanceOf(safe)), amount);
}

/** A service with a second chain, whose top-ups show that whole rounds have passed on the first. */
async function serviceWithClock(scope, agent) {
  const { pearl, safe } = await serviceWith(scope, { gnosis: { agent }, polygon: { agent: AGENT } }, EVERY_SECOND);
  pearl.env[rpcVariable("polygon")] = polygon.url;
  const safes = { gnosis: safe, polygon: await onboard(polygon, pearl.address) };
  pearl.env[`${CONFIG}SAFE_CONTRACT_ADDRESSES`] = JSON.stringify(safes);
  const twoRounds = async () => {
    for (let round = 0; round < 2; round++) {
      await setBalance(pearl.address, LOW, polygon);
      await until("a top-up on the other chain", async () => (await balanceOf(pearl.address, polygon)) > THRESHOLD);
    }
  };
  return { pearl, safe, twoRounds };
}

test("at the start, an EOA below its threshold is filled to the top-up", async (t) => {
  const { pearl, safe } = await serviceWith(t, { gnosis: { agent: AGENT } });
  await setBalance(pearl.address, LOW);
  await pearl.start();
  await assertSafePays(safe, NEED);
  assert.ok((await balanceOf(pearl.address)) > TOPUP - parseEther("0.01"), "all but the fee arrived");
  assertHas(await logged(pearl, "agent_topup"), { chain: "gnosis" });
});

test("later, it is filled again whatever the agent itself may do", async (t) => {
  const tiny = { "xDAI@gnosis": "1" };
  const rules = { perTxMax: tiny, dailyMax: tiny, maxPerHour: 1, allowedPayees: [freshAddress()] };
  const cases = {
    unrestricted: (pearl) => pearl.setMode("unrestricted"),
    restricted: (pearl) => pearl.setMode("restricted"),
    "under tight limits": (pearl) => pearl.applyPolicy({ agents: { default: rules } }),
  };
  await eachCase(t, cases, async (prepare, t) => {
    const { pearl, safe } = await serviceWith(t, { gnosis: { agent: AGENT } }, EVERY_SECOND);
    await prepare(await pearl.start());
    await setBalance(pearl.address, LOW);
    await assertSafePays(safe, NEED);
  });
});

test("a Safe that holds less sends what it has", async (t) => {
  const { pearl, safe } = await serviceWith(t, { gnosis: { agent: AGENT } });
  await setBalance(pearl.address, LOW);
  await setBalance(safe, NEED / 2n);
  await pearl.start();
  await until("the Safe to be empty", async () => (await balanceOf(safe)) === 0n);
  assert.ok((await balanceOf(pearl.address)) > THRESHOLD);
});

test("nothing is sent", async (t) => {
  const cases = { "at the threshold": [AGENT, THRESHOLD], "for a plain amount": [{ [NATIVE]: String(TOPUP) }, LOW] };
  await eachCase(t, cases, async ([agent, balance], t) => {
    const { pearl, safe, twoRounds } = await serviceWithClock(t, agent);
    await setBalance(pearl.address, balance);
    await pearl.start();
    await twoRounds();
    assert.deepEqual([await balanceOf(pearl.address), await balanceOf(safe)], [balance, SAFE_FUNDS]);
  });
});

test("a top-up that is not mined yet is not sent twice, even across a restart", async (t) => {
  const { pearl, safe, twoRounds } = await serviceWithClock(t, AGENT);
  await setBalance(pearl.address, LOW);
  await gnosis.client.setAutomine(false);
  defer(t, () => gnosis.client.setAutomine(true));
  await pearl.start();
  await until("the top-up to be sent", async () => (await gnosis.client.getTxpoolStatus()).pending > 0);
  await pearl.restart();
  await twoRounds();
  await gnosis.client.mine({ blocks: 1 });
  await assertSafePays(safe, NEED);
});

test("an EOA that cannot pay for its own top-up is reported to Pearl", async (t) => {
  const { pearl, safe } = await serviceWith(t, { gnosis: { agent: AGENT } });
  await setBalance(pearl.address, 0n);
  await pearl.start();
  assertHas(await logged(pearl, "agent_topup_failed"), { chain: "gnosis", error: /\w/ });
  assertHas((await fundsOf(pearl))[pearl.address][NATIVE], { balance: "0", deficit: String(TOPUP) });
  assert.equal(await balanceOf(safe), SAFE_FUNDS);
});

test("once top-ups work, Pearl is asked to fund the Safe and not the EOA", async (t) => {
  const held = SAFE_FUNDS - NEED;
  const safeNeeds = { [NATIVE]: { threshold: String(held), topup: String(SAFE_FUNDS) } };
  const { pearl, safe } = await serviceWith(t, { gnosis: { agent: AGENT, safe: safeNeeds } });
  await setBalance(pearl.address, LOW);
  await pearl.start();
  await logged(pearl, "agent_topup");
  await assertSafePays(safe, NEED);

  await setBalance(pearl.address, LOW);
  const funds = await fundsOf(pearl);
  assertHas(funds[pearl.address][NATIVE], { balance: String(LOW), deficit: "0" });
  assertHas(funds[safe][NATIVE], { balance: String(held), deficit: String(SAFE_FUNDS - (held - NEED)) });
});
