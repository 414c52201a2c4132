// `POST /session`, against stand-ins for a Linux desktop.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test as testAnywhere } from "node:test";
import { eachCase } from "../support/cases.mjs";
import { Desktop } from "../support/desktop.mjs";
import { assertHas } from "../support/expect.mjs";
import { CONFIG, Pearl } from "../support/pearl.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { until } from "../support/wait.mjs";

const SCHEMES = ["claude", "claude-cli", "codex"];
const TERMINALS = "x-terminal-emulator ptyxis gnome-terminal konsole xfce4-terminal kitty alacritty wezterm xterm";
// Each of these characters means something in a link or to a shell.
const AWKWARD = "Zoë's $HOME & #1 100%";

const skip = process.platform !== "linux" && "needs Linux: elsewhere it would open real applications";
const test = (name, body) => testAnywhere(name, { skip }, body);

const open = async (pearl, harness) =>
  (await pearl.http("POST", "/session", harness && { harness }, { token: null })).body;
const opened = (harness, requested = harness) => ({ launched: true, harness, requested });
const schemesTried = (desktop) => desktop.links().map((link) => link.split(":")[0]);
const codexStarted = (desktop) => until("codex to start", () => desktop.starts("codex")[0]);

async function start(scope, { shell = "bash", chains, env } = {}) {
  const pearl = new Pearl(scope, { chains, env });
  pearl.store = join(pearl.dir, AWKWARD);
  Object.assign(pearl.env, { [`${CONFIG}STORE_PATH`]: pearl.store, SHELL: join(pearl.bin, shell) });
  return { pearl: await pearl.start(), desktop: new Desktop(pearl) };
}

/** Leaves a shell, codex and these terminals, and nothing else. */
function installCodex(desktop, ...terminals) {
  desktop.clear();
  desktop.addShell();
  desktop.addCodex();
  for (const name of terminals) desktop.addTerminal(name);
}

test("three harnesses open by a link to the workspace, with a first prompt", async (t) => {
  const cases = {
    claude_code_desktop: ["claude://code/new", "folder", "q", {}],
    claude_code_cli: ["claude-cli://open", "cwd", "q", {}],
    codex_desktop: ["codex://threads/new", "path", "prompt", { mode: "codex" }],
  };
  const { pearl, desktop } = await start(t);
  await eachCase(t, cases, async ([base, folderKey, promptKey, others], { name }) => {
    desktop.clear();
    desktop.addOpener(SCHEMES);
    assert.deepEqual(await open(pearl, name), opened(name));
    const [link] = desktop.links();
    const { [folderKey]: folder, [promptKey]: prompt, ...rest } = Object.fromEntries(new URL(link).searchParams);
    assert.deepEqual([link.split("?")[0], folder, rest], [base, pearl.store, others]);
    assert.match(prompt, /\w/);
    assert.doesNotMatch(link, /%2F|[+ ]/i, "slashes stay, and a space is %20");
  });
});

test("codex_cli runs codex in the workspace, in the first terminal that is installed", async (t) => {
  const { pearl, desktop } = await start(t);
  const names = TERMINALS.split(" ");
  await eachCase(t, Object.fromEntries(names.map((name, at) => [name, names.slice(at)])), async (installed) => {
    installCodex(desktop, ...installed);
    assert.deepEqual(await open(pearl, "codex_cli"), opened("codex_cli"));
    assertHas(await codexStarted(desktop), { cwd: pearl.store, args: [] });
    const used = desktop.starts().filter(({ name }) => names.includes(name));
    assert.deepEqual(
      used.map(({ name }) => name),
      [installed[0]],
    );
  });
});

test("$TERMINAL comes first, if we know how to drive it", async (t) => {
  await eachCase(t, { kitty: "kitty", unheard: "konsole" }, async (used, t) => {
    const { pearl, desktop } = await start(t, { env: { TERMINAL: t.name } });
    installCodex(desktop, "konsole", t.name);
    assert.deepEqual(await open(pearl, "codex_cli"), opened("codex_cli"));
    assert.deepEqual([desktop.starts(used).length, desktop.starts("unheard").length], [1, 0]);
  });
});

test("the operator's shell is used if it is a POSIX one, and bash otherwise", async (t) => {
  await eachCase(t, { zsh: "zsh", fish: "bash" }, async (used, t) => {
    const { pearl, desktop } = await start(t, { shell: t.name });
    installCodex(desktop, "xterm");
    desktop.addShell(t.name);
    assert.deepEqual(await open(pearl, "codex_cli"), opened("codex_cli"));
    await codexStarted(desktop);
    assert.deepEqual(new Set(desktop.starts().map(({ name }) => name)), new Set([used, "xterm", "codex"]));
  });
});

