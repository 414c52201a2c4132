// The npm package: what is packed, and how faithfully the launcher stands in for the executable.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { emptyProject, installFromTarballs, npm, onPath, pack, PACK } from "../support/npm.mjs";
import { Child } from "../support/process.mjs";
import { defer, fileScope, tempDir } from "../support/scope.mjs";
import { until } from "../support/wait.mjs";
import { purserBinary } from "../support/wallet.mjs";

const PLATFORM = `${process.platform}-${process.arch}`;
const HOLDER = `purser-wallet-${PLATFORM}`;
const LINUX_ONLY = { skip: process.platform !== "linux" && "NOT RUN: needs Linux" };

// Stands in for the executable, and says what reaches it. When waiting, it outlives all signals but SIGTERM.
const probe = join(tempDir(fileScope), "probe");
writeFileSync(
  probe,
  `#!/usr/bin/env node
  const [mode, value, ...args] = process.argv.slice(2);
  if (mode === "raise") process.kill(process.pid, value);
  if (mode === "echo") {
    const input = require("node:fs").readFileSync(0, "utf8");
    const launcher = Number(process.env.PURSER_LAUNCHER_PID);
    console.log(JSON.stringify({ args, input, launcher, parent: process.ppid }));
    console.error("to stderr");
    process.exit(Number(value));
  }
  for (const signal of ["SIGINT", "SIGHUP", "SIGTERM"]) {
    process.on(signal, () => {
      console.log("got " + signal);
      if (signal === "SIGTERM") process.exit(7);
    });
  }
  console.log("ready " + process.ppid);
  setInterval(() => require("node:fs").existsSync(__filename) || process.exit(1), 100);`,
);
const probed = await installFromTarballs(fileScope, { executable: probe });

const launcherOf = ({ dir }) => join(dir, "node_modules/.bin/purser");

function launch(t, installation, args, input) {
  return new Child(t, launcherOf(installation), args, { env: installation.env, input });
}

function npx(t, { dir, env, npx }, args) {
  return new Child(t, "/bin/sh", ["-c", 'cd "$0" && exec "$@"', dir, npx.command, ...npx.args, ...args], { env });
}

test("the real executable installs with no registry and no script, and runs as `purser` and by npx", async (t) => {
  const installation = await installFromTarballs(t);
  const { dir, env } = installation;
  assert.deepEqual(readdirSync(env.HOME), []);

  const stdout = execFileSync(purserBinary(), ["--version"], { encoding: "utf8", env });
  assertHas(await launch(t, installation, ["--version"]).exited(), { code: 0, stdout, stderr: "" });
  assertHas(await npx(t, installation, ["--version"]).exited(), { code: 0, stdout, stderr: "" });
  assertHas(await npx(t, installation, ["--no-such-flag"]).exited(), { code: 2, stdout: "" });

  for (const name of ["purser-wallet", HOLDER]) {
    const manifest = JSON.parse(readFileSync(join(dir, "node_modules", name, "package.json"), "utf8"));
    assertHas(manifest, { version: stdout.trim().split(" ")[1], scripts: undefined, dependencies: undefined });
  }
});

test("a bundle is one tarball that npx and a global install can use", async (t) => {
  const [tarball, ...others] = await pack(tempDir(t), ["--bundle", probe]);
  assert.deepEqual(others, []);
  const project = emptyProject(t);
  const byFile = { ...project, npx: { command: onPath("npx"), args: ["--yes", `file:${tarball}`] } };
  assertHas(await npx(t, byFile, ["echo", "3"]).exited(), { code: 3 });

  await npm(["install", "--global", tarball], project);
  const command = join(project.env.npm_config_prefix, "bin/purser");
  assertHas(await new Child(t, command, ["echo", "3"], project).exited(), { code: 3 });
});

test("arguments, streams and the exit code pass through, and the executable learns its launcher", async (t) => {
  const args = ["two words", "", "$HOME", "--help"];
  const child = launch(t, probed, ["echo", "42", ...args], "some\ninput");
  assertHas(await child.exited(), { code: 42, stderr: "to stderr\n" });
  assert.deepEqual(JSON.parse(child.stdout), { args, input: "some\ninput", launcher: child.pid, parent: child.pid });
});

test("each signal is passed on, and the launcher waits for the executable's own ending", async (t) => {
  const child = launch(t, probed, ["wait"]);
  await child.printed(/ready/);
  for (const signal of ["SIGINT", "SIGHUP"]) {
    process.kill(child.pid, signal);
    await child.printed(new RegExp(signal));
  }
  assertHas(await child.signal("SIGTERM"), { code: 7, stdout: /\ngot SIGINT\ngot SIGHUP\ngot SIGTERM\n$/ });
});

