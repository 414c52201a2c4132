// `cargo install --git` gives one executable that needs no other file. It builds what is committed.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { assertHas } from "../support/expect.mjs";
import { Child } from "../support/process.mjs";
import { atExit, fileScope, tempDir } from "../support/scope.mjs";

const CHECKOUT = resolve(fileURLToPath(new URL("../..", import.meta.url)));
const root = tempDir(fileScope);

// Cargo takes a git checkout for unchanging, so it would reuse our crates from an earlier commit.
await promisify(execFile)("cargo", ["clean", "--release", "--workspace"], { cwd: CHECKOUT });

// Not a `Child`: cargo needs the developer's environment, and longer than a `Child` waits.
const source = ["--git", pathToFileURL(CHECKOUT).href, "purser-wallet"];
const places = ["--root", root, "--target-dir", join(CHECKOUT, "target")];
const install = promisify(execFile)("cargo", ["install", "--locked", ...source, ...places], { cwd: CHECKOUT });
atExit(() => install.child.kill("SIGKILL"));
await install;

function purser(t, ...args) {
  const dir = tempDir(t);
  return new Child(t, join(root, "bin/purser"), args, { env: { HOME: dir, TMPDIR: dir, PATH: "" } }).exited();
}

test("it installs one executable, which runs the demo", async (t) => {
  assert.deepEqual(readdirSync(join(root, "bin")), ["purser"]);
  assertHas(await purser(t, "demo"), { code: 0, stdout: /play money/i });
});

test("setup writes the brief and the skills, and names the installed executable", async (t) => {
  const workspace = tempDir(t);
  assertHas(await purser(t, "setup", workspace), { code: 0 });
  const read = (name) => readFileSync(join(workspace, name), "utf8");
  for (const name of ["CLAUDE.md", "AGENTS.md"]) assert.match(read(name), /purser:begin -->\n+\S.*approve ID/s);
  for (const harness of [".claude", ".agents"]) {
    assert.match(read(`${harness}/skills/pearl-connect/SKILL.md`), /^name: pearl-connect$/m);
    assert.ok(existsSync(join(workspace, harness, "skills/pearl-connect/scripts/signer_client.py")));
  }
  assertHas(Object.values(JSON.parse(read(".mcp.json")).mcpServers)[0], { command: join(root, "bin/purser") });
});
