// Purser as npm installs it, from tarballs packed on the spot. No registry is ever asked: the names are not ours.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { tempDir } from "./scope.mjs";
import { purserBinary } from "./wallet.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/**
 * @typedef {object} Installation
 * @property {string} dir Holds `node_modules`. npx finds the package only from here, so it must be the cwd.
 * @property {Record<string, string>} env A whole environment, whose `HOME` is empty. npm's cache is elsewhere.
 * @property {{ command: string, args: string[] }} npx Purser's own arguments go after `args`.
 */

export const PACK = fileURLToPath(new URL("../../cli/npm/pack.mjs", import.meta.url));

const run = promisify(execFile);

/**
 * Packs the executable under test, and installs it in an empty folder outside the checkout.
 * @param {Scope} scope
 * @param {{ executable?: string }} [options] Another executable to pack.
 * @returns {Promise<Installation>}
 */
export async function installFromTarballs(scope, { executable = purserBinary() } = {}) {
  const tarballs = await pack(tempDir(scope), [executable]);
  const { dir, env } = emptyProject(scope);
  await npm(["install", ...tarballs], { dir, env });
  return { dir, env, npx: { command: onPath("npx"), args: ["--offline", "purser-wallet"] } };
}

/**
 * Runs the packing script, and gives the tarballs' paths, the launcher's last.
 * @param {string} out
 * @param {string[]} args
 */
export async function pack(out, args) {
  const { stdout } = await run(process.execPath, [PACK, "--fast", "--out", out, ...args]);
  return stdout.trimEnd().split("\n");
}

/**
 * A folder to install into, and an environment in which npm is offline and has none of the user's settings.
 * @param {Scope} scope
 */
export function emptyProject(scope) {
  const root = tempDir(scope);
  const [dir, home, tmp] = ["project", "home", "tmp"].map((name) => join(root, name));
  for (const folder of [dir, home, tmp]) mkdirSync(folder);
  // Without it, npm would take any project above this folder for its own.
  writeFileSync(join(dir, "package.json"), "{}\n");
  const env = {
    HOME: home,
    TMPDIR: tmp,
    PATH: [dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    npm_config_cache: join(root, "npm-cache"),
    npm_config_prefix: join(root, "npm-global"),
    npm_config_globalconfig: join(root, "npmrc"),
    npm_config_offline: "true",
    npm_config_registry: "http://127.0.0.1:1/",
    npm_config_update_notifier: "false",
    npm_config_audit: "false",
    npm_config_fund: "false",
  };
  return { dir, env };
}

/**
 * @param {string[]} args
 * @param {{ dir: string, env: Record<string, string> }} project
 */
export function npm(args, { dir, env }) {
  return run(onPath("npm"), args, { cwd: dir, env });
}

/**
 * Where a program is on the developer's PATH, which children do not get.
 * @param {string} name
 * @returns {string | undefined}
 */
export function onPath(name) {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
}
