// The real Claude Code and Codex in a provisioned folder, with a scripted model that buys something.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { FUNDS, startBench } from "../support/bench.mjs";
import { assertBought, assertCharged, assertNothingSigned, assertRefused } from "../support/expect.mjs";
import { ClaudeCode, Codex, SERVER } from "../support/harnesses.mjs";
import { enterPrivateNetwork } from "../support/namespace.mjs";
import { BASE } from "../support/networks.mjs";
import { Pearl } from "../support/pearl.mjs";
import { installSafe } from "../support/safe.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";

await enterPrivateNetwork();

const bench = await startBench(fileScope, { network: BASE });
const { chain, token, official } = bench;
const { wallet, agent } = await bench.openWallet(fileScope);

const BRIEF = readFileSync(new URL("../../workspace-templates/brief.md", import.meta.url), "utf8");

/** A folder that `purser setup` has provisioned, after `prepare` has had it. */
async function provision(t, prepare = () => {}) {
  const folder = join(tempDir(t), "my project");
  mkdirSync(folder);
  prepare(folder);
  await wallet.cli("setup", folder);
  return folder;
}

/** Connect's entries are HTTP. Codex loads no configuration at all if a `url` stays beside a `command`. */
function leaveConnectEntries(folder) {
  const url = `${bench.deadProvider.url}/mcp/`;
  const entry = { type: "http", url, headers: { Authorization: "Bearer old" } };
  writeFileSync(join(folder, ".mcp.json"), JSON.stringify({ mcpServers: { [SERVER]: entry } }));
  mkdirSync(join(folder, ".codex"));
  const table = `[mcp_servers.${SERVER}]\nurl = "${url}"\nhttp_headers = { Authorization = "Bearer old" }\n`;
  writeFileSync(join(folder, ".codex", "config.toml"), table);
}

function buy({ url }) {
  return { server: SERVER, tool: "x402_fetch", input: { url, reason: "the user asked for it" } };
}

/** The tool results as the model read them. Each harness may put words of its own around the JSON. */
function resultsOf(turns) {
  return turns.at(-1).results.map((text) => JSON.parse(text.match(/\{.*\}/)?.[0] ?? assert.fail(text)));
}

function assertReached(turn, text) {
  assert.ok(turn.text.includes(text), `this did not reach the model: ${text}`);
}

const harnesses = {
  "Claude Code": { Harness: ClaudeCode, listed: /^pearl-connect: .*Connected$/m, skill: /^- pearl-connect: Use /m },
  Codex: { Harness: Codex, listed: /^pearl-connect .* enabled /m, skill: /^- pearl-connect: .*SKILL\.md\)$/m },
};

for (const [name, { Harness, listed, skill }] of Object.entries(harnesses)) {
  test(`${name} lists our server, in a new folder and in one that Connect has used`, async (t) => {
    for (const folder of [await provision(t), await provision(t, leaveConnectEntries)]) {
      const list = await new Harness(t, folder).listServers();
      assert.match(list, listed);
      assert.match(list, /mcp --agent default/);
    }
  });

  test(`${name} shows the model the brief, the skill and every tool, and not the token`, async (t) => {
    const [turn] = await new Harness(t, await provision(t)).converse([]);

    for (const part of BRIEF.split("{{purser}}")) assertReached(turn, part.trim());
    assertReached(turn, wallet.home);
    assert.ok(skill.test(turn.text), "the skill is not listed");
    assertReached(turn, agent.instructions);
    assert.deepEqual(turn.toolsOf(SERVER).sort(), agent.tools.map((tool) => tool.name).sort());
    assert.ok(!turn.text.includes(wallet.token()));
  });

  test(`${name} pays for a URL, and is told why it may not pay for a dearer one`, async (t) => {
    const [item, dear] = [official.sell(), official.sell({ price: 2_000_000n })];
    const before = await token.balanceOf(wallet.address);
    const turns = await new Harness(t, await provision(t)).converse([buy(item), buy(dear)]);
    const [bought, refused] = resultsOf(turns);

    assertBought(bought);
    await assertCharged(token, item);
    assert.equal((await token.transfersFrom(wallet.address)).at(-1).transaction, bought.transaction);
    assertRefused(refused, "per_tx_max");
    assertNothingSigned(dear);
    assert.equal(await token.balanceOf(wallet.address), before - item.price);
  });

  test(`${name} pays from the Safe in the workspace that Pearl's start provisions`, async (t) => {
    const privateKey = generatePrivateKey();
    const safe = await installSafe(chain, privateKeyToAddress(privateKey));
    await token.mint(safe, FUNDS);
    const pearl = await new Pearl(t, { chains: { base: { rpc: chain.url, safe } }, privateKey }).start();
    await pearl.applyPolicy(bench.policy());
    const item = official.sell();
    const [bought] = resultsOf(await new Harness(t, pearl.store).converse([buy(item)]));

    assertBought(bought);
    const transfer = { to: item.payTo, amount: item.price, transaction: bought.transaction };
    assert.deepEqual(await token.transfersFrom(safe), [transfer]);
  });
}

test("Claude Code loads the skill, and will not read the file that holds the token", async (t) => {
  const folder = await provision(t);
  const turns = await new ClaudeCode(t, folder).converse([
    { tool: "Skill", input: { skill: "pearl-connect" } },
    { tool: "Read", input: { file_path: join(folder, ".mcp.json") } },
  ]);

  const skill = readFileSync(join(folder, ".claude/skills/pearl-connect/SKILL.md"), "utf8");
  assertReached(turns[1], skill.replace(/^---\n.*?\n---\n/s, "").trim());
  assert.match(turns[2].results[1], /denied by your permission settings/);
  assert.ok(readFileSync(join(folder, ".mcp.json"), "utf8").includes(wallet.token()));
  assert.ok(!turns[2].text.includes(wallet.token()));
});
