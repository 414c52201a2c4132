// Provisioning among the files that it finds: skills, other encodings, broken configs and links.
import assert from "node:assert/strict";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { Child } from "../support/process.mjs";
import { pythonProgram } from "../support/python.mjs";
import { fileScope, tempDir } from "../support/scope.mjs";
import { Wallet } from "../support/wallet.mjs";

const [MCP, CODEX, SETTINGS] = [".mcp.json", ".codex/config.toml", ".claude/settings.json"];
const ROOTS = [".claude", ".agents"];
const SKILL = ".claude/skills/pearl-connect";
const SKILLS = fileURLToPath(new URL("../../skills", import.meta.url));

// Setup needs only a home's path, so this one has no wallet and no sidecar.
const wallet = new Wallet(fileScope, "");
const setup = (dir) => wallet.cliJson("setup", dir);
const read = (dir, name) => fs.readFileSync(join(dir, name), "utf8");

/** Everything under `dir` by relative path: a file's text, or a link's target. No link is followed. */
function treeOf(dir, folder = "") {
  const parts = fs.readdirSync(join(dir, folder), { withFileTypes: true }).map((entry) => {
    const name = join(folder, entry.name);
    if (entry.isDirectory()) return treeOf(dir, name);
    return { [name]: entry.isSymbolicLink() ? { link: fs.readlinkSync(join(dir, name)) } : read(dir, name) };
  });
  return Object.assign({}, ...parts);
}

/** The inverse of `treeOf`, which also takes bytes. Gives `dir`. */
function lay(dir, tree) {
  for (const [name, content] of Object.entries(tree)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    if (typeof content.link === "string") fs.symlinkSync(content.link, join(dir, name));
    else fs.writeFileSync(join(dir, name), content);
  }
  return dir;
}

/** What setup makes of a folder that holds `tree`. */
async function provisioned(scope, tree) {
  const dir = lay(tempDir(scope), tree);
  await setup(dir);
  return treeOf(dir);
}

const mapValues = (tree, change) => Object.fromEntries(Object.entries(tree).map(([name, it]) => [name, change(it)]));
const only = (tree, keep) => Object.fromEntries(Object.entries(tree).filter(([name]) => keep(name)));
const assertSettled = async (dir) => assertHas(await setup(dir), { changed: [] });

const FRESH = await provisioned(fileScope, {});

