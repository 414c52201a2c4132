// The Olas packages, judged by the Olas tools and by the middleware that builds a deployment from them.
import assert from "node:assert/strict";
import { appendFileSync, cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertHas } from "../support/expect.mjs";
import { CHAIN_IDS, installMiddleware, middlewareProgram, PACKAGES, serviceTemplate } from "../support/middleware.mjs";
import { enterPrivateNetwork } from "../support/namespace.mjs";
import { CONFIG, rpcVariable } from "../support/pearl.mjs";
import { Child } from "../support/process.mjs";
import { tempDir } from "../support/scope.mjs";

await enterPrivateNetwork();

const CHAINS = Object.keys(CHAIN_IDS);

function checkHashes(t, packages) {
  const args = ["--registry-path", packages, "packages", "lock", "--check"];
  return new Child(t, middlewareProgram("autonomy"), args, { env: { HOME: tempDir(t) } }).exited();
}

/** Nothing is started, so the package's public RPCs are only ever text. */
async function build(t, variables) {
  const middleware = await installMiddleware(t);
  const release = middleware.outside.release("purser/purser/v1", Buffer.alloc(0));
  return middleware.build(serviceTemplate({ release, rpc: middleware.deadRpc, variables }));
}

test("the packages' fingerprints and hashes are current", async (t) => {
  const { code, stdout, stderr } = await checkHashes(t, PACKAGES);
  const cure = "run `target/venv/middleware/bin/autonomy packages lock`";
  assert.equal(code, 0, `${stdout}${stderr}\nTo refresh them, ${cure}.`);

  const edited = join(tempDir(t), "packages");
  cpSync(PACKAGES, edited, { recursive: true });
  appendFileSync(join(edited, "purser/services/purser/service.yaml"), "  one_more: 1\n");
  assertHas(await checkHashes(t, edited), { code: 1, stdout: /Verification failed/ });
});

test("the middleware turns a service's variables into exactly those that the executable reads", async (t) => {
  const safe = "0x19E7E376E7C213B7E7e7e46cc70A5dD086DAff2A";
  const amounts = { threshold: "1000000000000000001", topup: "5000000000000000001" };
  const settings = {
    STORE_PATH: "/a folder/persistent_data",
    SAFE_CONTRACT_ADDRESSES: JSON.stringify({ gnosis: safe }),
    FUND_REQUIREMENTS: JSON.stringify({ gnosis: { safe: { [safe]: amounts } } }),
    LOG_LEVEL: "debug",
    MINUTES_PER_RUN: "30",
    EXPOSE_MODE_TO_AGENT: "true",
  };
  const rpcOf = (chain) => (chain === "celo" ? "" : `http://127.0.0.1:1/${chain}?key=a,http://127.0.0.1:2`);
  const rpcs = CHAINS.map((chain) => [`${chain.toUpperCase()}_LEDGER_RPC`, rpcOf(chain)]);
  const built = await build(t, { ...settings, ...Object.fromEntries(rpcs) });

  const expected = [
    ...Object.entries(settings).map(([name, value]) => [CONFIG + name, value]),
    ...CHAINS.map((chain) => [rpcVariable(chain), rpcOf(chain)]),
    // The middleware needs a chain id in the package. The executable asks the chain.
    ...CHAINS.map((chain) => [rpcVariable(chain).replace(/ADDRESS$/, "CHAIN_ID"), String(CHAIN_IDS[chain])]),
  ];
  // It gives every service the two ABCI variables, whatever the package says.
  const ours = Object.entries(built).filter(([name]) => /^CONNECTION_(?!ABCI_)/.test(name));
  assert.deepEqual(Object.fromEntries(ours), Object.fromEntries(expected));
});

test("a service that sets nothing gets an RPC for every chain, a lasting store, and no word of modes", async (t) => {
  const built = await build(t, {});
  for (const chain of CHAINS) assert.match(built[rpcVariable(chain)], /^https:\/\//);
  assertHas(built, {
    [`${CONFIG}STORE_PATH`]: "../../persistent_data",
    [`${CONFIG}SAFE_CONTRACT_ADDRESSES`]: "{}",
    [`${CONFIG}FUND_REQUIREMENTS`]: "{}",
    [`${CONFIG}LOG_LEVEL`]: "info",
    [`${CONFIG}MINUTES_PER_RUN`]: "15",
    [`${CONFIG}EXPOSE_MODE_TO_AGENT`]: "false",
  });
});
