#!/usr/bin/env node
// Builds the npm tarballs from executables that are already built. Needs `tar`, and contacts nothing.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { createGzip } from "node:zlib";

const PLATFORMS = ["linux", "darwin", "win32"].flatMap((os) => [`${os}-x64`, `${os}-arm64`]);

const USAGE = `Usage: node cli/npm/pack.mjs [OPTIONS] [PLATFORM=]EXECUTABLE...

Prints the path of each tarball, the launcher's last. It depends only on the platforms given.

  PLATFORM                 ${PLATFORMS.join(", ")} [default: this one]
  --out DIR                where the tarballs go [default: target/npm]
  --bundle                 make one tarball that holds the executables, and installs with no registry
  --repository OWNER/NAME  name this GitHub repository in the packages, and write the MCP registry's server.json
  --fast                   do not compress`;

const OPTIONS = {
  out: { type: "string" },
  bundle: { type: "boolean" },
  repository: { type: "string" },
  fast: { type: "boolean" },
  help: { type: "boolean", short: "h" },
};

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

try {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (values.help) console.log(USAGE);
  else await pack(executablesIn(positionals), values);
} catch (error) {
  console.error(`pack: ${error.message}`);
  process.exitCode = 1;
}

async function pack(executables, { out = join(ROOT, "target/npm"), bundle, repository, fast }) {
  // The template is private, so that no one publishes it without a version or an executable.
  const { private: _, ...template } = JSON.parse(source("cli/npm/package.json"));
  const github = repository === undefined ? undefined : gitHubNames(repository);
  const shared = {
    version: workspaceField("version"),
    license: workspaceField("license"),
    // npm refuses provenance unless this is the repository whose workflow publishes.
    repository: github && { type: "git", url: `git+${github.url}.git` },
  };

  const holders = [...executables].map(([platform, path]) => platformPackage(template.name, shared, platform, path));
  const names = holders.map(({ manifest }) => manifest.name);
  const manifest = {
    ...template,
    ...shared,
    mcpName: github?.mcpName,
    optionalDependencies: Object.fromEntries(names.map((name) => [name, shared.version])),
    bundleDependencies: bundle ? names : undefined,
  };
  const launcher = npmPackage(manifest, [
    { name: "launcher.mjs", content: source("cli/npm/launcher.mjs"), mode: 0o755 },
    { name: "README.md", content: source("cli/npm/README.md") },
    ...(bundle ? holders.flatMap(asBundled) : []),
  ]);

  fs.mkdirSync(out, { recursive: true });
  for (const each of bundle ? [launcher] : [...holders, launcher]) console.log(await writeTarball(each, out, fast));
  if (github) fs.writeFileSync(join(out, "server.json"), asJson(serverJson(github, shared.version)));
}

function executablesIn(args) {
  if (args.length === 0) throw new Error(`name at least one executable\n\n${USAGE}`);
  const executables = new Map();
  for (const arg of args) {
    const [, platform = `${process.platform}-${process.arch}`, path] = arg.match(/^(?:([\w-]+)=)?(.*)$/s);
    if (!PLATFORMS.includes(platform)) throw new Error(`${platform} is not one of ${PLATFORMS.join(", ")}`);
    if (executables.has(platform)) throw new Error(`${platform} is given twice`);
    if (!fs.statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`${path} is not a file`);
    executables.set(platform, path);
  }
  return executables;
}

function gitHubNames(repository) {
  const [, owner] = repository.match(/^([\w-]+)\/[\w.-]+$/) ?? [];
  if (!owner) throw new Error(`--repository takes OWNER/NAME, not "${repository}"`);
  return { url: `https://github.com/${repository}`, mcpName: `io.github.${owner}/purser` };
}

function workspaceField(name) {
  const table = source("Cargo.toml")
    .split(/^(?=\[)/m)
    .find((text) => text.startsWith("[workspace.package]"));
  const [, value] = table?.match(new RegExp(`^${name} *= *"(.+)"`, "m")) ?? [];
  if (!value) throw new Error(`Cargo.toml has no workspace.package.${name}`);
  return value;
}

function platformPackage(launcherName, shared, platform, path) {
  const [os, cpu] = platform.split("-");
  const manifest = {
    name: `${launcherName}-${platform}`,
    description: `The ${platform} executable of ${launcherName}`,
    ...shared,
    // No `libc`: a released Linux executable is static.
    os: [os],
    cpu: [cpu],
    preferUnplugged: true,
  };
  const name = os === "win32" ? "bin/purser.exe" : "bin/purser";
  return npmPackage(manifest, [{ name, content: fs.readFileSync(path), mode: 0o755 }]);
}

function npmPackage(manifest, files) {
  const usual = [
    { name: "package.json", content: asJson(manifest) },
    { name: "LICENSE", content: source("LICENSE") },
  ];
  return { manifest, files: [...usual, ...files] };
}

function asBundled({ manifest, files }) {
  return files.map((file) => ({ ...file, name: `node_modules/${manifest.name}/${file.name}` }));
}

/** Not `npm pack`, which always compresses as hard as it can: too slow for a debug build. */
async function writeTarball({ manifest, files }, out, fast) {
  const tarball = resolve(out, `${manifest.name}-${manifest.version}.tgz`);
  const stage = fs.mkdtempSync(join(tmpdir(), "purser-pack-"));
  try {
    for (const { name, content, mode = 0o644 } of files) {
      const path = join(stage, "package", name);
      fs.mkdirSync(dirname(path), { recursive: true });
      fs.writeFileSync(path, content);
      fs.chmodSync(path, mode);
    }
    // Files only, as in npm's own tarballs. The variable keeps macOS from adding `._` files.
    const args = ["--format=ustar", "-cf", "package.tar", ...files.map(({ name }) => `package/${name}`)];
    execFileSync("tar", args, { cwd: stage, env: { ...process.env, COPYFILE_DISABLE: "1" } });
    const gzip = createGzip({ level: fast ? 0 : 9, chunkSize: 1 << 20 });
    await pipeline(fs.createReadStream(join(stage, "package.tar")), gzip, fs.createWriteStream(tarball));
  } finally {
    fs.rmSync(stage, { recursive: true, force: true });
  }
  return tarball;
}

function serverJson({ mcpName, url }, version) {
  const { $schema, packages, ...rest } = JSON.parse(source("cli/server.json"));
  const repository = { url, source: "github" };
  return { $schema, name: mcpName, version, repository, ...rest, packages: packages.map((p) => ({ ...p, version })) };
}

function source(path) {
  return fs.readFileSync(join(ROOT, path), "utf8");
}

function asJson(value) {
  return `${JSON.stringify(value, null, 2)}\n`;
}
