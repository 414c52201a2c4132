// What provisioning writes for the harnesses, by each way in, and what it keeps of the user's own.
import assert from "node:assert/strict";
import fs from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { test } from "node:test";
import { connectAgent } from "../support/agent.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { Pearl } from "../support/pearl.mjs";
import { Child } from "../support/process.mjs";
import { pythonProgram } from "../support/python.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { purserBinary, Wallet } from "../support/wallet.mjs";

const SERVER = "pearl-connect";
const [MCP, CODEX, SETTINGS] = [".mcp.json", ".codex/config.toml", ".claude/settings.json"];
const BRIEFS = ["CLAUDE.md", "AGENTS.md"];
const [BEGIN, END] = ["<!-- purser:begin -->", "<!-- purser:end -->"];
const DENIED = ["Read(./.mcp.json*)", "Read(./.codex/config.toml*)"];
const IGNORED = [".mcp.json*", ".codex/config.toml*", ".venv/", ".purser/"];
const TEMPLATE = fs.readFileSync(new URL("../../workspace-templates/brief.md", import.meta.url), "utf8").trim();

// Nothing here needs a chain, so both of the starter policy's networks have a provider that is down.
const { url: rpc } = await startRpcProxy(fileScope);
const CONFIG = ["base", "base-sepolia"].map((name) => `[networks.${name}]\nrpc = ["${rpc}"]\n`).join("");

const wallet = new Wallet(fileScope, CONFIG);
// Every command and file that names this home has to quote it.
fs.renameSync(wallet.home, (wallet.home = join(wallet.dir, `Zoë's "$wallet" home`)));
await wallet.init();
await wallet.start();

const read = (dir, name) => fs.readFileSync(join(dir, name), "utf8");
const readJson = (dir, name) => JSON.parse(read(dir, name));
const entryOf = (dir) => readJson(dir, MCP).mcpServers[SERVER];
const filesOf = (dir) => fs.readdirSync(dir, { recursive: true }).filter((n) => fs.statSync(join(dir, n)).isFile());
const contentsOf = (dir) => Object.fromEntries(filesOf(dir).map((name) => [name, read(dir, name)]));
const shell = (t, script, args, env) => new Child(t, "/bin/sh", ["-c", script, ...args], { env }).exited();

