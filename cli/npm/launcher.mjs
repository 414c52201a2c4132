#!/usr/bin/env node
// Runs the executable in this platform's package, and stands in for it: same streams, signals and ending.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";

const WINDOWS = process.platform === "win32";
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const WATCH_MS = 250;

const require = createRequire(import.meta.url);
const executable = findExecutable();
const npxIsGone = startedByNpx() ? watchNpx() : undefined;

const env = { ...process.env, PURSER_LAUNCHER_PID: String(process.pid) };
// A launcher further down the line was not started by this npx.
delete env.npm_lifecycle_event;

// Before the child exists, so that no signal can end the launcher alone.
for (const signal of SIGNALS) process.on(signal, forward);
const child = spawn(executable, process.argv.slice(2), { stdio: "inherit", env });
child.on("error", (error) => fail(`cannot run ${executable}: ${error.message}`));
child.on("exit", endLikeChild);

const watch = npxIsGone && setInterval(() => npxIsGone() && stop(), WATCH_MS);

function findExecutable() {
  const { name, version, optionalDependencies = {} } = require("./package.json");
  const platform = `${process.platform}-${process.arch}`;
  const holder = `${name}-${platform}`;
  if (!(holder in optionalDependencies)) {
    fail(`this package has no executable for ${platform}. Build one from the source with \`cargo install\`.`);
  }
  let found, path;
  try {
    found = require(`${holder}/package.json`).version;
    path = require.resolve(`${holder}/bin/purser${WINDOWS ? ".exe" : ""}`);
  } catch {
    fail(
      `the package ${holder}, which holds the executable, is missing. Install ${name} again on this machine, ` +
        "without --omit=optional or --no-optional.",
    );
  }
  if (found !== version) fail(`${holder} is version ${found}, but ${name} is ${version}. Install ${name} again.`);
  return path;
}

function stop() {
  clearInterval(watch);
  child.kill("SIGTERM");
}

function forward(signal) {
  // The same signal may have ended npx, and the child need not hear of that too.
  clearInterval(watch);
  // A Windows console tells every process itself, and `kill` there would cut the child's clean stop short.
  if (WINDOWS) return;
  // So does a terminal's Ctrl-C. Where we cannot tell, the child gets two, which it must take as one.
  if (signal === "SIGINT" && statusOf(process.pid)?.inForeground && process.stdin.isTTY) return;
  child.kill(signal);
}

function endLikeChild(code, signal) {
  if (signal === null) process.exit(code);
  // What a shell would report, for a signal that Node ignores or keeps for itself.
  if (signal !== "SIGPIPE" && signal !== "SIGUSR1") {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exit(128 + constants.signals[signal]);
}

/** Any other parent may leave on purpose, as a shell does after `purser sidecar &`. */
function startedByNpx() {
  const { npm_lifecycle_event: event, npm_lifecycle_script: script = "" } = process.env;
  return event === "npx" && /^["']?purser\b/.test(script);
}

/**
 * npx runs us through a shell, and some shells stay in between. Then a signal to npx ends only the shell, and a
 * SIGKILL ends only npx. Gives a function that says whether either has happened.
 */
function watchNpx() {
  const parent = process.ppid;
  const before = statusOf(parent);
  const parentIsShell = before !== undefined && !before.name.startsWith("npm");
  return () => {
    if (WINDOWS) return !isAlive(parent);
    if (process.ppid !== parent) return true;
    return parentIsShell && (statusOf(parent) ?? before).parent !== before.parent;
  };
}

/** Linux only. */
function statusOf(pid) {
  try {
    const [, name, rest] = readFileSync(`/proc/${pid}/stat`, "utf8").match(/\((.*)\) (.*)/s);
    const [, parent, group, , , foregroundGroup] = rest.split(" ");
    return { name, parent, inForeground: group === foregroundGroup };
  } catch {
    return undefined;
  }
}

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code !== "ESRCH";
  }
}

function fail(message) {
  console.error(`purser: ${message}`);
  process.exit(1);
}