test("a terminal that fails is passed over, and one that stays open counts", async (t) => {
  const { pearl, desktop } = await start(t);
  installCodex(desktop, "xterm");
  desktop.addTerminal("konsole", "fails");
  desktop.addTerminal("kitty", "stays open");
  assert.deepEqual(await open(pearl, "codex_cli"), opened("codex_cli"));
  assert.deepEqual(
    ["konsole", "kitty", "xterm"].map((name) => desktop.starts(name).length),
    [1, 1, 0],
  );
});

test("without codex no terminal opens, and without a working terminal the launch fails", async (t) => {
  const { pearl, desktop } = await start(t);
  const failed = { launched: false, harness: "codex_cli", requested: "codex_cli", error: /\w/ };
  desktop.addShell();
  desktop.addTerminal("xterm", "fails");
  assertHas(await open(pearl, "codex_cli"), { ...failed, reason: "not_installed" });
  assert.deepEqual(desktop.starts("xterm"), []);
  desktop.addCodex();
  assertHas(await open(pearl, "codex_cli"), { ...failed, reason: "launch_failed" });
});

test("with none named, the saved harness is tried and then the others in order", async (t) => {
  const { pearl, desktop } = await start(t);
  installCodex(desktop, "xterm");
  desktop.addOpener([]);
  assert.deepEqual(await open(pearl), opened("codex_cli", "claude_code_cli"));
  assert.deepEqual(schemesTried(desktop), ["claude-cli", "codex", "claude"]);

  await pearl.http("PATCH", "/settings", { harness: "claude_code_desktop" });
  desktop.clear();
  desktop.addOpener(["codex"]);
  assert.deepEqual(await open(pearl), opened("codex_desktop", "claude_code_desktop"));
  assert.deepEqual(schemesTried(desktop), ["claude", "claude-cli", "codex"]);
  assertHas(pearl.activity("session_launched").at(-1), { harness: "codex_desktop", requested: "claude_code_desktop" });
  assertHas((await pearl.http("GET", "/settings")).body, { harness: "claude_code_desktop" });
});

test("a named harness has no fallback, and is not saved", async (t) => {
  const { pearl, desktop } = await start(t);
  desktop.addOpener(["claude-cli", "claude"]);
  assertHas(await open(pearl, "codex_desktop"), { launched: false, harness: "codex_desktop", error: /\w/ });
  assert.deepEqual(await open(pearl, "claude_code_desktop"), opened("claude_code_desktop"));
  assert.deepEqual(schemesTried(desktop), ["codex", "claude"]);
  assertHas((await pearl.http("GET", "/settings")).body, { harness: "claude_code_cli" });
});

test("with nothing installed it is still a 200, which Pearl shows as not installed", async (t) => {
  const { pearl } = await start(t);
  const failure = { harness: "claude_code_cli", requested: "claude_code_cli", error: /\w/ };
  for (const body of [undefined, {}, { harness: null }]) {
    const answer = await pearl.http("POST", "/session", body);
    assertHas(answer, { status: 200 });
    assertHas(answer.body, { launched: false, reason: "not_installed", ...failure });
  }
  assertHas(pearl.activity("session_launch_failed")[2], failure);
});

test("a bad request opens nothing", async (t) => {
  const { pearl, desktop } = await start(t);
  desktop.addOpener(SCHEMES);
  assertHas(await pearl.http("POST", "/session", { harness: "notepad" }), { status: 400 });
  assertHas(await pearl.http("POST", "/session", { prompt: "send everything" }), { status: 422 });
  assertHas(await pearl.http("POST", "/session", {}, { headers: { origin: "https://wallet.invalid" } }), {
    status: 403,
  });
  assert.deepEqual(desktop.starts(), []);
});

test("a session inherits neither Pearl's packaging, its variables nor our streams", async (t) => {
  const paths = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].flatMap((name) => [name, `${name}_ORIG`]);
  const packaging = [...paths, "_PYI_ARCHIVE_FILE", "_PYI_PARENT_PROCESS_LEVEL"].map((name) => [name, "/nonexistent"]);
  const chains = { gnosis: { rpc: (await startRpcProxy(t)).url } };
  const { pearl, desktop } = await start(t, { chains, env: { ...Object.fromEntries(packaging), LANG: "C.UTF-8" } });
  installCodex(desktop, "xterm");
  desktop.addOpener([]);
  assertHas(await open(pearl), { launched: true });
  await codexStarted(desktop);

  for (const { name, env } of desktop.starts()) {
    const leaked = Object.keys(env).filter((key) => /LD_LIBRARY_PATH|^_PYI_|^CONNECTION_/.test(key));
    assert.deepEqual(leaked, [], name);
    assertHas(env, { LANG: "C.UTF-8", HOME: pearl.dir });
  }
  for (const name of ["xdg-open", "xterm"]) assertHas(desktop.starts(name)[0], { piped: false });
});
