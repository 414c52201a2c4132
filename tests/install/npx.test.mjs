// The one-line install: packed, installed outside the checkout with an empty HOME, and started by npx.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connectAgent } from "../support/agent.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { assertBought, assertCharged, assertHas, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { BASE } from "../support/networks.mjs";
import { installFromTarballs } from "../support/npm.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { argumentsOf, assertHealthy, commandIn, DEFAULT_HOME, isRunning, User, wordsOf } from "../support/user.mjs";
import { until } from "../support/wait.mjs";
import { PASSWORD } from "../support/wallet.mjs";

const bench = await startBench(fileScope);
const { dir, env, npx } = await installFromTarballs(fileScope);
const user = new User(fileScope, bench.config(), { env, home: DEFAULT_HOME, policy: bench.policy() });
const KEPT_COPY = user.path("bin/purser");

// npx finds the package only from there.
process.chdir(dir);

const runByNpx = (...args) => user.run([...npx.args, ...args], { program: npx.command });

/** Starts the stdio server by npx, and gives the processes from npx down to the server. */
async function connectByNpx(t) {
  const pidFile = join(tempDir(t), "npx.pid");
  const args = ["-c", 'echo $$ >"$0"; exec "$@"', pidFile, npx.command, ...npx.args];
  const agent = await connectAgent(t, { command: "/bin/sh", args, env });
  const pids = [Number(readFileSync(pidFile, "utf8"))];
  const isServer = (pid) => argumentsOf(pid)[0].endsWith("/purser");
  while (!isServer(pids.at(-1))) {
    const pid = pids.at(-1);
    pids.push(Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")));
  }
  return { agent, pids };
}

test("npx runs the demo", async () => {
  assertHas(await runByNpx("demo"), { code: 0, stdout: /play money/i });
});

test("npx lists the tools and pays from a practice wallet, which refuses a mainnet", async (t) => {
  const { agent } = await connectByNpx(t);
  const names = agent.tools.map(({ name }) => name);
  for (const name of ["wallet_status", "x402_fetch", "payment_status"]) assert.ok(names.includes(name), name);
  const status = await agent.call("wallet_status");
  assertHas(status, { practice: /\w/ });
  await bench.token.mint(status.address, FUNDS);

  const item = bench.official.sell();
  assertBought(await agent.fetch(item.url));
  await assertCharged(bench.token, item);

  const onBase = { network: `eip155:${BASE.chainId}`, asset: BASE.token.address };
  const real = bench.seller.sell({ accepts: (offer) => [{ ...offer, ...onBase }] });
  assertRefused(await agent.fetch(real.url), "no_payable_offer", { detail: /practice/i });
  assertNothingSigned(real);
});

test("the stdio server ends when its launcher is killed, and the sidecar stays", async (t) => {
  const { agent, pids } = await connectByNpx(t);
  await agent.call("wallet_status");
  const [launcher, server] = pids.slice(-2);
  process.kill(launcher, "SIGKILL");
  await until("the server to end", () => !isRunning(server));
  await assertHealthy(user.endpoint("practice").url);
});

// Last, since it removes the install.
test("the sidecar, the printed commands and a workspace all work once npx's files are gone", async (t) => {
  const { agent } = await connectByNpx(t);
  const init = commandIn((await agent.call("wallet_status")).practice, "init");
  assert.equal((await wordsOf(t, init))[0], KEPT_COPY);
  assert.equal(argumentsOf(user.endpoint("practice").pid)[0], KEPT_COPY);
  const workspace = tempDir(t);
  assertHas(await runByNpx("setup", workspace), { code: 0 });
  for (const name of [".mcp.json", ".codex/config.toml", "CLAUDE.md"]) {
    const text = readFileSync(join(workspace, name), "utf8");
    assert.ok(text.includes(KEPT_COPY) && !text.includes("node_modules"), text);
  }

  process.chdir(workspace);
  for (const path of [dir, env.npm_config_cache]) rmSync(path, { recursive: true });
  await user.paste(`${init} --password-stdin`, `${PASSWORD}\n`);
  const [entry] = Object.values(JSON.parse(readFileSync(join(workspace, ".mcp.json"), "utf8")).mcpServers);
  const later = await connectAgent(t, { command: entry.command, args: entry.args, env: { ...env, ...entry.env } });
  const status = await later.call("wallet_status");
  assertHas(status, { address: /^0x/, practice: undefined });
  await bench.token.mint(status.address, FUNDS);
  assertBought(await later.fetch(bench.seller.sell().url));
});
