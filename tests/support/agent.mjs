// An agent: an official MCP client that has started `purser` over stdio.
import assert from "node:assert/strict";
import { USDC } from "./networks.mjs";
import { defer } from "./scope.mjs";
import { until } from "./wait.mjs";

/** The revision that has no `initialize` handshake, and that only the newer client speaks. */
export const NEWEST_REVISION = "2026-07-28";

/** Options for `connect`: an MCP server whose calls return `pending` after one second. */
export const IMPATIENT = { env: { PURSER_CALL_SECONDS: "1" } };

const CLIENT_INFO = { name: "purser-tests", version: "0.0.0" };

/** @typedef {{ signal?: AbortSignal }} CallOptions */

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {{ command: string, args: string[], env: Record<string, string> }} server
 * @param {string} [revision] The MCP revision to ask for.
 * @returns {Promise<Agent>}
 */
export async function connectAgent(scope, server, revision = "2025-11-25") {
  const connect = revision === NEWEST_REVISION ? connectByDiscovery : connectByHandshake;
  const session = await connect(scope, server, revision);
  // Once it has the list, the client checks each result against the tool's output schema.
  const { tools } = await session.client.listTools();
  return new Agent(session, tools);
}

async function connectByDiscovery(scope, server, revision) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  // Unless told otherwise, this client too uses the handshake. A pin forbids falling back to it.
  const client = new Client(CLIENT_INFO, { versionNegotiation: { mode: { pin: revision } } });
  const transport = new StdioClientTransport(server);
  defer(scope, () => client.close());
  await client.connect(transport);
  const callTool = (params, options) => client.callTool(params, options);
  return { client, transport, callTool, revision: client.getNegotiatedProtocolVersion() };
}

async function connectByHandshake(scope, server, revision) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const client = new Client(CLIENT_INFO);
  const transport = new StdioClientTransport(server);
  // This client always asks for its latest revision, so an older one is written in on the way out.
  const send = transport.send.bind(transport);
  transport.send = (message) => {
    if (message.method === "initialize") message.params.protocolVersion = revision;
    return send(message);
  };
  let agreed;
  transport.setProtocolVersion = (version) => (agreed = version);
  defer(scope, () => client.close());
  await client.connect(transport);
  const callTool = (params, options) => client.callTool(params, undefined, options);
  return { client, transport, callTool, revision: agreed };
}

export class Agent {
  #session;

  constructor(session, tools) {
    this.#session = session;
    this.tools = tools;
    /** The revision that the server agreed to. */
    this.revision = session.revision;
    this.instructions = session.client.getInstructions();
  }

  /**
   * Calls a tool and gives the whole MCP result, having checked what every result promises.
   * @param {string} name
   * @param {object} [args]
   * @param {CallOptions} [options]
   */
  async callRaw(name, args = {}, options = {}) {
    const result = await this.#session.callTool({ name, arguments: args }, options);
    const { text } = result.content.find((block) => block.type === "text");
    assert.ok(result.structuredContent, `${name} gave no structuredContent: ${text}`);
    assert.deepEqual(JSON.parse(text), result.structuredContent);
    assert.equal(result.isError === true, result.structuredContent.denied === true, `isError is wrong on ${text}`);
    return result;
  }

  /**
   * Calls a tool and gives its structured result.
   * @param {string} name
   * @param {object} [args]
   * @param {CallOptions} [options]
   * @returns {Promise<any>}
   */
  async call(name, args, options) {
    return (await this.callRaw(name, args, options)).structuredContent;
  }

  /**
   * `x402_fetch`, with a reason filled in.
   * @param {string} url
   * @param {object} [args]
   * @param {CallOptions} [options]
   */
  fetch(url, args = {}, options = {}) {
    return this.call("x402_fetch", { url, reason: "needed for a test", ...args }, options);
  }

  /** The agent's 20 newest payments. Listing them neither reads the chain nor resumes a purchase. */
  async payments() {
    return (await this.call("payment_status")).payments;
  }

  /** @param {string} id */
  async payment(id) {
    return (await this.payments()).find((payment) => payment.id === id);
  }

  /**
   * Waits for the sidecar to move a payment to `state` by itself, and gives the payment.
   * @param {string} id
   * @param {string} state
   */
  paymentReaches(id, state) {
    return until(`payment ${id} to be ${state}`, async () => {
      const payment = await this.payment(id);
      return payment?.state === state && payment;
    });
  }

  /**
   * What counts against this agent's daily limit.
   * @param {string} [asset]
   * @returns {Promise<bigint>}
   */
  async spent(asset = USDC) {
    const { agentId, agents } = await this.call("wallet_status");
    return BigInt(agents[agentId].assets[asset].dailySpent);
  }

  /** SIGKILLs the MCP server, and waits until it is gone. */
  async kill() {
    const { client, transport } = this.#session;
    const closed = new Promise((resolve) => (client.onclose = resolve));
    process.kill(transport.pid, "SIGKILL");
    await closed;
  }

  /** Closes the server's standard input, as a harness that exits or dies does. */
  hangUp() {
    this.#session.transport._process.stdin.end();
  }

  /** Asks the server to stop. */
  terminate() {
    process.kill(this.#session.transport.pid, "SIGTERM");
  }
}
