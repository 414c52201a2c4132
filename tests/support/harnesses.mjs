// The real Claude Code and Codex, each with a scratch home, opened in a folder that the user has trusted.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { serve } from "./http.mjs";
import { LAST_WORDS, startModel } from "./model.mjs";
import { assertPrivateNetwork } from "./namespace.mjs";
import { Child } from "./process.mjs";
import { tempDir } from "./scope.mjs";

/** @typedef {import("./model.mjs").Call} Call */

const MODULES = fileURLToPath(new URL("../harnesses/node_modules", import.meta.url));

/** The name of our entry in both harnesses' files. */
export const SERVER = "pearl-connect";

class Harness {
  #scope;

  /**
   * @param {import("./scope.mjs").Scope} scope
   * @param {string} workspace
   */
  constructor(scope, workspace) {
    assertPrivateNetwork();
    this.#scope = scope;
    this.workspace = workspace;
    this.home = tempDir(scope);
  }

  /** What the harness says about its MCP servers. */
  async listServers() {
    return this.#run(await startModel(this.#scope, []), ["mcp", "list"]);
  }

  /**
   * Runs one session to its end, in which the model makes `calls` and the user allows them.
   * @param {Call[]} calls
   * @returns {Promise<import("./model.mjs").Turn[]>} What reached the model.
   */
  async converse(calls) {
    const model = await startModel(this.#scope, calls);
    assert.ok((await this.#run(model, this.sessionArgs(calls))).includes(LAST_WORDS));
    return model.turns;
  }

  async #run(model, args) {
    // Whatever the settings fail to turn off goes to a proxy that passes nothing on.
    const proxy = await serve(this.#scope, () => ({ status: 403 }));
    const proxies = { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: "127.0.0.1" };
    const env = { HOME: this.home, PATH: "/usr/bin:/bin", ...proxies, ...this.configure(model.origin) };
    const inFolder = ["-c", 'cd "$0" && exec "$@"', this.workspace, this.program(), ...args];
    const child = new Child(this.#scope, "/bin/sh", inFolder, { env: { TMPDIR: tempDir(this.#scope), ...env } });
    const { code, stdout, stderr } = await child.exited();
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }
}

export class ClaudeCode extends Harness {
  program() {
    return join(installed(`@anthropic-ai/claude-code-linux-${process.arch}`), "claude");
  }

  configure(origin) {
    const projects = { [this.workspace]: { hasTrustDialogAccepted: true } };
    writeFileSync(join(this.home, ".claude.json"), JSON.stringify({ hasCompletedOnboarding: true, projects }));
    return { ANTHROPIC_BASE_URL: origin, ANTHROPIC_API_KEY: "unused", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" };
  }

  sessionArgs(calls) {
    const allowed = calls.map(({ server, tool }) => (server ? `mcp__${server}__${tool}` : tool));
    return ["--print", "Go ahead.", ...allowed.flatMap((name) => ["--allowedTools", name])];
  }
}

export class Codex extends Harness {
  program() {
    const vendor = join(installed(`@openai/codex-linux-${process.arch}`), "vendor");
    return join(vendor, readdirSync(vendor)[0], "bin", "codex");
  }

  configure(origin) {
    const settings = [
      'model = "scripted"',
      'model_provider = "loopback"',
      `model_providers.loopback = { name = "loopback", base_url = "${origin}/v1", wire_api = "responses" }`,
      `chatgpt_base_url = "${origin}"`,
      "check_for_update_on_startup = false",
      "analytics.enabled = false",
      "features.plugins = false",
      `projects.${JSON.stringify(this.workspace)}.trust_level = "trusted"`,
    ];
    mkdirSync(join(this.home, ".codex"), { recursive: true });
    writeFileSync(join(this.home, ".codex", "config.toml"), `${settings.join("\n")}\n`);
    return {};
  }

  sessionArgs(calls) {
    const allow = ({ server, tool }) => ["--config", `mcp_servers.${server}.tools.${tool}.approval_mode="approve"`];
    return ["exec", "--skip-git-repo-check", ...calls.filter(({ server }) => server).flatMap(allow), "Go ahead."];
  }
}

function installed(name) {
  const path = join(MODULES, name);
  if (!existsSync(path)) throw new Error(`${path} is missing: run \`npm ci\` in tests/harnesses`);
  return path;
}
