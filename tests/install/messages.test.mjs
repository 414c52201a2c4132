// A command that a message prints really runs for this user, whether or not `purser` is on the PATH.
import assert from "node:assert/strict";
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { IMPATIENT } from "../support/agent.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { assertAwaitsApproval, assertHas, assertRefused } from "../support/expect.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { commandIn, DEFAULT_HOME, User, wordsOf } from "../support/user.mjs";
import { PASSWORD, purserBinary } from "../support/wallet.mjs";

const bench = await startBench(fileScope);
const PROGRAM = realpathSync(purserBinary());
const AWKWARD_HOME = `Zoë's "$wallet" home`;

const newUser = (t, { home = AWKWARD_HOME, rules } = {}) =>
  new User(t, bench.config(), { home, policy: bench.policy(rules) });

/** All that a tool's result or a command's exit says. It may hold no command that needs the PATH. */
function said({ detail, next, practice, stdout, stderr }) {
  const text = [detail, next, practice, stdout, stderr].join("\n");
  assert.doesNotMatch(text, /`purser[ `]/);
  return text;
}

const pasteAsOperator = (user, command) => user.paste(`${command} --password-stdin`, `${PASSWORD}\n`);

test("the tools' commands lead from practice to a real wallet, and through its refusals", async (t) => {
  const user = newUser(t, { rules: { approvalAbove: 50_000n } });
  const agent = await user.connect();
  await pasteAsOperator(user, commandIn(said(await agent.call("wallet_status")), "init"));
  await user.cli("lock");
  await pasteAsOperator(user, commandIn(said(await agent.call("wallet_status")), "unlock"));
  const status = await agent.call("wallet_status");
  assertHas(status, { address: /^0x/, practice: undefined });
  await bench.token.mint(status.address, FUNDS);

  const waiting = await (await user.connect(IMPATIENT)).fetch(bench.seller.sell({ price: 60_000n }).url);
  assertAwaitsApproval(waiting);
  await pasteAsOperator(user, commandIn(said(waiting), "approve"));
  assert.deepEqual(await user.cliJson("pending"), []);

  const tooDear = await agent.fetch(bench.seller.sell({ price: 2_000_000n }).url);
  assertRefused(tooDear, "per_tx_max");
  await pasteAsOperator(user, commandIn(said(tooDear), "policy apply"));

  await user.cli("freeze");
  const frozen = await agent.fetch(bench.seller.sell().url);
  assertRefused(frozen, "frozen");
  await pasteAsOperator(user, commandIn(said(frozen), "unfreeze"));

  const stranger = await (await user.connect({ agent: "scout" })).call("wallet_status");
  await pasteAsOperator(user, commandIn(said(stranger), "agent add").replace("NAME", "scout"));
  assert.ok(user.has("agents/scout.token"));
});

test("the command line's errors and reports lead from an empty home to a running wallet", async (t) => {
  const user = newUser(t, { rules: { approvalAbove: 1n } });
  const made = await pasteAsOperator(user, commandIn(said(await user.attempt(["status"])), "init"));
  await pasteAsOperator(user, commandIn(said(made), "key export"));
  await pasteAsOperator(user, commandIn(said(await user.attempt(["status"])), "unlock"));
  await pasteAsOperator(user, commandIn(said(await user.attempt(["freeze"])), "unfreeze"));

  await bench.token.mint((await user.cliJson("status")).address, FUNDS);
  const id = assertAwaitsApproval(await (await user.connect(IMPATIENT)).fetch(bench.seller.sell().url));
  user.write("policy.json", bench.policy());
  const status = said(await user.attempt(["status"]));
  said(await user.paste(commandIn(status, "policy check")));
  const pending = said(await user.paste(commandIn(status, "pending")));
  await pasteAsOperator(user, commandIn(pending, "deny").replace(" ID", ` ${id}`));

  await pasteAsOperator(user, commandIn(said(await user.attempt(["lock"])), "unlock"));
});

test("the practice wallet's commands run too", async (t) => {
  const user = newUser(t);
  const agent = await user.connect();
  await bench.token.mint((await agent.call("wallet_status")).address, FUNDS);
  said(await user.attempt(["status"]));
  await user.cli("freeze");
  const command = commandIn(said(await agent.fetch(bench.seller.sell().url)), "unfreeze");
  await user.paste(command);
  assert.ok(!(await agent.call("wallet_status")).frozen);
});

test("the command line prints the shortest command that works", async (t) => {
  const user = newUser(t, { home: DEFAULT_HOME });
  const advice = async (env, ...args) =>
    wordsOf(t, commandIn((await user.run(["status", ...args], { env })).stderr, "init"));
  const [ours, other] = ["ours", "other"].map((name) => join(tempDir(t), name));
  for (const dir of [ours, other]) mkdirSync(dir);
  symlinkSync(PROGRAM, join(ours, "purser"));
  writeFileSync(join(other, "purser"), "#!/bin/sh\n", { mode: 0o755 });

  assert.deepEqual(await advice({ PATH: ours }), ["purser", "init"]);
  assert.deepEqual(await advice({ PATH: "" }), [PROGRAM, "init"]);
  assert.deepEqual(await advice({ PATH: `${other}:${ours}` }), [PROGRAM, "init"]);

  const { home } = newUser(t);
  const named = await advice({ PATH: ours, PURSER_HOME: home });
  assert.deepEqual([...named].sort(), ["purser", "init", "--home", home].sort());
});

test("PURSER_OPERATOR_COMMAND replaces the prefix", async (t) => {
  const user = newUser(t);
  await user.init();
  const env = { PURSER_OPERATOR_COMMAND: "sudo purserctl" };
  const { stderr } = await user.run(["status", "--home", user.home], { env });
  assert.equal(commandIn(stderr, "unlock"), "sudo purserctl unlock");
  const refusal = await (await user.connect({ env })).call("wallet_status");
  assert.equal(commandIn(said(refusal), "unlock"), "sudo purserctl unlock");
});
