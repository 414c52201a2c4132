// The release workflow runs only on GitHub, so it is linted, and its assembling step is run on stand-in executables.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { assertHas } from "../support/expect.mjs";
import { emptyProject, npm, onPath } from "../support/npm.mjs";
import { Child } from "../support/process.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { purserBinary } from "../support/wallet.mjs";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PLATFORMS = ["linux", "darwin", "win32"].flatMap((os) => [`${os}-x64`, `${os}-arm64`]);
const PEARL_NAMES = {
  agent_runner_linux_x64: "linux-x64",
  agent_runner_linux_arm64: "linux-arm64",
  agent_runner_macos_x64: "darwin-x64",
  agent_runner_macos_arm64: "darwin-arm64",
  "agent_runner_windows_x64.exe": "win32-x64",
};

const read = (...path) => readFileSync(join(...path), "utf8");
const run = (command, args, options) => execFileSync(command, args, { encoding: "utf8", ...options });
const unpack = (tarball, path) => run("tar", ["-xzOf", tarball, path]);
const suffixOf = (platform) => (platform.startsWith("win32") ? ".exe" : "");

const version = run(purserBinary(), ["--version"], { env: {} }).trim().split(" ")[1];
const workflow = read(ROOT, ".github/workflows/release.yml");
const builds = [...workflow.matchAll(/platform: ([\w-]+), target: ([\w-]+), runner: [\w.-]+(?:, suffix: (\S+))?/g)];

/** Each stand-in holds its platform's name, in the file that the workflow's build would leave. */
async function assemble(scope, tag) {
  const [executables, out] = [tempDir(scope), tempDir(scope)];
  for (const [, platform, , suffix = ""] of builds)
    writeFileSync(join(executables, `purser-${platform}${suffix}`), platform);
  const args = [tag, "some-owner/some-name", executables, out];
  const env = { PATH: process.env.PATH };
  const exit = await new Child(scope, join(ROOT, ".github/assemble.sh"), args, { env }).exited();
  return { exit, assets: join(out, "assets"), registries: join(out, "registries") };
}

const { exit, assets, registries } = await assemble(fileScope, `v${version}`);
assertHas(exit, { code: 0 });

const tarballOf = (name) => join(registries, `${name}-${version}.tgz`);
const manifestIn = (tarball) => JSON.parse(unpack(tarball, "package/package.json"));

test("actionlint passes the workflows", async (t) => {
  const prefix = join(ROOT, "target/actionlint");
  const installed = join(prefix, "bin/actionlint");
  if (!onPath("actionlint") && !existsSync(installed)) {
    if (!onPath("micromamba")) return t.skip("NOT RUN: the workflows are unchecked; install actionlint or micromamba");
    // With shellcheck at hand, actionlint reads the `run` scripts too.
    run("micromamba", ["create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", "actionlint", "shellcheck"]);
  }
  const folder = join(ROOT, ".github/workflows");
  const files = readdirSync(folder).map((name) => join(folder, name));
  const env = { PATH: [process.env.PATH, join(prefix, "bin")].join(delimiter) };
  const actionlint = new Child(t, onPath("actionlint") ?? installed, files, { env });
  assertHas(await actionlint.exited(), { stdout: "", code: 0 });
});

test("every platform is built for its own target, with the Rust that Cargo.toml names", () => {
  const systems = { linux: "unknown-linux-musl", darwin: "apple-darwin", win32: "pc-windows-msvc" };
  const cpus = { x64: "x86_64", arm64: "aarch64" };
  const targetOf = ([os, cpu]) => `${cpus[cpu]}-${systems[os]}`;
  assert.deepEqual(
    builds.map(([, platform, target]) => [platform, target]),
    PLATFORMS.map((platform) => [platform, targetOf(platform.split("-"))]),
  );
  const [, rust] = read(ROOT, "Cargo.toml").match(/^rust-version = "(.+)"/m);
  const toolchains = [...workflow.matchAll(/(?:toolchain install |cargo \+)(\d+\.\d+)/g)].map(([, used]) => used);
  assert.deepEqual(toolchains, [rust, rust]);
});

