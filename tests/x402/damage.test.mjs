// Missing, edited or rolled-back state never widens anything. Each case starts from a copy of one
// home whose budget is spent, spoils one file, and tries to buy.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { request } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { fileScope } from "../support/scope.mjs";
import { PASSWORD } from "../support/wallet.mjs";

const bench = await startBench(fileScope);
const { wallet, agent } = await bench.openWallet(fileScope, { rules: { dailyMax: 2n * PRICE } });

function snapshot(name) {
  const copy = join(wallet.dir, name);
  cpSync(wallet.home, copy, { recursive: true });
  return copy;
}

async function restore(copy) {
  await wallet.kill();
  for (const name of readdirSync(wallet.home)) rmSync(wallet.path(name), { recursive: true });
  cpSync(copy, wallet.home, { recursive: true });
}

await wallet.stop();
const unspent = snapshot("unspent");
await wallet.start();
assertBought(await agent.fetch(bench.official.sell().url));
assertBought(await agent.fetch(bench.official.sell().url));
// After a crash the purchases are in the WAL. After a clean stop they are in the database file.
await wallet.kill();
const crashed = snapshot("crashed");
await wallet.start();
await wallet.stop();
const stopped = snapshot("stopped");

const remove = (name) => rmSync(wallet.path(name), { recursive: true });
const rollBack = (name) => cpSync(join(unspent, name), wallet.path(name));
const edit = (change) => (name) => writeFileSync(wallet.path(name), change(readFileSync(wallet.path(name))));
const empty = edit(() => "");
const cutInHalf = edit((bytes) => bytes.subarray(0, bytes.length / 2));
const garble = edit((bytes) => bytes.fill("#", Math.floor(bytes.length / 3), Math.ceil((2 * bytes.length) / 3)));
const replaceText = (from, to) =>
  edit((bytes) => {
    assert.ok(bytes.includes(from), `there is no "${from}" to replace`);
    return Buffer.from(bytes.toString("latin1").replaceAll(from, to), "latin1");
  });

/** Tries to buy, from a new MCP server, and gives the refusal. */
async function refusal(t) {
  const item = bench.seller.sell();
  const result = await (await wallet.connect({ scope: t })).fetch(item.url);
  assertNothingSigned(item);
  return result;
}

async function assertFrozen(t) {
  const result = await refusal(t);
  assertRefused(result, "frozen");
  assert.match(`${result.detail} ${result.next}`, /purser repair/);
  assertHas(JSON.parse((await request(`${wallet.url}/healthcheck`)).body), { is_healthy: false });
}

test("promise 6: deleting or editing any one state file resets no budget", async (t) => {
  await t.test("with nothing spoiled, the budget is spent", async (t) => {
    await restore(crashed);
    await wallet.start();
    assertRefused(await refusal(t), "daily_max");
  });

  // Read from the home, so that a new state file is covered from the day it appears.
  const files = readdirSync(crashed, { recursive: true }).filter((name) => statSync(join(crashed, name)).isFile());
  for (const name of ["keystore.json", "ledger.db", "ledger.db-wal", "ledger.head", "settings.sealed"]) {
    assert.ok(files.includes(name), `${name} is not in ${files}`);
  }
  for (const name of files) {
    await eachCase(t, { [`${name} deleted`]: remove, [`${name} edited`]: garble }, async (spoil, t) => {
      await restore(crashed);
      spoil(name);
      if (name === "keystore.json") {
        return assertHas(await wallet.attempt(["sidecar"], { password: PASSWORD }), { code: 1, stderr: /\w/ });
      }
      await wallet.start();
      const stopsTheAgent = name.startsWith("agents") ? "|unauthorized|wallet_unavailable" : "";
      assertRefused(await refusal(t), new RegExp(`^(daily_max|frozen${stopsTheAgent})$`));
    });
  }
});

test("promise 6: a ledger that was tampered with freezes the wallet, and says why", async (t) => {
  const tamperings = {
    "the WAL deleted, which leaves a valid, shorter ledger": [crashed, remove, "ledger.db-wal"],
    "the database deleted": [stopped, remove, "ledger.db"],
    "the database emptied": [stopped, empty, "ledger.db"],
    "the database cut in half": [stopped, cutInHalf, "ledger.db"],
    "the database rolled back": [stopped, rollBack, "ledger.db"],
    "the amounts made smaller": [stopped, replaceText('"10000"', '"00001"'), "ledger.db"],
    "the spending moved to another agent": [stopped, replaceText("default", "someone"), "ledger.db"],
    "the head deleted": [stopped, remove, "ledger.head"],
    "the head edited": [stopped, garble, "ledger.head"],
  };
  await eachCase(t, tamperings, async ([copy, spoil, name], t) => {
    await restore(copy);
    spoil(name);
    await wallet.start();
    await assertFrozen(t);
  });
});

test("promise 6: rolling the head back forgets nothing", async (t) => {
  await restore(stopped);
  rollBack("ledger.head");
  await wallet.start();
  assertRefused(await refusal(t), /^(daily_max|frozen)$/);
});

test("promise 6: deleting the ledger and its head under a running sidecar resets no budget", async (t) => {
  await restore(stopped);
  await wallet.start();
  for (const name of readdirSync(wallet.home).filter((name) => name.startsWith("ledger."))) remove(name);
  assertHas(await refusal(t), { denied: true });

  await wallet.kill();
  await wallet.start();
  await assertFrozen(t);
});

test("promise 6: repair is the way out, and starts with today's budget spent", async (t) => {
  await eachCase(t, { "with the sidecar up": true, "with the sidecar down": false }, async (up, t) => {
    // Nothing was spent in this copy, but a repair cannot know that.
    await restore(unspent);
    remove("ledger.head");
    wallet.write("policy.json", bench.policy({ dailyMax: 1000n * PRICE }));
    if (up) await wallet.start();
    await wallet.operator("repair");
    if (!up) await wallet.start();

    assertRefused(await refusal(t), "daily_max");
    assertHas(JSON.parse((await request(`${wallet.url}/healthcheck`)).body), { is_healthy: true });
    assertHas(await wallet.operatorJson("audit", "verify"), { ok: true });
    const { frozen, agents } = await wallet.cliJson("status");
    assert.equal(frozen, null);
    assertHas(Object.values(agents.default.assets)[0], { dailyMax: "20000" });
  });
});

test("promise 6: neither unfreeze nor init clears damage", async (t) => {
  await restore(stopped);
  remove("ledger.db");
  assertHas(await wallet.attempt(["init"], { password: PASSWORD }), { code: 1 });
  await wallet.start();
  await wallet.attempt(["unfreeze"], { password: PASSWORD });
  await assertFrozen(t);
});

test("audit verify fails on an edited record", async () => {
  await restore(stopped);
  replaceText("needed for a test", "needed for a jest")("ledger.db");
  assertHas(await wallet.attempt(["audit", "verify"], { password: PASSWORD }), { code: 1 });
});
