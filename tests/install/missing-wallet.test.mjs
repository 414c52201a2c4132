// A real wallet whose files went missing never looks like a first run.
import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { test } from "node:test";
import { eachCase } from "../support/cases.mjs";
import { assertHas, assertRefused } from "../support/expect.mjs";
import { fileScope } from "../support/scope.mjs";
import { offlineConfig, User } from "../support/user.mjs";
import { PASSWORD } from "../support/wallet.mjs";

const CONFIG = await offlineConfig(fileScope);

async function realWallet(t) {
  const user = new User(t, CONFIG);
  await user.init();
  return user;
}

/** Whatever starts here afterwards must still find only local providers. */
function emptyTheHome(user) {
  rmSync(user.home, { recursive: true, force: true });
  mkdirSync(user.home, { mode: 0o700 });
  user.write("config.toml", CONFIG);
}

async function assertMissing(user, agent) {
  assertRefused(await agent.call("wallet_status"), "wallet_unavailable", { detail: /missing/ });
  assert.deepEqual(user.sidecars(), []);
}

async function assertInitRefuses(user) {
  assertHas(await user.attempt(["init"], { password: PASSWORD }), { code: 1, stdout: "", stderr: /--import/ });
  assert.ok(!user.has("keystore.json"));
}

test("any one trace in the home rules out a first run", async (t) => {
  const original = await realWallet(t);
  const traces = { "the ledger": /^ledger\./, "an agent's token": /^agents$/, "the viewer's token": /^viewer\.token$/ };
  await eachCase(t, traces, async (pattern, t) => {
    const user = new User(t, CONFIG);
    for (const name of readdirSync(original.home).filter((name) => pattern.test(name))) {
      cpSync(original.path(name), user.path(name), { recursive: true });
    }
    await assertMissing(user, await user.connect());
    assert.ok(!user.has("practice"));
    await assertInitRefuses(user);
  });
});

test("a home that was deleted whole is missing, until its phrase brings it back", async (t) => {
  const user = await realWallet(t);
  const { mnemonic } = await user.operatorJson("key", "export");
  const { address } = user;
  rmSync(user.home, { recursive: true });
  assertHas(await user.attempt(["status"]), { code: 1, stderr: /missing/ });
  await assertInitRefuses(user);
  assert.ok(!existsSync(user.home));

  emptyTheHome(user);
  const agent = await user.connect();
  await assertMissing(user, agent);
  assert.ok(!user.has("practice"));

  await user.init(undefined, ["--mnemonic-file", user.scratchFile("words.txt", mnemonic)]);
  await user.operator("unlock");
  assertHas(await agent.call("wallet_status"), { address });
});

test("init --start-over makes a new key in place of a missing one, but never of one that is there", async (t) => {
  const user = await realWallet(t);
  const [lost, keystore] = [user.address, user.read("keystore.json")];
  assertHas(await user.attempt(["init", "--start-over"], { password: PASSWORD }), { code: 1 });
  assert.equal(user.read("keystore.json"), keystore);

  emptyTheHome(user);
  await user.init(undefined, ["--start-over"]);
  assert.notEqual(user.address, lost);
  await user.operator("unlock");
  assertHas(await user.cliJson("status"), { address: user.address });
});

test("an old practice wallet does not stand in for a missing real one", async (t) => {
  const user = new User(t, CONFIG);
  const agent = await user.connect();
  assertHas(await agent.call("wallet_status"), { practice: /\w/ });
  await user.init();
  await user.cli("lock");
  for (const name of readdirSync(user.home).filter((name) => !["practice", "config.toml"].includes(name))) {
    rmSync(user.path(name), { recursive: true });
  }
  await assertMissing(user, agent);
  await assertMissing(user, await user.connect());
  assertHas(await user.attempt(["key", "export"]), { code: 1, stdout: "", stderr: /missing/ });
  assertHas(await user.cliJson("key", "export", "--practice"), { mnemonic: /\w/ });
});

test("a wallet in one home does not stop a first run in another", async (t) => {
  const { env } = await realWallet(t);
  const second = new User(t, CONFIG, { env, home: "second" });
  assertHas(await (await second.connect()).call("wallet_status"), { practice: /\w/ });
});
