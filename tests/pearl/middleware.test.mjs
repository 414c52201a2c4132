// Pearl's real middleware, driven through its own API, runs the executable from our service package.
// The tests are one story about one service, in order.
import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseEther } from "viem";
import { connectAgent } from "../support/agent.mjs";
import { freshAddress, startAnvil } from "../support/anvil.mjs";
import { installFiatToken } from "../support/contracts.mjs";
import { assertHas } from "../support/expect.mjs";
import { request } from "../support/http.mjs";
import {
  ASSET,
  CHAIN_IDS,
  installMiddleware,
  SERVICE_PACKAGE,
  serviceHash,
  serviceTemplate,
} from "../support/middleware.mjs";
import { enterPrivateNetwork } from "../support/namespace.mjs";
import { DEVNET } from "../support/networks.mjs";
import { NATIVE } from "../support/pearl.mjs";
import { installSafe } from "../support/safe.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { until } from "../support/wait.mjs";
import { purserBinary } from "../support/wallet.mjs";

await enterPrivateNetwork();

const AGENT = "http://127.0.0.1:8716";
// Both sides must turn it into the same bytes, and keep its last space.
const PASSWORD = "pässwörd für Pearl ";
const TOKEN = DEVNET.token.address;
const executable = readFileSync(purserBinary());

const chain = await startAnvil(fileScope, { chainId: CHAIN_IDS.gnosis });
const token = await installFiatToken(chain, DEVNET.token);
const middleware = await installMiddleware(fileScope);
const { outside } = middleware;
await middleware.start(PASSWORD);

const release = outside.release("purser/purser/v1", executable);
const service = await createService({ release });
const payment = { chain: "gnosis", target: freshAddress(), value: "1000", request_id: "before-the-kill" };
let session, sent;

async function createService({ hash, release }) {
  const need = (threshold, topup) => ({ threshold: String(threshold), topup: String(topup) });
  const requirements = {
    agent: { [NATIVE]: need(parseEther("0.01"), parseEther("0.05")) },
    safe: { [NATIVE]: need(parseEther("1"), parseEther("5")), [TOKEN]: need(1_000_000n, 5_000_000n) },
  };
  const variables = {
    ...Object.fromEntries(Object.keys(CHAIN_IDS).map((name) => [`${name.toUpperCase()}_LEDGER_RPC`, null])),
    STORE_PATH: null,
    SAFE_CONTRACT_ADDRESSES: null,
    FUND_REQUIREMENTS: JSON.stringify({ gnosis: requirements }),
  };
  const template = serviceTemplate({ hash, release, rpc: chain.url, variables });
  const created = await middleware.createService(template, (owner) => installSafe(chain, owner));
  await chain.client.setBalance({ address: created.address, value: parseEther("1") });
  await chain.client.setBalance({ address: created.safe, value: parseEther("0.25") });
  await token.mint(created.safe, 400_000n);
  return created;
}

/** Starts a service, and waits until the middleware's own health check has passed. */
async function run({ api }) {
  await api("POST");
  await until("the middleware to find the agent healthy", async () => {
    const { agent_liveness: liveness, healthcheck } = await api("GET", "/deployment");
    assert.notEqual(liveness.reason, "agent_process_exited", middleware.log.slice(-4000));
    return liveness.last_healthy_at && healthcheck.is_healthy;
  });
}

function entryOf({ store }) {
  return JSON.parse(readFileSync(join(store, ".mcp.json"), "utf8")).mcpServers["pearl-connect"];
}

async function walletOf(running) {
  return JSON.parse((await request(`${AGENT}/wallet`, { headers: entryOf(running).headers })).body);
}

function agentPid() {
  return readFileSync(join(service.dir, "deployment", "agent.pid"), "utf8").trim();
}

/** The arguments of every live process whose program is `path`. */
function processesOf(path) {
  const argumentsOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(0, -1);
    } catch {
      return []; // It has just ended.
    }
  };
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.map(argumentsOf).filter(([program]) => program === path);
}

test("the middleware downloads, verifies and starts the executable, and finds it healthy", async () => {
  await run(service);

  assert.deepEqual(outside.downloads, ["purser/purser/v1"]);
  assert.match(middleware.log, /Hash verification passed/);
  assert.equal(readFileSync(`/proc/${agentPid()}/cmdline`, "utf8"), `${join(service.dir, ASSET)}\0--password-stdin\0`);
  assert.match(middleware.log, /\[INFO\] \[agent\] .*listening on http:\/\/127\.0\.0\.1:8716/);
  assert.ok(!middleware.log.includes(PASSWORD.trim()));
});

test("the executable has the middleware's key, Safe and chains, eight of which are down", async () => {
  const wallet = await walletOf(service);
  assertHas(wallet, { agent_eoa: service.address, actionable_chains: ["gnosis"], mode: undefined });
  assertHas(wallet.chains.gnosis, { safe: service.safe });
  assert.deepEqual(Object.keys(wallet.chains).sort(), Object.keys(CHAIN_IDS).sort());
});

