// Making a wallet, keeping its key, and writing its policy.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { test } from "node:test";
import { english, generateMnemonic, mnemonicToAccount } from "viem/accounts";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertBought, assertHas, assertRefused } from "../support/expect.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { PASSWORD, Wallet } from "../support/wallet.mjs";

const bench = await startBench(fileScope);
const emptyHome = (t) => new Wallet(t, bench.config());

test("init makes a key whose backup restores the same address, with no ledger", async (t) => {
  const wallet = emptyHome(t);
  assertHas(await wallet.init(bench.policy()), { home: wallet.home });
  assert.deepEqual(JSON.parse(wallet.read("policy.json")), bench.policy());

  for (const name of readdirSync(wallet.home).filter((name) => name.startsWith("ledger."))) rmSync(wallet.path(name));
  const { mnemonic } = await wallet.operatorJson("key", "export");
  assert.equal(mnemonicToAccount(mnemonic).address, wallet.address);
});

test("init imports a mnemonic, and never replaces a wallet", async (t) => {
  const wallet = emptyHome(t);
  const mnemonic = generateMnemonic(english);
  await wallet.init(bench.policy(), ["--mnemonic-file", wallet.scratchFile("words.txt", `${mnemonic}\r\n`)]);
  assert.equal(wallet.address, mnemonicToAccount(mnemonic).address);

  const keystore = wallet.read("keystore.json");
  assertHas(await wallet.attempt(["init"], { password: PASSWORD }), { code: 1, stderr: /\w/ });
  assert.equal(wallet.read("keystore.json"), keystore);
});

test("an init that is refused leaves no wallet behind", async (t) => {
  const wallet = emptyHome(t);
  const misspelt = generateMnemonic(english).replace(/\w+$/, "notaword");
  const mistakes = {
    "a short password": [[], "1234567"],
    "a misspelt mnemonic": [["--mnemonic-file", wallet.scratchFile("words.txt", misspelt)]],
    "a broken policy": [["--policy", wallet.scratchFile("broken.json", "{")]],
    "a missing policy": [["--policy", wallet.path("nowhere.json")]],
  };
  await eachCase(t, mistakes, async ([args, password = PASSWORD]) => {
    const attempt = await wallet.attempt(["init", ...args], { password });
    assertHas(attempt, { code: 1, stdout: "", stderr: /\w/ });
    assert.ok(!attempt.stderr.includes(misspelt.split(" ").slice(0, 3).join(" ")), "the error quotes the mnemonic");
    assert.ok(!existsSync(wallet.path("keystore.json")));
  });
});

test("the starter policy has small limits and reaches no private address", async (t) => {
  const wallet = emptyHome(t);
  await wallet.init();
  await wallet.start();
  const { assets } = (await wallet.cliJson("status")).agents.default;
  assert.deepEqual(Object.keys(assets).sort(), ["USDC@base", USDC]);
  for (const limits of Object.values(assets)) assertHas(limits, { perTxMax: "1000000", dailyMax: "5000000" });
  assert.match(await wallet.cli("policy", "show"), /0\.25 USDC/);

  const item = bench.seller.sell();
  assertRefused(await (await wallet.connect()).fetch(item.url), "private_address");
  assert.deepEqual(item.requests, []);
});

test("secrets stay out of the home's files and the sidecar's output", async (t) => {
  const { wallet, agent } = await bench.openWallet(t);
  assertBought(await agent.fetch(bench.seller.sell().url));
  const passwordFile = wallet.scratchFile("password.txt", `${PASSWORD}\n`);
  const { mnemonic } = await wallet.cliJson("key", "export", "--password-file", passwordFile);
  await wallet.kill();

  const key = Buffer.from(mnemonicToAccount(mnemonic).getHdKey().privateKey);
  const secrets = { mnemonic, password: PASSWORD, key, "key in hex": key.toString("hex") };
  const files = readdirSync(wallet.home, { recursive: true }).filter((name) => statSync(wallet.path(name)).isFile());
  const places = Object.fromEntries(files.map((name) => [name, readFileSync(wallet.path(name))]));
  places.output = Buffer.from(wallet.sidecar.stdout + wallet.sidecar.stderr);
  for (const [place, bytes] of Object.entries(places)) {
    for (const [name, secret] of Object.entries(secrets)) assert.ok(!bytes.includes(secret), `${name} is in ${place}`);
    if (place !== "agents/default.token") assert.ok(!bytes.includes(wallet.token()), `the token is in ${place}`);
  }
  for (const name of ["keystore.json", "ledger.db", "viewer.token", "agents/default.token"]) {
    assert.equal(statSync(wallet.path(name)).mode & 0o077, 0, `other users can reach ${name}`);
  }
});

test("policy check names a mistake's place and its likely fix", async (t) => {
  const wallet = emptyHome(t);
  await wallet.init(bench.policy());
  assert.match(await wallet.cli("policy", "check"), /\w/);

  const mistakes = {
    "a misspelt key": [bench.policy({ dailyMaxx: {} }), /default\.dailyMaxx/, /dailyMax\b/],
    "a misspelt network": [bench.policy({ perTxMax: { "USDC@base-sepolya": "1" } }), /perTxMax/, /base-sepolia/],
    "a fraction with no unit": [bench.policy({ perTxMax: { [USDC]: "0.25" } }), /perTxMax/, /0\.25 USDC/],
    "a limit on an unlisted asset": [bench.policy({ dailyMax: { "USDC@base": "1 USDC" } }), /dailyMax/, /perTxMax/],
    "broken JSON": ['{\n  "agents": {,\n}', /line 2/],
  };
  await eachCase(t, mistakes, async ([policy, ...hints]) => {
    const attempt = await wallet.attempt(["policy", "check", wallet.scratchFile("draft.json", policy)]);
    for (const stderr of hints) assertHas(attempt, { code: 1, stderr });
  });
});

test("policy apply takes a file from a Windows editor, and keeps the old policy over a broken one", async (t) => {
  const { wallet, agent } = await bench.openWallet(t);
  const limit = async () => (await agent.call("wallet_status")).agents.default.assets[USDC].perTxMax;
  const text = JSON.stringify(bench.policy({ perTxMax: { [USDC]: "0.02 USDC" } }), null, 2);
  await wallet.operator("policy", "apply", wallet.scratchFile("bom.json", `\ufeff${text.replaceAll("\n", "\r\n")}`));
  assert.equal(await limit(), "20000");

  wallet.write("policy.json", bench.policy({ perTxMax: undefined }));
  assertHas(await wallet.attempt(["policy", "apply"], { password: PASSWORD }), { code: 1, stderr: /perTxMax/ });
  assert.equal(await limit(), "20000");
  assert.match(await wallet.cli("policy", "show"), /0\.02 USDC/);
});

test("a usage mistake exits 2, and any other error 1, on stderr alone", async (t) => {
  const wallet = emptyHome(t);
  assertHas(await wallet.attempt(["no-such-command"]), { code: 2, stdout: "", stderr: /\w/ });
  assertHas(await wallet.attempt(["approve"]), { code: 2, stdout: "", stderr: /\w/ });
  assertHas(await wallet.attempt(["sidecar"], { password: PASSWORD }), { code: 1, stdout: "", stderr: /purser init/ });
});
