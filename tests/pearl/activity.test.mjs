// The two files in the store from which Pearl and the operator see what the agent has been doing.
import assert from "node:assert/strict";
import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { size } from "viem";
import { freshAddress, nowSeconds } from "../support/anvil.mjs";
import { assertHas } from "../support/expect.mjs";
import { SAFE_FUNDS, startGnosis, startService } from "../support/pearl-service.mjs";
import { CONFIG, Pearl } from "../support/pearl.mjs";
import { fileScope } from "../support/scope.mjs";
import { until } from "../support/wait.mjs";

const LOG = "activity_log.jsonl";
const DIGEST = `0x${"33".repeat(32)}`;
const began = nowSeconds();

const gnosis = await startGnosis(fileScope);

const performanceOf = (pearl) => JSON.parse(pearl.read("agent_performance.json"));
const sign = (pearl) => pearl.http("POST", "/sign-message", { digest: DIGEST });
const send = (pearl, path, fields) => pearl.http("POST", path, { chain: "gnosis", to: freshAddress(), ...fields });

/** The log holds exactly these entries of `kind`, each with at least these fields. */
async function assertLogged(pearl, kind, ...expected) {
  await until(`${expected.length} of ${kind} in the log`, () => pearl.activity(kind).length >= expected.length);
  const entries = pearl.activity(kind);
  assert.equal(entries.length, expected.length, JSON.stringify(entries));
  entries.forEach((entry, at) => {
    assertHas(entry, expected[at]);
    assert.ok(Number.isInteger(entry.timestamp) && entry.timestamp >= began && entry.timestamp <= nowSeconds());
  });
}

test("a send is logged as the outer transaction, and a replay is not", async (t) => {
  const { pearl, safe } = await startService(t, gnosis);
  const call = { to: freshAddress(), value: "1000000000000000001", request_id: "first" };
  const { body: viaSafe } = await send(pearl, "/safe-transaction", call);
  await send(pearl, "/safe-transaction", call);
  const { body: direct } = await send(pearl, "/sign-and-send", call);
  const { input } = await gnosis.client.getTransaction({ hash: viaSafe.tx_hash });
  await assertLogged(
    pearl,
    "transaction",
    { chain: "gnosis", to: safe, value: "0", data_size: size(input), ...viaSafe, request_id: "safe:first" },
    { chain: "gnosis", data_size: 0, ...call, ...direct },
  );
});

test("a failure, a refusal and a question are told apart, over HTTP and MCP", async (t) => {
  const { pearl, safe } = await startService(t, gnosis);
  const agent = await pearl.connect();
  const target = freshAddress();
  await send(pearl, "/safe-transaction", { value: String(SAFE_FUNDS + 1n) });
  await sign(pearl);
  await agent.call("preflight_transaction", { chain: "gnosis", target, value: "7" });
  await pearl.setMode("restricted");
  await agent.call("preflight_transaction", { chain: "gnosis", target, value: "8", via_safe: false });
  await agent.call("send_transaction", { chain: "gnosis", to: target, value: "9" });
  await sign(pearl);

  await assertLogged(pearl, "send_failed", { chain: "gnosis", to: safe, value: "0", error: /\w/ });
  await assertLogged(pearl, "sign_message", { digest: DIGEST });
  const probe = { chain: "gnosis", probed_target: target };
  await assertLogged(
    pearl,
    "checked",
    { ...probe, to: safe, value: "0", probed_value: "7", via_safe: true, allowed: true },
    { ...probe, to: target, value: "8", probed_value: "8", via_safe: false, allowed: false, reason: /\w/ },
  );
  await assertLogged(
    pearl,
    "blocked",
    { action: "send", reason: /\w/, chain: "gnosis", to: target, value: "9" },
    { action: "sign_digest", reason: /\w/ },
  );
  assert.deepEqual(pearl.activity("transaction"), []);
});