test("the launcher dies of the signal that the executable died of", async (t) => {
  const signals = Object.fromEntries(["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"].map((name) => [name, name]));
  await eachCase(t, signals, async (signal, t) => {
    assertHas(await launch(t, probed, ["raise", signal]).exited(), { code: null, signal });
  });
});

test("a terminal's Ctrl-C arrives once", LINUX_ONLY, async (t) => {
  // The shell stays, because `script` suspends itself when its own child is stopped.
  const command = `trap : INT; '${launcherOf(probed)}' wait; exit`;
  const terminal = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], { env: probed.env });
  defer(t, () => terminal.kill("SIGKILL"));
  let screen = "";
  terminal.stdout.on("data", (text) => (screen += text));
  const [, launcher] = await until("the probe to start", () => screen.match(/ready (\d+)\s/));

  // Held back until the probe has had the terminal's own, so that two signals cannot merge into one.
  process.kill(Number(launcher), "SIGSTOP");
  terminal.stdin.write("\x03");
  await until("the interrupt", () => screen.includes("got SIGINT"));
  process.kill(Number(launcher), "SIGCONT");
  process.kill(Number(launcher), "SIGHUP");
  await until("the launcher to catch up", () => screen.includes("got SIGHUP"));
  process.kill(Number(launcher), "SIGTERM");
  await until("the probe to end", () => screen.includes("got SIGTERM"));
  assert.deepEqual(screen.match(/got \w+/g), ["got SIGINT", "got SIGHUP", "got SIGTERM"]);
});

test("the executable is told to stop when npx is killed", LINUX_ONLY, async (t) => {
  // dash stays between npx and the launcher, and bash does not.
  const cases = ["sh", "bash"].flatMap((shell) =>
    ["SIGTERM", "SIGKILL"].map((signal) => [`${signal}, through ${shell}`, { shell, signal }]),
  );
  await eachCase(t, Object.fromEntries(cases), async ({ shell, signal }, t) => {
    const child = npx(t, { ...probed, env: { ...probed.env, npm_config_script_shell: shell } }, ["wait"]);
    await child.printed(/ready/);
    // This returns only when every process that shares the streams has ended.
    assertHas(await child.signal(signal), { stdout: /got SIGTERM/ });
  });
});

test("a broken installation says what is wrong, on stderr alone", async (t) => {
  const rewrite = (path, change) =>
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path)), ...change }));
  const cases = {
    "the platform's package is missing": [
      (modules) => rmSync(join(modules, HOLDER), { recursive: true }),
      new RegExp(`${HOLDER}.* is missing.*--omit=optional`),
    ],
    "it is another version": [
      (modules) => rewrite(join(modules, HOLDER, "package.json"), { version: "0.0.0" }),
      /is version 0\.0\.0/,
    ],
    "it cannot be run": [(modules) => chmodSync(join(modules, HOLDER, "bin/purser"), 0o644), /cannot run .*EACCES/],
    "there is none for this platform": [
      (modules) => rewrite(join(modules, "purser-wallet/package.json"), { optionalDependencies: {} }),
      new RegExp(`no executable for ${PLATFORM}`),
    ],
  };
  await eachCase(t, cases, async ([spoil, stderr], t) => {
    const installation = await installFromTarballs(t, { executable: probe });
    spoil(join(installation.dir, "node_modules"));
    assertHas(await launch(t, installation, ["echo", "0"]).exited(), { code: 1, stdout: "", stderr });
  });
});

test("packing refuses bad arguments, and writes nothing", async (t) => {
  const cases = {
    "no executable": [[], /at least one executable/],
    "an unknown platform": [[`plan9-x64=${probe}`], /plan9-x64 is not one of/],
    "a platform twice": [[probe, `${PLATFORM}=${probe}`], /given twice/],
    "a missing file": [[`${probe}-not`], /is not a file/],
    "a repository with no owner": [["--repository", "purser", probe], /OWNER\/NAME/],
  };
  await eachCase(t, cases, async ([args, stderr], t) => {
    const out = join(tempDir(t), "out");
    assertHas(await new Child(t, process.execPath, [PACK, "--out", out, ...args]).exited(), { code: 1, stderr });
    assert.equal(existsSync(out), false);
  });
});