test("a tag alone reaches no registry, and no job that can write or sign has the source", () => {
  const [head, body] = workflow.split(/^jobs:\n/m);
  assert.match(head, /^permissions: \{\}$/m);
  const jobs = body.split(/^(?=  [\w-]+:$)/m);
  const gateOf = (command) =>
    jobs.filter((job) => job.includes(command)).map((job) => job.match(/^ {4}if: (.*)/m)?.[1]);
  assert.deepEqual(gateOf("npm publish"), ["vars.PUBLISH_NPM == 'true'"]);
  assert.deepEqual(gateOf("mcp-publisher"), ["vars.PUBLISH_MCP == 'true'"]);
  for (const job of jobs.filter((job) => job.includes(": write"))) assert.doesNotMatch(job, /actions\/checkout/);
});

test("the assets have Pearl's names for the right executables, and a checksum each", () => {
  const names = readdirSync(assets).filter((name) => name !== "SHA256SUMS");
  assert.deepEqual(names.filter((name) => name.startsWith("agent_runner")).sort(), Object.keys(PEARL_NAMES).sort());
  for (const [name, platform] of Object.entries(PEARL_NAMES)) assert.equal(read(assets, name), platform);

  const checked = run("sha256sum", ["--check", "SHA256SUMS"], { cwd: assets, env: { PATH: process.env.PATH } });
  assert.deepEqual(checked.trimEnd().split("\n").sort(), names.map((name) => `${name}: OK`).sort());
});

test("no npm tarball among the assets needs anything from a registry", () => {
  const tarballs = readdirSync(assets).filter((name) => name.endsWith(".tgz"));
  assert.deepEqual(tarballs.sort(), PLATFORMS.map((platform) => `purser-npm-${platform}.tgz`).sort());
  for (const platform of PLATFORMS) {
    const [tarball, holder] = [join(assets, `purser-npm-${platform}.tgz`), `purser-wallet-${platform}`];
    assertHas(manifestIn(tarball), { optionalDependencies: { [holder]: version }, bundleDependencies: [holder] });
    assert.equal(unpack(tarball, `package/node_modules/${holder}/bin/purser${suffixOf(platform)}`), platform);
  }
});

test("the npm packages, server.json and the Olas packages agree with the executable, and each other", () => {
  const repository = { type: "git", url: "git+https://github.com/some-owner/some-name.git" };
  const shared = { version, repository, license: "Apache-2.0", private: undefined, scripts: undefined };
  for (const platform of PLATFORMS) {
    const [name, [os, cpu]] = [`purser-wallet-${platform}`, platform.split("-")];
    assertHas(manifestIn(tarballOf(name)), { ...shared, name, os: [os], cpu: [cpu] });
    assert.equal(unpack(tarballOf(name), `package/bin/purser${suffixOf(platform)}`), platform);
  }
  const [, name] = read(ROOT, "cli/Cargo.toml").match(/^name = "(.+)"/m);
  const mcpName = "io.github.some-owner/purser";
  const optionalDependencies = Object.fromEntries(PLATFORMS.map((platform) => [`${name}-${platform}`, version]));
  assertHas(manifestIn(tarballOf(name)), { ...shared, name, mcpName, optionalDependencies });

  const server = JSON.parse(read(registries, "server.json"));
  assertHas(server, { name: mcpName, version, description: /^.{1,100}$/ });
  assert.deepEqual(server.repository, { url: "https://github.com/some-owner/some-name", source: "github" });
  assertHas(server.packages[0], { registryType: "npm", identifier: name, version, transport: { type: "stdio" } });

  const olas = JSON.parse(unpack(join(assets, "purser-olas-packages.tar.gz"), "packages/packages.json"));
  assert.deepEqual(Object.keys(olas.dev), [`agent/purser/purser/${version}`, `service/purser/purser/${version}`]);
});

test("npm itself reads the tarballs that would be published", async (t) => {
  const tarballs = readdirSync(registries).filter((name) => name.endsWith(".tgz"));
  const args = ["pack", "--dry-run", "--json", ...tarballs.map((name) => join(registries, name))];
  const found = JSON.parse((await npm(args, emptyProject(t))).stdout);
  assert.deepEqual(found.map(({ filename }) => filename).sort(), tarballs.sort());
});

test("a tag that is not the version makes no release", async (t) => {
  assertHas((await assemble(t, `v${version}-other`)).exit, { code: 1, stderr: /does not name the version/ });
});