test("failed logins are logged with their reason", async (t) => {
  const pearl = await new Pearl(t).start();
  const change = { protected: { mode: "restricted" } };
  await pearl.http("GET", "/wallet", undefined, { headers: { origin: "https://wallet.invalid" } });
  await pearl.http("GET", "/wallet", undefined, { token: "old" });
  await pearl.http("PATCH", "/settings", change);
  await pearl.http("PATCH", "/settings", { ...change, password: "a near miss" });
  await assertLogged(
    pearl,
    "auth_failed",
    { path: "/wallet", reason: "cross-origin" },
    { path: "/wallet", reason: "bad token" },
    { path: "/settings", reason: "missing password" },
    { path: "/settings", reason: "bad password" },
  );
  assert.doesNotMatch(pearl.read(LOG), /near miss/);
});

test("only real changes of the settings are logged", async (t) => {
  const pearl = await new Pearl(t).start();
  for (const mode of ["unrestricted", "restricted", "restricted"]) await pearl.setMode(mode);
  for (const harness of ["claude_code_cli", "codex_cli", "codex_cli"])
    await pearl.http("PATCH", "/settings", { harness });
  await assertLogged(pearl, "harness_changed", { harness: "codex_cli" });
  await assertLogged(pearl, "settings_changed", { mode: "restricted" });
});

test("past 5 MiB the log starts afresh, and one older generation is kept", async (t) => {
  const pearl = new Pearl(t);
  const line = `${JSON.stringify({ timestamp: 1, kind: "old", padding: "x".repeat(5 * 2 ** 20) })}\n`;
  writeFileSync(join(pearl.store, LOG), line);
  writeFileSync(join(pearl.store, `${LOG}.1`), "older still\n");
  await sign(await pearl.start());
  await assertLogged(pearl, "sign_message", { digest: DIGEST });
  assert.deepEqual(pearl.activity("old").length, 0);
  assert.equal(statSync(join(pearl.store, `${LOG}.1`)).size, line.length);
});

test("files that cannot be written do not fail the action", async (t) => {
  const pearl = await new Pearl(t).start();
  for (const name of [LOG, "agent_performance.json"]) {
    rmSync(join(pearl.store, name), { force: true });
    mkdirSync(join(pearl.store, name));
  }
  assertHas(await sign(pearl), { status: 200 });
});

test("the performance file counts this run's transactions, and names the last activity", async (t) => {
  const { pearl } = await startService(t, gnosis);
  const assertShows = async (value, last_activity) => {
    await until(`the file to show ${last_activity}`, () => performanceOf(pearl).last_activity === last_activity);
    const { metrics, timestamp, ...rest } = performanceOf(pearl);
    assertHas(rest, { agent_behavior: null, last_chat_message: null });
    assertHas(metrics[0], { name: "transactions", value, is_primary: true, description: /\w/ });
    assert.ok(Number.isInteger(timestamp) && timestamp >= began);
  };
  await assertShows(0, null);
  await send(pearl, "/safe-transaction");
  await send(pearl, "/sign-and-send");
  await sign(pearl);
  await assertShows(2, "sign_message");

  await pearl.restart();
  await assertShows(0, null);
  assert.equal(pearl.activity("transaction").length, 2, "the log goes on across runs");
});

test("the run's goal is Pearl's number of minutes, unless the file has another", async (t) => {
  const pearl = await new Pearl(t, { env: { [`${CONFIG}MINUTES_PER_RUN`]: "30" } }).start();
  const goal = performanceOf(pearl).activity_goal;
  assertHas(goal, { unit: "minutes", target: 30, progress: 0, is_met: false, last_met_at: null });
  writeFileSync(join(pearl.store, "agent_performance.json"), JSON.stringify({ activity_goal: { target: 0 } }));
  await sign(pearl);
  assertHas(performanceOf(pearl).activity_goal, { target: 0, is_met: true, last_met_at: goal.period_start });
});