test("the middleware reads what the agent needs", async () => {
  const { agent_funding_requests: requests } = await service.api("GET", "/funding_requirements");
  assert.deepEqual(requests, {
    gnosis: {
      [service.address]: { [NATIVE]: "0" },
      [service.safe]: { [NATIVE]: String(parseEther("4.75")), [TOKEN]: "4600000" },
    },
  });
});

test("a session in the workspace sends through the Safe, and the middleware reports it", async () => {
  const { command, args, env } = entryOf(service);
  session = await connectAgent(fileScope, { command, args, env: { HOME: middleware.dir, ...env }, cwd: service.store });
  sent = await session.call("safe_transaction", { ...payment, wait_for_receipt: true });

  assertHas(sent, { status: "mined" });
  assert.equal(await chain.client.getBalance({ address: payment.target }), 1000n);
  await until("the middleware to report one transaction", async () => {
    const { metrics } = await service.api("GET", "/agent_performance");
    return metrics.some(({ name, value }) => name === "transactions" && Number(value) === 1);
  });
});

test("the middleware kills the executable and its children", async () => {
  assert.notDeepEqual(processesOf(join(service.dir, ASSET)), []);
  await service.api("POST", "/deployment/stop");

  assert.deepEqual(processesOf(join(service.dir, ASSET)), []);
  await assert.rejects(request(`${AGENT}/healthcheck`), { code: "ECONNREFUSED" });
});

test("after that SIGKILL it starts again, and the open session's request is not paid twice", async () => {
  const { headers } = entryOf(service);
  await run(service);

  assert.deepEqual(outside.downloads, ["purser/purser/v1"]);
  assert.equal((await request(`${AGENT}/wallet`, { headers })).status, 401, "the last run's token");
  assertHas(await session.call("safe_transaction", payment), { tx_hash: sent.tx_hash, replayed: true });
  assert.equal(await chain.client.getBalance({ address: payment.target }), 1000n);
  assert.match(readFileSync(join(service.dir, "prev_log.txt"), "utf8"), /listening on/);
});

test("an update overwrites the executable under the open session, and new variables take effect", async () => {
  const newer = Buffer.concat([executable, Buffer.from("the next release")]);
  await service.api("PATCH", "", {
    agent_release: outside.release("purser/purser/v2", newer),
    env_variables: {
      EXPOSE_MODE_TO_AGENT: { value: "true", provision_type: "user" },
      CELO_LEDGER_RPC: { value: "", provision_type: "fixed" },
      // The package's default, which must name the same folder.
      STORE_PATH: { value: "../../persistent_data", provision_type: "fixed" },
    },
  });
  await run(service);

  assert.ok(readFileSync(join(service.dir, ASSET)).equals(newer));
  assert.ok(readFileSync(entryOf(service).command).equals(newer), "the copy that new sessions run");
  const wallet = await session.call("wallet_info");
  assertHas(wallet, { agent_eoa: service.address, mode: "unrestricted" });
  assert.equal(wallet.chains.celo, undefined);
});

test("another agent's service moves to ours and keeps its key and Safe", async (t) => {
  const theirs = join(tempDir(t), "other");
  cpSync(SERVICE_PACKAGE, theirs, { recursive: true });
  const text = readFileSync(join(theirs, "service.yaml"), "utf8");
  writeFileSync(join(theirs, "service.yaml"), text.replace("name: purser", "name: other"));
  const hash = `bafybei${"a".repeat(52)}`;
  outside.pin(hash, theirs);
  const other = await createService({ hash, release: outside.release("someone/other/v1", Buffer.alloc(0)) });
  const moves = {
    "by its release alone": [{ agent_release: release }, /^purser\/other:/],
    "and then by its package": [{ hash: serviceHash(), allow_different_service_public_id: true }, /^purser\/purser:/],
  };
  for (const [name, [change, publicId]] of Object.entries(moves)) {
    await t.test(name, async () => {
      assertHas(await other.api("PATCH", "", change), { service_public_id: publicId, agent_release: release });
      await run(other);
      const wallet = await walletOf(other);
      assert.deepEqual([wallet.agent_eoa, wallet.chains.gnosis.safe], [other.address, other.safe]);
    });
  }
  await other.api("POST", "/deployment/stop");
});

test("a download that differs from the release's digest is never run", async () => {
  const damaged = outside.release("purser/purser/damaged", executable.subarray(0, 4096), { digestOf: executable });
  const other = await createService({ release: damaged });
  await other.api("POST");

  assert.match(middleware.log, /Hash verification failed/);
  assert.ok(!existsSync(join(other.dir, ASSET)));
  await assert.rejects(request(`${AGENT}/healthcheck`), { code: "ECONNREFUSED" });
});
