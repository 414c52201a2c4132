// The sidecar as a process and as an HTTP server.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { IMPATIENT } from "../support/agent.mjs";
import { startBench } from "../support/bench.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertAwaitsApproval, assertBought, assertHas } from "../support/expect.mjs";
import { request } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { USDC } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { PASSWORD } from "../support/wallet.mjs";

const bench = await startBench(fileScope);
const { wallet, agent } = await bench.openWallet(fileScope, { rules: { approvalAbove: PRICE } });

const viewerToken = (wallet) => wallet.read("viewer.token").trim();
const statusOf = async (path, options) => (await request(wallet.url + path, options)).status;

/** The samples of `/metrics`, by name and labels. */
async function metricsOf(wallet) {
  const { status, body } = await request(`${wallet.url}/metrics`, { token: viewerToken(wallet) });
  assert.equal(status, 200);
  const samples = body.split("\n").filter((line) => line !== "" && !line.startsWith("#"));
  return Object.fromEntries(samples.map((line) => line.match(/^(.+) (\S+)$/).slice(1)));
}

test("when ready it has printed one line, written sidecar.json, and is healthy", async () => {
  assert.equal(wallet.sidecar.stdout.trimEnd().split("\n").length, 1);
  const { url, pid } = JSON.parse(wallet.read("sidecar.json"));
  assert.deepEqual([new URL(url).origin, pid], [wallet.url, wallet.sidecar.pid]);
  assertHas(JSON.parse((await request(`${wallet.url}/healthcheck`)).body), { is_healthy: true });
});

test("a second sidecar on the same home exits, and leaves the first in charge", async () => {
  assertHas(await wallet.attempt(["sidecar"], { password: PASSWORD }), { code: 1, stderr: /\w/ });
  assertHas(JSON.parse(wallet.read("sidecar.json")), { pid: wallet.sidecar.pid });
  assertHas(await agent.call("wallet_status"), { address: wallet.address });
});

test("SIGTERM is a clean stop, even with an agent connected", async () => {
  assertHas(await wallet.sidecar.signal("SIGTERM"), { code: 0 });
  assertHas(await wallet.attempt(["sidecar"], { password: "not the password" }), { code: 1, stderr: /password/i });
  await wallet.start();
  assertHas(await wallet.operatorJson("audit", "verify"), { ok: true });
});

test("status and metrics need a token", async (t) => {
  await eachCase(t, { status: "/v1/status", metrics: "/metrics" }, async (path) => {
    assert.equal(await statusOf(path), 401);
    assert.equal(await statusOf(path, { token: wallet.token().slice(0, -1) }), 401);
    assert.equal(await statusOf(path, { token: wallet.token() }), 200);
    assert.equal(await statusOf(path, { token: viewerToken(wallet) }), 200);
  });
});

test("the viewer's token cannot pay", async () => {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: "{}" };
  assert.match(String(await statusOf("/v1/payments", { ...post, token: viewerToken(wallet) })), /^40[13]$/);
});

test("a request from a web page is refused, whatever token it has", async (t) => {
  const { port } = new URL(wallet.url);
  const foreign = {
    "a foreign Host": { host: `wallet.invalid:${port}` },
    "a Host that only starts like ours": { host: `127.0.0.1.wallet.invalid:${port}` },
    "a foreign Origin": { origin: "https://wallet.invalid" },
    "the Origin of another local port": { origin: bench.seller.origin },
    "the Origin of a sandboxed page": { origin: "null" },
  };
  await eachCase(t, foreign, async (headers) => {
    const status = headers.host ? 400 : 403;
    assert.equal(await statusOf("/v1/status", { token: wallet.token(), headers }), status);
    assert.equal(await statusOf("/healthcheck", { headers }), status);
  });
});

test("a body that is too large, or not JSON, is refused and harms nothing", async () => {
  const post = { method: "POST", token: wallet.token() };
  const headers = { "content-type": "application/json" };
  assert.equal(await statusOf("/v1/payments", { ...post, headers, body: " ".repeat(4 * 1024 * 1024 + 1) }), 413);
  assert.equal(await statusOf("/v1/payments", { ...post, headers, body: "{" }), 400);
  assert.equal(await statusOf("/v1/status", { token: wallet.token() }), 200);
});

test("failed logins are slowed, counted and audited, and lock out no valid token", async (t) => {
  const { wallet, agent } = await bench.openWallet(t);
  const statuses = [];
  for (let attempt = 0; attempt < 12; attempt++) {
    statuses.push((await request(`${wallet.url}/v1/status`, { token: `wrong-guess-${attempt}` })).status);
  }
  assert.deepEqual(statuses, [...Array(10).fill(401), 429, 429]);

  assertBought(await agent.fetch(bench.seller.sell().url));
  assertHas(await metricsOf(wallet), { purser_unauthorized_requests_total: "12" });
  const records = await wallet.audit();
  assert.ok(records.some(({ event }) => event === "auth_failed"));
  assert.doesNotMatch(JSON.stringify(records), /wrong-guess/);
});

test("metrics follow spending, approvals and the freeze", async () => {
  const labels = `{agent="default",asset="${USDC}"}`;
  const [spent, max] = [`purser_daily_spent${labels}`, `purser_daily_max${labels}`];
  const quiet = { purser_up: "1", purser_frozen: "0", purser_pending_approvals: "0" };
  assertHas(await metricsOf(wallet), { ...quiet, [spent]: "0", [max]: "100000000" });

  assertBought(await agent.fetch(bench.seller.sell().url));
  assertHas(await metricsOf(wallet), { ...quiet, [spent]: "10000" });
  assertAwaitsApproval(await (await wallet.connect(IMPATIENT)).fetch(bench.seller.sell({ price: 2n * PRICE }).url));
  await wallet.cli("freeze");
  assertHas(await metricsOf(wallet), { purser_frozen: "1", purser_pending_approvals: "1" });
  assertHas(JSON.parse((await request(`${wallet.url}/healthcheck`)).body), { is_healthy: true });
});

const onlyLinux = process.platform !== "linux" && "SKIPPED: it reads /proc";
test("the sidecar can leave no core dump", { skip: onlyLinux }, () => {
  const { pid } = JSON.parse(wallet.read("sidecar.json"));
  assert.match(readFileSync(`/proc/${pid}/limits`, "utf8"), /^Max core file size +0 +0 /m);
});
