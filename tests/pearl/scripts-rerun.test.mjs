// Scripts across a restart of the sidecar, and across a wait for the operator.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { freePort } from "../support/http.mjs";
import { fileScope } from "../support/scope.mjs";
import { LARGE, SMALL, startScriptBench } from "../support/script-bench.mjs";
import { until } from "../support/wait.mjs";

const bench = await startScriptBench(fileScope);
const { wallet, workspace, script } = await bench.native(fileScope);

/** A script that pays each amount in turn, and reports how that ended. */
function paying(payee, amounts, options = "") {
  return script(`
    from signer_client import connect
    w3, signer = connect("base")
    def pay():
        for value in [${amounts}]:
            w3.eth.wait_for_transaction_receipt(signer.send_transaction({"to": "${payee}", "value": value}, ${options}))
    say(failure(pay))
  `);
}

const FINISHED = [{ returned: "None" }];

/** Runs a script that must stop to wait for the operator, and gives the payment's id. */
async function runUntilAsked(job) {
  const [error] = await job.run();
  assertHas(error, { type: "ApprovalPendingError", outcome: "not_signed", text: /run this script again/ });
  assert.ok(error.text.includes(error.payment.id));
  return error.payment.id;
}

async function waitingFor(payee) {
  const pending = await wallet.cliJson("pending");
  const ours = pending.filter((payment) => JSON.stringify(payment).toLowerCase().includes(payee.toLowerCase()));
  return ours.map(({ id }) => id);
}

test("a running script reads and sends after the sidecar restarts", async (t) => {
  const cases = {
    "Pearl kills it, and the token changes": { open: bench.pearl, stop: (w) => w.kill(), start: (w) => w.start() },
    "it is stopped, and comes back on another port": {
      open: bench.native,
      stop: (w) => w.stop(),
      start: async (w) => w.start({ port: await freePort() }),
    },
  };
  await eachCase(t, cases, async ({ open, stop, start }, t) => {
    const { wallet, script } = await open(t);
    const payee = freshAddress();
    const running = script(`
      from signer_client import SignerClient, connect, load_mcp_config
      w3, signer = connect("base")
      found_before = load_mcp_config()
      pause()
      say(w3.eth.get_balance("${payee}"))
      w3.eth.wait_for_transaction_receipt(w3.eth.send_transaction({"to": "${payee}", "value": 1}))
      late = SignerClient(*found_before, "base")
      w3.eth.wait_for_transaction_receipt(late.send_transaction({"to": "${payee}", "value": 2}))
      say(load_mcp_config() != found_before)
    `).start();
    await running.paused();
    await stop(wallet);
    running.resume();
    await until("the script to wait for the wallet", () => running.stderr.includes("waiting up to") || running.hasExited);
    await start(wallet);

    assert.deepEqual(await running.said(), [0, true]);
    assert.equal(await bench.balanceOf(payee), 3n);
  });
});

test("the wait for a sidecar that stays down is bounded", async (t) => {
  const { wallet, script } = await bench.native(t);
  await wallet.stop();
  const [error] = await script(`
    from signer_client import connect
    say(failure(lambda: connect("base")))
  `).run({ env: { PURSER_RESTART_SECONDS: "1" } });
  assertHas(error, { rule: "wallet_unavailable", outcome: "not_signed", retryable: true, text: /not running/ });
});

test("a rerun completes the approved payment, and the run after that asks anew", async () => {
  const payee = freshAddress();
  const job = paying(payee, [LARGE]);
  const id = await runUntilAsked(job);
  assert.equal(await runUntilAsked(job), id);
  assert.deepEqual(await waitingFor(payee), [id]);

  await wallet.operator("approve", id);
  await wallet.kill();
  await wallet.start();
  assert.equal(await bench.balanceOf(payee), 0n);
  assert.deepEqual(await job.run(), FINISHED);
  assert.deepEqual(readdirSync(join(workspace, ".purser")), []);

  assert.notEqual(await runUntilAsked(job), id);
  assert.equal(await bench.balanceOf(payee), LARGE);
});

test("a rerun does not repeat the payments before the one that waited", async () => {
  const payee = freshAddress();
  const job = paying(payee, [SMALL, SMALL, LARGE, SMALL, LARGE]);
  await wallet.operator("approve", await runUntilAsked(job));
  assert.equal(await bench.balanceOf(payee), 2n * SMALL);
  await wallet.operator("approve", await runUntilAsked(job));
  assert.equal(await bench.balanceOf(payee), 3n * SMALL + LARGE);
  assert.deepEqual(await job.run(), FINISHED);
  assert.equal(await bench.balanceOf(payee), 3n * SMALL + 2n * LARGE);
});

test("another script that makes the identical call completes it too", async () => {
  const payee = freshAddress();
  await wallet.operator("approve", await runUntilAsked(paying(payee, [LARGE])));
  assert.deepEqual(await paying(payee.toLowerCase(), [LARGE], 'reason="in other words"').run(), FINISHED);
  assert.equal(await bench.balanceOf(payee), LARGE);
});

test("a payment that the agent finished with payment_status is not sent again by the rerun", async (t) => {
  const payee = freshAddress();
  const job = paying(payee, [LARGE]);
  const id = await runUntilAsked(job);
  await wallet.operator("approve", id);
  const agent = await wallet.connect({ scope: t });
  assertHas(await agent.call("payment_status", { id }), { tx_hash: /^0x/ });

  assert.deepEqual(await job.run(), FINISHED);
  assert.equal(await bench.balanceOf(payee), LARGE);
});

test("a denial reaches the rerun, which pays nothing more", async () => {
  const payee = freshAddress();
  const job = paying(payee, [SMALL, LARGE]);
  const id = await runUntilAsked(job);
  await wallet.operator("deny", id);
  assertHas((await job.run())[0], { type: "SignerRequestError", rule: "approval_denied", outcome: "not_signed" });
  assert.notEqual(await runUntilAsked(job), id);
  assert.equal(await bench.balanceOf(payee), SMALL);
});

test("with wait_seconds, one run waits for the operator", async () => {
  const payee = freshAddress();
  const running = paying(payee, [LARGE], "wait_seconds=300").start();
  const [, id] = await until("the script to wait", () => running.stderr.match(/to approve (\S+)\n/));
  await wallet.operator("approve", id);
  assert.deepEqual(await running.said(), FINISHED);
  assert.equal(await bench.balanceOf(payee), LARGE);
});