/** A folder that held `files` when `purser setup` came to it. None of them may have been set aside. */
async function provision(t, files = {}) {
  const dir = tempDir(t);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(join(dir, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  await wallet.cli("setup", dir);
  for (const name of filesOf(dir)) assert.doesNotMatch(name, /\.(bak|tmp)\b/);
  await assertSettled(dir);
  return dir;
}

/** Another run changes nothing. The files are backdated first, so that a coarse clock hides no write. */
async function assertSettled(dir) {
  const times = () => Object.fromEntries(filesOf(dir).map((name) => [name, fs.statSync(join(dir, name)).mtimeMs]));
  for (const name of filesOf(dir)) fs.utimesSync(join(dir, name), 1e9, 1e9);
  const before = times();
  assertHas(await wallet.cliJson("setup", dir), { changed: [] });
  assert.deepEqual(times(), before);
}

async function readCodex(t, dir) {
  const script = "import json, sys, tomllib; print(json.dumps(tomllib.load(sys.stdin.buffer)))";
  const exit = await new Child(t, pythonProgram("python"), ["-c", script], { input: read(dir, CODEX) }).exited();
  assert.equal(exit.code, 0, exit.stderr + read(dir, CODEX));
  return JSON.parse(exit.stdout);
}

/** What both harnesses are told to start. */
function launchOf({ home }, agent = "default") {
  const env = { PURSER_HOME: home, PURSER_CALL_SECONDS: "300" };
  return { command: fs.realpathSync(purserBinary()), args: ["mcp", "--agent", agent], env };
}

const stdioEntry = (owner, agent) => ({ type: "stdio", ...launchOf(owner, agent), timeout: 2_100_000 });
const codexEntry = (owner, agent) => ({ ...launchOf(owner, agent), tool_timeout_sec: 2100 });

function fullEntry(owner, agent) {
  const headers = { Authorization: `Bearer ${owner.token(agent)}` };
  return { ...stdioEntry(owner, agent), url: `${owner.url}/mcp/`, headers };
}

/** Checks that `text` holds the brief once, between its markers, and gives the command and the text around. */
function splitBrief(text) {
  const parts = text.split(new RegExp(`^(?:${BEGIN}|${END})$`, "m"));
  assert.equal(parts.length, 3, text);
  const [before, block, after] = parts;
  const [, command] = block.match(/`(.+) approve ID`/) ?? assert.fail(block);
  assert.equal(block.trim(), TEMPLATE.split("{{purser}}").join(command));
  return { before, command, after };
}

async function assertServes(t, server, agentId = "default") {
  const agent = await connectAgent(t, { ...server, env: { ...wallet.env, ...server.env } });
  assertHas(await agent.call("wallet_status"), { agentId });
}

test("setup makes the folder and reports what it wrote", async (t) => {
  const dir = join(tempDir(t), "new", "my project");
  const report = await wallet.cliJson("setup", dir);
  assertHas(report, { workspace: dir });
  assert.ok(report.notes.every((note) => typeof note === "string"));
  for (const name of [...BRIEFS, MCP, CODEX, SETTINGS, ".gitignore"]) assert.ok(report.changed.includes(name), name);
  for (const name of report.changed) assert.ok(!isAbsolute(name) && fs.existsSync(join(dir, name)), name);

  fs.rmSync(join(dir, "AGENTS.md"));
  assertHas(await wallet.cliJson("setup", dir), { changed: ["AGENTS.md"] });
});

test("setup takes the current folder, and writes a relative home in full", async (t) => {
  const dir = tempDir(t);
  const args = [dir, purserBinary(), "setup", "--json", "--home", "wallet"];
  const exit = await shell(t, 'cd "$0" && exec "$@"', args, wallet.env);
  assertHas(exit, { code: 0 });
  assertHas(JSON.parse(exit.stdout), { workspace: dir });
  assert.deepEqual(entryOf(dir), stdioEntry({ home: join(dir, "wallet") }));
});

test("setup fails, and names the folder, if a file is in its place", async () => {
  const path = wallet.scratchFile("not-a-folder", "mine");
  assertHas(await wallet.attempt(["setup", path]), { code: 1, stderr: /not-a-folder/ });
  assert.equal(fs.readFileSync(path, "utf8"), "mine");
});

test("mcp --workspace provisions as setup does, and serves", async (t) => {
  const dir = join(tempDir(t), "new");
  await assertServes(t, { ...launchOf(wallet), args: ["mcp", "--workspace", dir] });
  assert.deepEqual(contentsOf(dir), contentsOf(await provision(t)));
});

test("mcp --workspace says so if it cannot provision, and still serves", async (t) => {
  const log = wallet.scratchFile("stderr.txt", "");
  const mcp = [purserBinary(), "mcp", "--workspace", wallet.scratchFile("in-the-way", "")];
  await assertServes(t, { ...launchOf(wallet), command: "/bin/sh", args: ["-c", 'exec "$@" 2>"$0"', log, ...mcp] });
  assert.match(fs.readFileSync(log, "utf8"), /in-the-way/);
});

test("Pearl's start provisions its store with the same things", async (t) => {
  const pearl = await new Pearl(t).start();
  const namesTheWallet = [...BRIEFS, MCP, CODEX];
  for (const [name, text] of Object.entries(contentsOf(await provision(t)))) {
    if (!namesTheWallet.includes(name)) assert.equal(pearl.read(name), text, name);
  }
  for (const name of BRIEFS) splitBrief(pearl.read(name));
  // Pearl overwrites its executable on update, so the command may be a copy.
  const { command } = pearl.mcpEntry();
  assert.ok(isAbsolute(command), command);
  const headers = { Authorization: `Bearer ${pearl.token}` };
  assert.deepEqual(pearl.mcpEntry(), { ...stdioEntry(pearl), command, url: `${pearl.url}/mcp/`, headers });
  assertHas((await readCodex(t, pearl.store)).mcp_servers, { [SERVER]: { ...codexEntry(pearl), command } });
});

test("the brief's command runs this wallet's CLI, with no help from the environment", async (t) => {
  const dir = await provision(t);
  assert.equal(read(dir, "AGENTS.md"), read(dir, "CLAUDE.md"));
  const { command } = splitBrief(read(dir, "CLAUDE.md"));
  const empty = tempDir(t);
  const exit = await shell(t, `${command} status --json`, [], { HOME: empty, PATH: empty });
  assertHas(exit, { code: 0, stdout: new RegExp(wallet.address) });
});

test("the brief joins the user's text, or replaces an outdated one in place", async (t) => {
  await eachCase(t, { LF: "\n", CRLF: "\r\n" }, async (ending, t) => {
    const dir = await provision(t, {
      "CLAUDE.md": ["# Mine", "", BEGIN, "An old brief.", END, "", "Also mine.", ""].join(ending),
      "AGENTS.md": ["# Mine", "No final newline."].join(ending),
    });
    for (const name of BRIEFS) assert.deepEqual([...new Set(read(dir, name).match(/\r*\n/g))], [ending], name);
    const [replaced, added] = BRIEFS.map((name) => splitBrief(read(dir, name).replaceAll(ending, "\n")));
    assertHas(replaced, { before: "# Mine\n\n", after: "\n\nAlso mine.\n" });
    assert.equal((added.before + added.after).trim(), "# Mine\nNo final newline.");
  });
});

test("a marker without its partner loses no text, on that run or the next", async (t) => {
  await eachCase(t, { begin: BEGIN, end: END }, async (marker, t) => {
    const text = read(await provision(t, { "CLAUDE.md": `Before.\n${marker}\nAfter.\n` }), "CLAUDE.md");
    assert.match(text, /^Before\.$.*^After\.$/ms);
    assert.equal(text.split(TEMPLATE.split("{{purser}}")[0]).length, 2, text);
  });
});

test("each harness's entry starts a working server", async (t) => {
  const dir = await provision(t);
  const codex = await readCodex(t, dir);
  assert.deepEqual(entryOf(dir), fullEntry(wallet));
  assertHas(codex, { mcp_servers: { [SERVER]: codexEntry(wallet) } });
  assertHas(codex, { sandbox_workspace_write: { network_access: true } });
  for (const { command, args, env } of [entryOf(dir), codex.mcp_servers[SERVER]]) {
    await assertServes(t, { command, args, env });
  }
});

test("the token is in .mcp.json alone, which only its owner can read", async (t) => {
  const dir = await provision(t);
  const mode = () => fs.statSync(join(dir, MCP)).mode & 0o777;
  const holders = filesOf(dir).filter((name) => read(dir, name).includes(wallet.token()));
  assert.deepEqual([holders, mode()], [[MCP], 0o600]);
  fs.chmodSync(join(dir, MCP), 0o644);
  assert.ok(!(await wallet.cli("setup", dir)).includes(wallet.token()));
  assert.equal(mode(), 0o600);
});

test("the entry has a URL and a token once both are known, and a restart keeps them true", async (t) => {
  const [late, dir] = [new Wallet(t, CONFIG), tempDir(t)];
  const entryNow = (...args) => late.cli("setup", dir, ...args).then(() => entryOf(dir));
  assert.deepEqual(await entryNow(), stdioEntry(late), "no wallet");
  await late.init();
  assert.deepEqual(await entryNow(), stdioEntry(late), "no port");
  await late.start();
  await late.stop();
  const entry = await entryNow();
  assert.deepEqual(entry, fullEntry(late), "stopped");
  await late.start();
  assert.deepEqual(entry, fullEntry(late), "restarted");
  assert.deepEqual(await entryNow("--agent", "helper"), stdioEntry(late, "helper"), "an agent with no token");
});

test("--agent chooses whom both entries act as", async (t) => {
  const { agents, ...rest } = JSON.parse(wallet.read("policy.json"));
  await wallet.applyPolicy({ ...rest, agents: { ...agents, helper: agents.default } });
  await wallet.operator("agent", "add", "helper");
  const dir = await provision(t);
  await wallet.cli("setup", dir, "--agent", "helper");
  assert.deepEqual(entryOf(dir), fullEntry(wallet, "helper"));
  assertHas((await readCodex(t, dir)).mcp_servers, { [SERVER]: codexEntry(wallet, "helper") });
  const { command, args, env } = entryOf(dir);
  await assertServes(t, { command, args, env }, "helper");
});

test("Connect's entry in .mcp.json is replaced whole, and the rest keeps its order", async (t) => {
  const old = { type: "http", url: "http://127.0.0.1:8716/mcp/", headers: { "X-Old": "1" }, disabled: true };
  const mcpServers = { zebra: { command: "z", args: ["ü"] }, [SERVER]: old, aardvark: { command: "a" } };
  const after = readJson(await provision(t, { [MCP]: { zone: 1, mcpServers, alias: null } }), MCP);
  assert.deepEqual(after, { zone: 1, mcpServers: { ...mcpServers, [SERVER]: fullEntry(wallet) }, alias: null });
  assert.deepEqual(Object.keys(after), ["zone", "mcpServers", "alias"]);
  const others = Object.keys(after.mcpServers).filter((name) => name !== SERVER);
  assert.deepEqual(others, ["zebra", "aardvark"]);
});

test("Connect's entry for Codex is replaced whole, and comments and other keys stay", async (t) => {
  const [url, header] = ['url = "http://127.0.0.1:8716/mcp/"', 'Authorization = "Bearer old"'];
  const [ours, other] = [`mcp_servers.${SERVER}`, '[mcp_servers.other]\ncommand = "o"'];
  const spellings = {
    tables: `[${ours}]\n${url}\n\n[${ours}.http_headers]\n${header}\n\n${other}`,
    "dotted keys": `${ours}.${url}\n${ours}.http_headers.${header}\nmcp_servers.other.command = "o"`,
    inline: `mcp_servers = { ${SERVER} = { ${url}, http_headers = { ${header} } }, other = { command = "o" } }`,
  };
  await eachCase(t, spellings, async (servers, t) => {
    const [head, tail] = ['# My settings\nmodel = "mine"  # the cheap one\n', "# Offline on purpose\n"];
    const text = `${head}${servers}\n\n${tail}[sandbox_workspace_write]\nnetwork_access = false\n`;
    const dir = await provision(t, { [CODEX]: text });
    assert.deepEqual(await readCodex(t, dir), {
      model: "mine",
      mcp_servers: { [SERVER]: codexEntry(wallet), other: { command: "o" } },
      sandbox_workspace_write: { network_access: false },
    });
    for (const part of [head, tail]) assert.ok(read(dir, CODEX).includes(part), read(dir, CODEX));
  });
});

test("Codex's sandbox gains the network beside its other settings", async (t) => {
  const dir = await provision(t, { [CODEX]: '[sandbox_workspace_write]\nwritable_roots = ["/data"]' });
  assertHas(await readCodex(t, dir), { sandbox_workspace_write: { writable_roots: ["/data"], network_access: true } });
});

test("Claude Code's settings gain what they lack, and keep the rest", async (t) => {
  const fresh = { permissions: { deny: DENIED }, enabledMcpjsonServers: [SERVER] };
  assert.deepEqual(readJson(await provision(t), SETTINGS), fresh);

  const permissions = { allow: ["Bash(ls)"], deny: [DENIED[1], "Read(./.env)"] };
  const dir = await provision(t, { [SETTINGS]: { model: "mine", permissions, enabledMcpjsonServers: ["other"] } });
  assert.deepEqual(readJson(dir, SETTINGS), {
    model: "mine",
    permissions: { ...permissions, deny: [...permissions.deny, DENIED[0]] },
    enabledMcpjsonServers: ["other", SERVER],
  });
});

test(".gitignore gains the lines that it lacks", async (t) => {
  const cases = {
    missing: [undefined, IGNORED],
    "no final newline": ["target", ["target", ...IGNORED]],
    "one is there": [".venv/\ntarget\n", [".venv/", "target", ...IGNORED.filter((line) => line !== ".venv/")]],
    "near misses do not count": ["# .venv/\ndocs/.purser/\n", ["docs/.purser/", ...IGNORED]],
  };
  await eachCase(t, cases, async ([text, patterns], t) => {
    const after = read(await provision(t, text === undefined ? {} : { ".gitignore": text }), ".gitignore");
    assert.ok(after.startsWith(text ?? ""), after);
    assert.deepEqual(after.match(/^[^#\n].*/gm), patterns);
  });
});
