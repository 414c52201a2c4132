// The set-up of docs/servers.md. systemd does not run: the unit's own command does, under bare numeric uids.
import assert from "node:assert/strict";
import { chmodSync, chownSync, copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connectAgent } from "../support/agent.mjs";
import { FUNDS, startBench } from "../support/bench.mjs";
import { assertAwaitsApproval, assertBought, assertCharged, assertHas, assertRefused } from "../support/expect.mjs";
import { freePort, request } from "../support/http.mjs";
import { PRICE } from "../support/listing.mjs";
import { onPath } from "../support/npm.mjs";
import { Child } from "../support/process.mjs";
import { tempDir } from "../support/scope.mjs";
import { PASSWORD, purserBinary } from "../support/wallet.mjs";

const UNIT = readFileSync(new URL("../../cli/systemd/purser.service", import.meta.url), "utf8");
const MANUAL = readFileSync(new URL("../../docs/servers.md", import.meta.url), "utf8");

const setting = (name) => UNIT.match(new RegExp(`^${name}=(.*)$`, "m"))[1];
const [INSTALLED, ...UNIT_ARGS] = setting("ExecStart").split(" ");
const UNIT_PORT = UNIT_ARGS[UNIT_ARGS.indexOf("--port") + 1];
const [CREDENTIAL, CREDENTIAL_SOURCE] = setting("LoadCredential").split(":");

const AGENTS = ["agent1", "agent2", "agent3", "agent4", "agent5"];
const UIDS = Object.fromEntries(["purser", "prometheus", ...AGENTS].map((name, index) => [name, 2_000_100 + index]));

const NEEDS_SYSTEMD = { skip: !onPath("systemd-analyze") && "NOT RUN: the unit is unchecked without systemd-analyze" };
const NEEDS_ROOT = {
  skip: !(process.getuid() === 0 && onPath("setpriv")) && "NOT RUN: running as other users needs root and setpriv",
};

/** The folders that the manual and systemd would make, in one temporary folder. */
class Server {
  constructor(scope, config, port) {
    this.scope = scope;
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.root = tempDir(scope);
    chmodSync(this.root, 0o755);
    // The checkout may be closed to other users.
    this.executable = join(this.root, "purser");
    copyFileSync(purserBinary(), this.executable);
    chmodSync(this.executable, 0o755);

    this.home = this.folder("purser", "state", setting("StateDirectoryMode"));
    this.give("purser", join(this.home, "config.toml"), config);
    this.credentials = this.folder("purser", "credentials", "500");
    this.passwordFile = join(this.credentials, CREDENTIAL);
    this.give("purser", this.passwordFile, `${PASSWORD}\n`);
    for (const user of ["prometheus", ...AGENTS]) {
      // A user's own Purser home holds no wallet. Were one made there, it too would know only loopback.
      for (const path of ["", "/.local", "/.local/share", "/.local/share/purser"])
        this.folder(user, user + path, "700");
      this.give(user, join(this.root, user, ".local/share/purser/config.toml"), config);
    }
  }

  folder(user, name, mode) {
    const path = join(this.root, name);
    mkdirSync(path, { mode });
    chownSync(path, UIDS[user], UIDS[user]);
    return path;
  }

  /** Writes a file that only `user` can read. */
  give(user, path, content) {
    writeFileSync(path, content, { mode: 0o600 });
    chownSync(path, UIDS[user], UIDS[user]);
  }

  tokenFile(user) {
    return join(this.root, `${user}.token`);
  }

  /** Copies a token out of the home for `user`, and gives it. */
  handOut(user, name) {
    const token = readFileSync(join(this.home, name), "utf8");
    this.give(user, this.tokenFile(user), token);
    return token.trim();
  }

  envOf(user) {
    return { HOME: join(this.root, user), PURSER_URL: this.url, PURSER_TOKEN_FILE: this.tokenFile(user) };
  }

  run(user, commandLine, env = {}) {
    const { command, args } = asUser(user, commandLine);
    return new Child(this.scope, command, args, { env });
  }

  /** What `sudo -u purser purser --home …` does. Gives stdout. */
  async operator(...args) {
    const command = [this.executable, "--home", this.home, ...args, "--password-file", this.passwordFile];
    const exit = await this.run("purser", command, { HOME: this.home }).exited();
    assertHas(exit, { code: 0 });
    return exit.stdout;
  }

  /** Runs `ExecStart`, with our executable, folders and port. */
  async startUnit() {
    const env = { HOME: this.home, STATE_DIRECTORY: this.home, CREDENTIALS_DIRECTORY: this.credentials };
    const expand = (arg) =>
      arg === UNIT_PORT ? String(this.port) : arg.replace(/\$\{(\w+)\}/g, (_, name) => env[name]);
    const sidecar = this.run(setting("User"), [this.executable, ...UNIT_ARGS.map(expand)], env);
    await sidecar.printed(new RegExp(this.url));
    return sidecar;
  }

  connect(user) {
    return connectAgent(this.scope, { ...asUser(user, [this.executable]), env: this.envOf(user) });
  }
}

