// Our own server, at the sidecar's `/mcp/`, under `@modelcontextprotocol/conformance`. The version
// pinned is the last that runs on Node 20; those up to 0.1.16 add no server scenario.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { startBench } from "../support/bench.mjs";
import { Child } from "../support/process.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { startRelay } from "./support/relay.mjs";
import { openWallet } from "./support/wallets.mjs";

const APPLICABLE = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"];

/** Why each other scenario does not apply. */
const INAPPLICABLE = {
  "it calls or looks for a tool of the suite's own sample server": /^(tools-call-|elicitation-|json-schema-2020-12$)/,
  "it needs a session, and ours is stateless": /^server-sse-/,
  "we declare no such capability": /^(logging|completion|resources|prompts)-/,
};

const PROGRAM = fileURLToPath(new URL("node_modules/@modelcontextprotocol/conformance/dist/index.js", import.meta.url));

const { wallet } = await openWallet(fileScope, await startBench(fileScope), { default: {} });
// The suite cannot send a token.
const relay = await startRelay(fileScope, wallet.url, { authorization: `Bearer ${wallet.token()}` });

const conformance = (scope, ...args) => new Child(scope, process.execPath, [PROGRAM, ...args]).exited();

for (const scenario of APPLICABLE) {
  test(scenario, async (t) => {
    const dir = tempDir(t);
    const args = ["server", "--url", `${relay.origin}/mcp/`, "--scenario", scenario, "--output-dir", dir];
    const { code, stdout, stderr } = await conformance(t, ...args);
    assert.equal(code, 0, stdout + stderr);

    const checks = JSON.parse(readFileSync(join(dir, readdirSync(dir)[0], "checks.json"), "utf8"));
    assert.deepEqual([...new Set(checks.map(({ status }) => status))], ["SUCCESS"], stdout);
  });
}

test("every other scenario has a reason not to apply", async (t) => {
  const { stdout } = await conformance(t, "list", "--server");
  const scenarios = [...stdout.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);
  const unexcused = scenarios.filter((name) => !Object.values(INAPPLICABLE).some((pattern) => pattern.test(name)));
  assert.deepEqual(unexcused, APPLICABLE);
});
