// `purser init`: its questions on a terminal, and the flags that answer them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mnemonicToAccount } from "viem/accounts";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { fileScope } from "../support/scope.mjs";
import { Terminal } from "../support/terminal.mjs";
import { offlineConfig, User } from "../support/user.mjs";
import { PASSWORD, purserBinary } from "../support/wallet.mjs";

const CONFIG = await offlineConfig(fileScope);
const [NETWORK, CAP] = ["Network [base]: ", "Daily cap in USDC [5]: "];
const [SHOW, WORD, UNLOCK] = ["Show the recovery phrase now? [Y/n] ", /Word (\d+): $/, "Unlock the wallet now? [Y/n] "];

function startInit(t, ...args) {
  const user = new User(t, CONFIG);
  return { user, terminal: new Terminal(t, [purserBinary(), "init", "--home", user.home, ...args], user.env) };
}

async function choosePassword(terminal, again = PASSWORD) {
  await terminal.answer("Choose a password: ", PASSWORD);
  await terminal.answer("Repeat it: ", again);
}

function phraseOn(screen) {
  const words = [];
  for (const [, number, word] of screen.matchAll(/\b(\d{1,2})[.:)]? +([a-z]+)\b/g)) words[number - 1] = word;
  assert.equal(words.filter(Boolean).length, 24, screen);
  return words;
}

/** The policy is for `asset` alone, with a daily cap of `cap` whole USDC. */
function assertLimits(user, asset, cap) {
  const { wallet, agents } = JSON.parse(user.read("policy.json"));
  assert.deepEqual(wallet.dailyMax, { [asset]: `${cap} USDC` });
  assertHas(agents.default, {
    dailyMax: { [asset]: `${cap} USDC` },
    perTxMax: { [asset]: `${cap / 5} USDC` },
    approvalAbove: { [asset]: `${cap / 20} USDC` },
  });
}

test("init walks through network, cap, password and backup, and asks again after a bad answer", async (t) => {
  const { user, terminal } = startInit(t);
  await terminal.answer(NETWORK, "base-sepolya");
  assert.match(await terminal.answer(NETWORK, "base-sepolia"), /base-sepolia/);
  await terminal.answer(CAP, "plenty");
  assert.match(await terminal.answer(CAP, "$20"), /^plenty\n.*\w.*\n/s);
  await choosePassword(terminal);
  await terminal.answer(SHOW, "");
  const words = phraseOn(await terminal.answer(WORD, "notaword"));

  const either = /(Word (\d+):|Unlock the wallet now\? \[Y\/n\]) $/;
  let [, number] = (await terminal.asked(WORD)).match(WORD);
  while (number) {
    terminal.type(words[number - 1]);
    [, , number] = (await terminal.asked(either)).match(either);
  }
  terminal.type("");
  await terminal.ended();

  assertLimits(user, "USDC@base-sepolia", 20);
  const status = await user.cliJson("status");
  assertHas(status, { address: mnemonicToAccount(words.join(" ")).address });
  assertHas(status.agents.default.assets["USDC@base-sepolia"], { perTxMax: "4000000", dailyMax: "20000000" });
});

test("Enter takes the defaults and skips the check, and the wallet may stay locked", async (t) => {
  const { user, terminal } = startInit(t);
  await terminal.answer(NETWORK, "");
  await terminal.answer(CAP, "");
  await choosePassword(terminal);
  await terminal.answer(SHOW, "y");
  await terminal.answer(WORD, "");
  await terminal.answer(UNLOCK, "n");
  await terminal.ended();
  assertLimits(user, "USDC@base", 5);
  assert.deepEqual(user.sidecars(), []);
});

test("flags answer their questions, and the backup can wait", async (t) => {
  const { terminal } = startInit(t, "--network", "base", "--daily-cap", "10");
  await choosePassword(terminal);
  await terminal.answer(SHOW, "n");
  await terminal.answer(UNLOCK, "n");
  await terminal.ended();
  assert.match(terminal.screen, /key export/);
  assert.doesNotMatch(terminal.screen, /\b24[.:)]? +[a-z]+$/m);
});

test("two passwords that differ make nothing", async (t) => {
  const { user, terminal } = startInit(t, "--network", "base", "--daily-cap", "10");
  await choosePassword(terminal, "something else");
  await terminal.ended(1);
  assert.ok(!user.has("keystore.json"));
  await user.init();
});

test("with a password flag, init asks nothing, shows no phrase and starts nothing", async (t) => {
  const user = new User(t, CONFIG);
  const flags = ["--home", user.home, "--password-file", user.scratchFile("password.txt", PASSWORD)];
  const terminal = new Terminal(t, [purserBinary(), "init", ...flags], user.env);
  await terminal.ended();
  assert.deepEqual(user.sidecars(), []);
  const words = (await user.operatorJson("key", "export")).mnemonic.split(" ");
  assert.doesNotMatch(terminal.screen, RegExp(words.slice(0, 3).join("[^a-z]+")));
});

test("the daily cap is whole USDC, however it is written", async (t) => {
  const cases = {
    "a bare number": [["--daily-cap", "20"], "USDC@base", 20],
    "with its unit": [["--network", "base-sepolia", "--daily-cap", "2.5 USDC"], "USDC@base-sepolia", 2.5],
    "left out": [["--network", "base-sepolia"], "USDC@base-sepolia", 5],
  };
  await eachCase(t, cases, async ([args, asset, cap], t) => {
    const user = new User(t, CONFIG);
    await user.init(undefined, args);
    assertLimits(user, asset, cap);
  });
});

test("a bad flag is explained, and leaves no trace of a wallet", async (t) => {
  const user = new User(t, CONFIG);
  const policy = user.scratchFile("draft.json", { agents: {} });
  const mistakes = {
    "an unknown network": [["--network", "base-sepolya"], /base-sepolia/],
    "a cap that is no amount": [["--daily-cap", "plenty"], /plenty/i],
    "a cap in another coin": [["--daily-cap", "20 ETH"], /20 ETH/],
    "a negative cap": [["--daily-cap=-5"], /-5/],
    "a network and a policy": [["--network", "base", "--policy", policy], /--policy/],
    "a cap and a policy": [["--daily-cap", "5", "--policy", policy], /--policy/],
  };
  await eachCase(t, mistakes, async ([args, stderr]) => {
    const attempt = await user.attempt(["init", ...args], { password: PASSWORD });
    assert.notEqual(attempt.code, 0);
    assertHas(attempt, { stdout: "", stderr });
  });
  await user.init();
});
