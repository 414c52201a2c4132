// The version, the help and shell completions.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertHas } from "../support/expect.mjs";
import { Child } from "../support/process.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { purserBinary } from "../support/wallet.mjs";

const env = { HOME: tempDir(fileScope) };
const attempt = (...args) => new Child(fileScope, purserBinary(), args, { env }).exited();

async function purser(...args) {
  const exit = await attempt(...args);
  assertHas(exit, { code: 0, stderr: "" });
  return exit.stdout;
}

/** The indented lines under a heading of the help. */
function section(help, heading) {
  const [, body = ""] = help.match(RegExp(`^${heading}\n((?: +.*\n?)+)`, "m")) ?? [];
  return body.split("\n").filter((line) => line.trim());
}

/** Gives the path and the help of a command, and of all those below it. */
async function* commands(path = []) {
  const help = await purser(...path, "--help");
  yield [path, help];
  const names = section(help, "Commands:").map((line) => line.match(/^ {2}(\S+)/)?.[1]);
  for (const name of names.filter((name) => name && name !== "help")) yield* commands([...path, name]);
}

test("--version gives the workspace's version", async () => {
  const [, version] = readFileSync(new URL("../../Cargo.toml", import.meta.url), "utf8").match(/^version = "(.+)"/m);
  assert.equal(await purser("--version"), `purser ${version}\n`);
});

test("every command's help has an example of that command", async () => {
  const seen = [];
  for await (const [path, help] of commands()) {
    const name = path.join(" ");
    const examples = section(help, "Example:");
    for (const line of examples) assert.match(line, /^ +purser\b/, name);
    assert.ok(examples.join("\n").includes(`purser ${name}`), `\`purser ${name}\` has no example:\n${help}`);
    seen.push(name);
  }
  for (const name of ["unlock", "lock", "completions", "key export"]) assert.ok(seen.includes(name), name);
});

test("there are completions for five shells", async () => {
  for (const shell of ["bash", "zsh", "fish", "powershell", "elvish"]) {
    assert.match(await purser("completions", shell), /daily-cap/, shell);
  }
  assertHas(await attempt("completions", "csh"), { code: 2, stdout: "", stderr: /bash/ });
});

test("bash completes commands, subcommands and flags", async (t) => {
  const script = `${await purser("completions", "bash")}
    [[ $(complete -p purser) =~ -F\\ ([^ ]+) ]]
    COMP_WORDS=(purser "$@") COMP_CWORD=$#
    "\${BASH_REMATCH[1]}" purser "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"
    echo "\${COMPREPLY[*]}"`;
  const complete = (...words) => new Child(t, "/bin/bash", ["-s", "--", ...words], { env, input: script }).exited();
  assertHas(await complete("unl"), { stdout: "unlock\n", stderr: "" });
  assertHas(await complete("policy", "ap"), { stdout: "apply\n" });
  assertHas(await complete("init", "--dai"), { stdout: "--daily-cap\n" });
});
