// An agent that buys tools. Unlike the usual one, it expects results whose `isError` is the seller's.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Agent } from "../../support/agent.mjs";
import { assertHas } from "../../support/expect.mjs";
import { defer } from "../../support/scope.mjs";
import { purserBinary } from "../../support/wallet.mjs";
import { GOODS } from "./tool.mjs";

/** @typedef {{ server: string, name: string }} Remote A tool on some server. */
/** @typedef {{ signal?: AbortSignal, onprogress?: (progress: object) => void }} CallOptions */

/**
 * Starts an MCP server on the wallet's home, and connects to it.
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {import("../../support/wallet.mjs").Wallet} wallet
 * @param {{ agent?: string, env?: Record<string, string> }} [options]
 */
export async function connectBuyer(scope, wallet, { agent = "default", env } = {}) {
  const client = new Client({ name: "purser-tests", version: "0.0.0" });
  const transport = new StdioClientTransport({
    command: purserBinary(),
    args: ["mcp", "--agent", agent],
    env: { ...wallet.env, PURSER_HOME: wallet.home, ...env },
  });
  defer(scope, () => client.close());
  await client.connect(transport);
  // Once it has the list, the client checks each result against the tool's output schema.
  return new Buyer({ client, transport }, (await client.listTools()).tools);
}

class Buyer extends Agent {
  #client;

  constructor(session, tools) {
    super(session, tools);
    this.#client = session.client;
  }

  async callRaw(name, args = {}, options = {}) {
    const result = await this.#client.callTool({ name, arguments: args }, undefined, options);
    const { text } = result.content.find((block) => block.type === "text");
    assert.ok(result.structuredContent, `${name} gave no structuredContent: ${text}`);
    assert.deepEqual(JSON.parse(text), result.structuredContent);
    if (result.structuredContent.denied) assert.ok(result.isError, `a refusal that is no error: ${text}`);
    return result;
  }

  /** The structured result, with `isError` added. */
  async call(name, args, options) {
    const { structuredContent, isError = false } = await this.callRaw(name, args, options);
    return { ...structuredContent, isError };
  }

  /**
   * `x402_mcp_call`, with a reason filled in.
   * @param {Remote} tool
   * @param {object} [args]
   * @param {CallOptions} [options]
   */
  buy(tool, args, options) {
    return this.call("x402_mcp_call", orderFor(tool, args), options);
  }

  /**
   * `x402_mcp_tools`.
   * @param {string} server
   * @param {object} [args]
   */
  list(server, args) {
    return this.call("x402_mcp_tools", { server, ...args });
  }
}

/**
 * The arguments of `x402_mcp_call`.
 * @param {Remote} tool
 * @param {object} [args]
 */
export function orderFor({ server, name }, args) {
  return { server, tool: name, reason: "needed for a test", ...args };
}

/**
 * The tool's answer arrived with a receipt for it.
 * @param {any} result
 * @param {Record<string, unknown>} [expected] Further or other fields.
 */
export function assertToolBought(result, expected = {}) {
  assertHas(result, { paid: true, transaction: /^0x[0-9a-f]{64}$/, ...GOODS, isError: false, ...expected });
}

/**
 * The tool's answer arrived, and nothing was paid for it.
 * @param {any} result
 * @param {Record<string, unknown>} [expected]
 */
export function assertFree(result, expected = {}) {
  assertHas(result, { paid: false, payment: undefined, ...GOODS, isError: false, ...expected });
}
