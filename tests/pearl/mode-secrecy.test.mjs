// Modes are the operator's business: nothing that an agent is given mentions them, unless that is turned on.
import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { freshAddress } from "../support/anvil.mjs";
import { assertHas } from "../support/expect.mjs";
import { MARKETPLACE, startGnosis, startService } from "../support/pearl-service.mjs";
import { CONFIG } from "../support/pearl.mjs";
import { fileScope } from "../support/scope.mjs";

const OPERATORS_FILES = ["pearl-connect.settings.json", "activity_log.jsonl"];
const DIGEST = `0x${"33".repeat(32)}`;
const TYPED_DATA = {
  domain: { name: "Notes", chainId: 100 },
  types: { Note: [{ name: "text", type: "string" }] },
  primaryType: "Note",
  message: { text: "hello" },
};

const gnosis = await startGnosis(fileScope);
const { pearl, safe } = await startService(fileScope, gnosis);

function assertSilent(what, value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const [said] = text.match(/.{0,60}(restricted|(?<![a-z])modes?(?![a-z])).{0,60}/i) ?? [];
  assert.equal(said, undefined, `${what} says: ${said}`);
}

/** Asks everything that an agent can, over MCP and HTTP, and gives how many of the answers were refusals. */
async function askEverything(scope) {
  const agent = await pearl.connect({ scope, env: { PURSER_CALL_SECONDS: "1" } });
  const [chain, to] = ["gnosis", freshAddress()];
  const calls = [
    ["safe_transaction", "/safe-transaction", { chain, target: to, value: "1" }],
    ["safe_transaction", "/safe-transaction", { chain, target: MARKETPLACE, value: "1" }],
    ["safe_transaction", "/safe-transaction", { chain, target: safe }],
    ["send_transaction", "/sign-and-send", { chain, to, value: "1" }],
    ["send_transaction", "/sign-and-send", { chain, to: safe, value: "1" }],
    ["preflight_transaction", "/preflight", { chain, target: to }],
    ["preflight_transaction", "/preflight", { chain, target: to, via_safe: false }],
    ["sign_message", "/sign-message", { digest: DIGEST }],
    ["sign_typed_data", "/sign-typed-data", { chain, typed_data: TYPED_DATA }],
    ["transfer", null, { asset: "xDAI@gnosis", to, amount: "0.001" }],
    ["wallet_info", null, {}],
    ["wallet_status", null, {}],
    ["payment_status", null, {}],
  ];
  let refusals = 0;
  for (const [tool, path, args] of calls) {
    const result = await agent.call(tool, args);
    assertSilent(tool, result);
    if (result.denied) refusals += 1;
    if (path) assertSilent(path, (await pearl.http("POST", path, args)).body);
  }
  for (const path of ["/wallet", "/v1/status"]) assertSilent(path, (await pearl.http("GET", path)).body);
  return refusals;
}

test("the tools and instructions say nothing", async (t) => {
  const { tools, instructions } = await pearl.connect({ scope: t });
  assertSilent("the instructions", instructions);
  for (const tool of tools) assertSilent(tool.name, tool);
  const names = tools.map(({ name }) => name);
  assert.ok(names.includes("wallet_info") && !names.includes("settings"), String(names));
});

test("no answer or refusal says anything, in either mode, with limits or without", async (t) => {
  assert.equal(await askEverything(t), 1, "only the Safe's call to itself");
  await pearl.setMode("restricted");
  assert.equal(await askEverything(t), 7);

  const caps = { "xDAI@gnosis": "1 xDAI" };
  const rules = { perTxMax: caps, dailyMax: caps, maxPerHour: 100, allowedPayees: ["*"] };
  await pearl.applyPolicy({ agents: { default: rules } });
  assert.equal(await askEverything(t), 7);
  await pearl.setMode("unrestricted");
  assert.equal(await askEverything(t), 3, "the self-call, the digest and the typed data");
});

test("no file in the workspace says anything, but for the operator's own two", () => {
  const isFile = (name) => statSync(join(pearl.store, name)).isFile();
  const files = readdirSync(pearl.store, { recursive: true }).filter(isFile);
  assert.ok(files.includes("CLAUDE.md") && files.includes(".agents/skills/pearl-connect/SKILL.md"), String(files));
  for (const name of files.filter((name) => !OPERATORS_FILES.includes(name))) assertSilent(name, pearl.read(name));
});

test("turned on, the agent can read the mode but not change it", async (t) => {
  const { pearl } = await startService(t, gnosis, { env: { [`${CONFIG}EXPOSE_MODE_TO_AGENT`]: "true" } });
  const agent = await pearl.connect();
  assertHas(await agent.call("wallet_info"), { mode: "unrestricted" });
  await pearl.setMode("restricted");
  assertHas(await agent.call("settings", { protected: { mode: "unrestricted" } }), { denied: true });
  assertHas((await pearl.http("GET", "/wallet")).body, { mode: "restricted" });
  assert.deepEqual(await agent.call("settings"), (await pearl.http("GET", "/settings")).body);
});