test("systemd finds nothing wrong with the unit", NEEDS_SYSTEMD, async (t) => {
  const unit = join(tempDir(t), "purser.service");
  writeFileSync(unit, UNIT.replace(INSTALLED, purserBinary()));
  const { code, stdout, stderr } = await new Child(t, onPath("systemd-analyze"), ["verify", unit]).exited();
  assert.equal(code, 0, stderr);
  // An unknown key is only a warning. Other warnings may be about the machine's own units.
  assert.doesNotMatch(stdout + stderr, /purser\.service/);
});

test("the manual names the unit's paths, user and port", () => {
  const operator = `sudo -u ${setting("User")} purser --home /var/lib/${setting("StateDirectory")}`;
  for (const text of [INSTALLED, CREDENTIAL_SOURCE, operator, `PURSER_URL=http://127.0.0.1:${UNIT_PORT}`]) {
    assert.ok(MANUAL.includes(text), text);
  }
});

test("five agents run as separate users", NEEDS_ROOT, async (t) => {
  const bench = await startBench(t);
  const server = new Server(t, bench.config(), await freePort());
  const rules = bench.rules({ approvalAbove: PRICE });
  server.give("purser", join(server.home, "policy.json"), JSON.stringify({ agents: { agent1: rules } }));
  const { addresses } = JSON.parse(await server.operator("init", "--json"));
  await bench.token.mint(addresses.evm, FUNDS);
  let sidecar = await server.startUnit();

  const policy = { agents: Object.fromEntries(AGENTS.map((name) => [name, rules])) };
  server.give("purser", join(server.home, "policy.json"), JSON.stringify(policy));
  await server.operator("policy", "apply");
  const agents = {};
  for (const name of AGENTS) {
    if (name !== "agent1") await server.operator("agent", "add", name);
    server.handOut(name, `agents/${name}.token`);
    agents[name] = await server.connect(name);
  }

  await t.test("each pays, from its own budget", async () => {
    for (const [name, agent] of Object.entries(agents)) {
      const item = bench.official.sell();
      assertBought(await agent.fetch(item.url));
      await assertCharged(bench.token, item);
      assertHas(await agent.call("wallet_status"), { agentId: name });
      assert.equal(await agent.spent(), PRICE);
    }
  });

  await t.test("each can read its own token, and not the home, the password or another's token", async () => {
    const shared = [
      server.passwordFile,
      ...readdirSync(server.home, { recursive: true }).map((f) => join(server.home, f)),
    ];
    for (const name of AGENTS) {
      const secrets = [...shared, ...AGENTS.filter((other) => other !== name).map((other) => server.tokenFile(other))];
      const { stdout, stderr } = await server.run(name, ["/bin/cat", server.tokenFile(name), ...secrets]).exited();
      assert.equal(stdout, readFileSync(server.tokenFile(name), "utf8"));
      assert.equal(stderr.match(/Permission denied/g).length, secrets.length, stderr);
    }
  });

  await t.test("the operator approves as the service's user", async () => {
    const item = bench.seller.sell({ price: 2n * PRICE });
    const id = assertAwaitsApproval(await agents.agent2.fetch(item.url, { request_id: "dear" }));
    await server.operator("approve", id);
    assertBought(await agents.agent2.fetch(item.url, { request_id: "dear" }));
  });

  await t.test("the viewer's token reads the metrics, and cannot pay", async () => {
    const token = server.handOut("prometheus", "viewer.token");
    const metrics = await request(`${server.url}/metrics`, { token });
    for (const name of AGENTS) assertHas(metrics, { status: 200, body: new RegExp(`purser_daily_spent.*"${name}"`) });
    assertHas(await request(`${server.url}/metrics`), { status: 401 });
    const viewer = await server.connect("prometheus");
    assertRefused(await viewer.fetch(bench.official.sell().url), "unauthorized");
  });

  await t.test("`setup` gives an agent's workspace the way to the sidecar", async () => {
    const workspace = join(server.envOf("agent3").HOME, "work");
    const setup = server.run(
      "agent3",
      [server.executable, "setup", workspace, "--agent", "agent3"],
      server.envOf("agent3"),
    );
    assertHas(await setup.exited(), { code: 0 });
    const { command, args, env } = JSON.parse(readFileSync(join(workspace, ".mcp.json"))).mcpServers["pearl-connect"];
    const { HOME } = server.envOf("agent3");
    const agent = await connectAgent(t, { ...asUser("agent3", [command, ...args]), env: { HOME, ...env } });
    assertHas(await agent.call("wallet_status"), { agentId: "agent3" });
  });

  await t.test("open sessions pay again after a restart, but for one that was revoked", async () => {
    await server.operator("agent", "revoke", "agent5");
    assertHas(await sidecar.signal("SIGTERM"), { code: 0 });
    sidecar = await server.startUnit();
    assertBought(await agents.agent1.fetch(bench.official.sell().url));
    assert.equal(await agents.agent1.spent(), 2n * PRICE);
    assertRefused(await agents.agent5.fetch(bench.official.sell().url), "unauthorized");
  });
});

function asUser(user, command) {
  const ids = [`--reuid=${UIDS[user]}`, `--regid=${UIDS[user]}`, "--clear-groups", "--no-new-privs"];
  return { command: onPath("setpriv"), args: [...ids, ...command] };
}