test("both harnesses get the repository's skills, with lib beside them", () => {
  const sources = Object.entries(only(treeOf(SKILLS), (name) => !name.includes("__pycache__")));
  const copies = ROOTS.flatMap((root) =>
    sources.map(([name, text]) => [join(root, name.startsWith("lib/") ? "" : "skills", name), text]),
  );
  const installed = only(FRESH, (name) => /^\.(claude|agents)\/(skills|lib)\//.test(name));
  assert.deepEqual(installed, Object.fromEntries(copies));
});

test("each copy of the client finds its own lib", async (t) => {
  const dir = lay(tempDir(t), FRESH);
  for (const root of ROOTS) {
    const env = { PYTHONPATH: join(dir, root, "skills/pearl-connect/scripts") };
    const args = ["-c", "import signer_client, purser_client; print(purser_client.__file__)"];
    const exit = await new Child(t, pythonProgram("python"), args, { env }).exited();
    assertHas(exit, { code: 0, stdout: `${join(dir, root, "lib/purser_client/__init__.py")}\n` });
  }
});

test("our skills are restored and pruned, and the user's skills and modules stay", async (t) => {
  await eachCase(t, { "Claude Code": ".claude", Codex: ".agents" }, async (root, t) => {
    const theirs = {
      [`${root}/skills/mine/SKILL.md`]: "Mine.\n",
      [`${root}/skills/pearl-connect-notes/SKILL.md`]: "Named like ours.\n",
      [`${root}/lib/mine.py`]: "MINE = 1\n",
      [`${root}/lib/package/__init__.py`]: "",
    };
    const outdated = {
      [`${root}/skills/pearl-connect/SKILL.md`]: "An older skill.\n",
      [`${root}/skills/pearl-connect/scripts/retired.py`]: "",
      [`${root}/skills/pearl-connect/references/retired.md`]: "",
      [`${root}/lib/purser_client/signer.py`]: "OLD = 1\n",
    };
    assert.deepEqual(await provisioned(t, { ...theirs, ...outdated }), { ...FRESH, ...theirs });
  });
});

test("a file's encoding and line endings make no difference", async (t) => {
  const theirs = {
    "CLAUDE.md": "# Zoë's notes 🔑\n\n<!-- purser:begin -->\nAn old brief.\n<!-- purser:end -->\n\nMore.\n",
    "AGENTS.md": "<!-- purser:begin -->\nAn old brief.\n<!-- purser:end -->\n",
    [MCP]: '{\n  "mcpServers": { "zoë": { "command": "🔑" } }\n}\n',
    [CODEX]: '# Zoë\'s settings 🔑\nmodel = "mine"\n',
    [SETTINGS]: '{\n  "model": "zoë"\n}\n',
    ".gitignore": ".venv/\nzoë/\n",
  };
  const crlf = (text) => text.replaceAll("\n", "\r\n");
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
  const encodings = {
    "UTF-8 with a BOM": (text) => `\ufeff${text}`,
    CRLF: crlf,
    "UTF-16LE": utf16,
    "UTF-16BE": (text) => utf16(text).swap16(),
    "UTF-16LE and CRLF, as PowerShell writes": (text) => utf16(crlf(text)),
  };
  const expected = await provisioned(t, theirs);
  // These lack nothing, but git and the harnesses could not read them if they were left as they are.
  const resaved = only(expected, (name) => name in theirs);
  await eachCase(t, encodings, async (encode, t) => {
    for (const files of [theirs, resaved]) {
      const dir = lay(tempDir(t), mapValues(files, encode));
      await setup(dir);
      const withLf = mapValues(treeOf(dir), (text) => text.replaceAll("\r\n", "\n"));
      assert.deepEqual(withLf, expected);
      await assertSettled(dir);
    }
  });
});

test("a config that cannot be merged is set aside, reported and replaced", async (t) => {
  const cases = {
    ".mcp.json is cut short": [MCP, '{"mcpServers": {'],
    ".mcp.json is a list": [MCP, "[]"],
    ".mcp.json is not text": [MCP, Buffer.from([0x7b, 0xc3, 0x28, 0x00, 0xff])],
    "mcpServers is a list": [MCP, '{"mcpServers": ["mine"]}'],
    "config.toml is cut short": [CODEX, "[mcp_servers\n"],
    "mcp_servers is a string": [CODEX, 'mcp_servers = "mine"\n'],
    "sandbox_workspace_write is a boolean": [CODEX, "sandbox_workspace_write = true\n"],
    "settings.json is cut short": [SETTINGS, '{"model": '],
    "permissions is a list": [SETTINGS, '{"permissions": ["mine"]}'],
  };
  await eachCase(t, cases, async ([name, content], t) => {
    const dir = lay(tempDir(t), { [name]: content });
    const { changed, notes } = await setup(dir);
    assert.ok(changed.includes(name), changed.join("\n"));
    assert.ok(notes.join("\n").includes(`${name}.bak`), notes.join("\n"));
    assert.deepEqual(fs.readFileSync(join(dir, `${name}.bak`)), Buffer.from(content));
    assert.deepEqual(treeOf(dir), { ...FRESH, [`${name}.bak`]: content.toString() });
    await assertSettled(dir);
  });
});

test("no backup is ever overwritten", async (t) => {
  const dir = tempDir(t);
  const backups = { [`${MCP}.bak`]: "{first", [`${MCP}.bak.1`]: "{second", [`${MCP}.bak.2`]: "{third" };
  for (const [backup, text] of Object.entries(backups)) {
    const { notes } = await setup(lay(dir, { [MCP]: text }));
    assert.ok(notes.join("\n").includes(backup), notes.join("\n"));
  }
  assert.deepEqual(treeOf(dir), { ...FRESH, ...backups });
});

test("a dangling link counts as an earlier backup", async (t) => {
  const earlier = { [`${MCP}.bak`]: { link: "gone" } };
  assert.deepEqual(await provisioned(t, { ...earlier, [MCP]: "{" }), { ...FRESH, ...earlier, [`${MCP}.bak.1`]: "{" });
});

// Each would be merged or pruned if a link to it were followed.
const ELSEWHERE = { "text.md": "Mine.\n", "config.json": "{}\n", "config.toml": "", "folder/SKILL.md": "Mine.\n" };

/** Provisions a folder in which `name` links to `target` in a neighbour, and checks that the neighbour is as it was. */
async function provisionWithLink(t, name, target, { relative = false } = {}) {
  const dir = join(tempDir(t), "project");
  // Its path starts with the workspace's, which fools a comparison of strings.
  const neighbour = lay(`${dir}-other`, ELSEWHERE);
  const link = join(relative ? `${"../".repeat(name.split("/").length)}project-other` : neighbour, target);
  const listing = () => fs.readdirSync(neighbour, { recursive: true }).sort();
  const before = listing();
  await setup(lay(dir, { [name]: { link } }));
  assert.deepEqual([treeOf(neighbour), listing()], [ELSEWHERE, before]);
  return { dir, link };
}

const LINKS = {
  absolute: (target) => [target],
  relative: (target) => [target, { relative: true }],
  dangling: () => ["missing"],
};

test("a link that leaves the workspace or dangles is set aside, and not followed", async (t) => {
  const folders = [".claude", ".codex", ".claude/skills", ".agents/lib", SKILL];
  const targets = {
    "CLAUDE.md": "text.md",
    ".gitignore": "text.md",
    [MCP]: "config.json",
    [SETTINGS]: "config.json",
    [CODEX]: "config.toml",
    ...Object.fromEntries(folders.map((name) => [name, "folder"])),
  };
  await eachCase(t, targets, (target, outer) =>
    eachCase(outer, LINKS, async (kind, t) => {
      const { dir, link } = await provisionWithLink(t, outer.name, ...kind(target));
      assert.deepEqual(treeOf(dir), { ...FRESH, [`${outer.name}.bak`]: { link } });
      await assertSettled(dir);
    }),
  );
});

test("nor is such a link followed inside one of our skills", async (t) => {
  const targets = { "SKILL.md": "text.md", scripts: "folder", retired: "folder" };
  await eachCase(t, targets, (target, outer) =>
    eachCase(outer, LINKS, async (kind, t) => {
      const name = `${SKILL}/${outer.name}`;
      const { dir } = await provisionWithLink(t, name, ...kind(target));
      // A backup here is also a stale file, so it may stay or go, as long as the next run agrees.
      const withoutBackup = only(treeOf(dir), (path) => path !== `${name}.bak`);
      assert.deepEqual(withoutBackup, FRESH);
      await assertSettled(dir);
    }),
  );
});

test("one brief serves both names when one links to the other", async (t) => {
  const { "CLAUDE.md": brief } = await provisioned(t, { "CLAUDE.md": "Mine.\n" });
  const cases = {
    "AGENTS.md to CLAUDE.md": () => ["CLAUDE.md", { "AGENTS.md": { link: "CLAUDE.md" } }],
    "CLAUDE.md to AGENTS.md": () => ["AGENTS.md", { "CLAUDE.md": { link: "AGENTS.md" } }],
    "by an absolute path": (dir) => ["CLAUDE.md", { "AGENTS.md": { link: join(dir, "CLAUDE.md") } }],
    "both to a third": () => ["docs/a.md", { "CLAUDE.md": { link: "docs/a.md" }, "AGENTS.md": { link: "CLAUDE.md" } }],
  };
  await eachCase(t, cases, async (layout, t) => {
    const dir = tempDir(t);
    const [file, links] = layout(dir);
    await setup(lay(dir, { [file]: "Mine.\n", ...links }));
    assert.deepEqual(treeOf(dir), { ...FRESH, [file]: brief, ...links });
    await assertSettled(dir);
  });
});

test("a skills folder that both harnesses share stays shared", async (t) => {
  const theirs = { ".claude/skills/mine/SKILL.md": "Mine.\n", ".agents/skills": { link: "../.claude/skills" } };
  const dir = lay(tempDir(t), theirs);
  await setup(dir);
  assert.deepEqual(treeOf(dir), { ...only(FRESH, (name) => !name.startsWith(".agents/skills/")), ...theirs });
  await assertSettled(dir);
});

test("a workspace may itself be reached through a link", async (t) => {
  const inner = { "AGENTS.md": { link: "CLAUDE.md" } };
  const dir = lay(tempDir(t), { "CLAUDE.md": FRESH["CLAUDE.md"], ...inner });
  await setup(join(lay(tempDir(t), { shortcut: { link: dir } }), "shortcut"));
  assert.deepEqual(treeOf(dir), { ...FRESH, ...inner });
});
