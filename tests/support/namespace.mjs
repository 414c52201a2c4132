// A private network and process table, for programs that kill whatever holds their port or that call home.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { basename } from "node:path";
import { test } from "node:test";
import { atExit } from "./scope.mjs";

/** Set for the run inside. It names the network that was left, so that a stray value proves nothing. */
export const OUTER_NETWORK = "PURSER_TEST_OUTER_NETWORK";

const NAMESPACES = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child"];

// The shell stays as process 1: it reaps orphans, and Pearl's middleware quits if its parent is process 1.
const INIT = ["/bin/sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"; exit $?', "init"];

/**
 * Call this first in a test file. It runs the file again where loopback is the only network and its
 * own processes are the only ones, and returns only in that run. Where that cannot be had, the whole
 * file is one skipped test.
 */
export async function enterPrivateNetwork() {
  if (process.env[OUTER_NETWORK] !== undefined) return assertPrivateNetwork();

  const file = process.argv[1];
  const { flags, obstacle } = findWayIn();
  process.exitCode = flags ? await runInside(flags, file) : skip(file, obstacle);
  // With an exit code set, the process ends normally while the rest of the file still waits here.
  await new Promise(() => {});
}

/** Throws unless this process is where `enterPrivateNetwork` puts it. */
export function assertPrivateNetwork() {
  const outer = process.env[OUTER_NETWORK] ?? "";
  assert.ok(outer.startsWith("net:[") && outer !== currentNetwork(), "this must run in a private network");
  assert.deepEqual(Object.keys(networkInterfaces()), ["lo"]);
}

function currentNetwork() {
  return readlinkSync("/proc/self/ns/net");
}

/** Root needs no user namespace, and may be refused one. Anyone else becomes root inside one. */
function findWayIn() {
  if (process.platform !== "linux") return { obstacle: `this is ${process.platform}` };
  let obstacle;
  for (const flags of [NAMESPACES, ["--map-root-user", ...NAMESPACES]]) {
    const { status, error, stderr } = spawnSync("unshare", [...flags, ...INIT, "true"], { encoding: "utf8" });
    if (status === 0) return { flags };
    obstacle = error?.message ?? stderr.trim();
  }
  return { obstacle };
}

async function runInside(flags, file) {
  const env = { ...process.env, [OUTER_NETWORK]: currentNetwork() };
  // The test runner reads results from standard output, which the run inside takes over.
  const args = [...flags, ...INIT, process.execPath, ...process.execArgv, file];
  const unshare = spawn("unshare", args, { env, stdio: "inherit" });
  atExit(() => unshare.kill("SIGKILL"));
  const [code] = await once(unshare, "exit");
  return code ?? 1;
}

function skip(file, obstacle) {
  const reason = `it needs Linux namespaces, \`unshare\` and \`ip\`: ${obstacle}`;
  console.error(`\n*** SKIPPED: nothing in ${basename(file)} was tested, because ${reason} ***\n`);
  test(basename(file), { skip: reason }, () => {});
  return 0;
}
