// MCP servers of the revisions that have a handshake, written out by hand so that a test can choose
// how each behaves on the wire. They share one origin, and each has a path of its own.
import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { listen } from "../../support/http.mjs";
import { defer } from "../../support/scope.mjs";
import { Shelf } from "./tool.mjs";

/**
 * @typedef {object} Manner
 * @property {"http" | "sse"} [transport]
 * @property {string} [revision] The only one that it speaks.
 * @property {boolean} [sessions] Whether streamable HTTP hands out, and demands, `Mcp-Session-Id`.
 * @property {boolean} [streams] Whether streamable HTTP answers with event streams.
 * @property {number} [pageSize] Of the tool list.
 * @property {(path: string) => string} [endpoint] What an SSE stream announces, given the true path.
 */

const EVENT_STREAM = { "content-type": "text/event-stream" };
const JSON_TYPE = { "content-type": "application/json" };

/**
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {{ sell(script: object): any }} seller The bench's scripted seller.
 */
export async function startScriptedServers(scope, seller) {
  const servers = new Map();
  let failure;
  defer(scope, () => {
    if (failure) throw failure;
  });
  const origin = await listen(scope, async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body === null) return; // The client was killed while sending.
    const server = servers.get(request.url.split("?")[0]);
    try {
      await (server ? server.handle(request, body, response) : response.writeHead(404).end());
    } catch (error) {
      failure ??= error;
      response.destroy();
    }
  });

  return {
    origin,

    /**
     * A new server, with no tools yet.
     * @param {Manner} [manner]
     */
    open(manner = {}) {
      const path = `/server-${servers.size + 1}`;
      servers.set(path, new ScriptedServer(origin + path, seller, manner));
      return servers.get(path);
    },
  };
}

class ScriptedServer extends Shelf {
  /** Every HTTP request, with its JSON-RPC `message` if it has one. */
  requests = [];
  #manner;
  /** @type {Map<string, { stream?: import("node:http").ServerResponse }>} */
  #sessions = new Map();

  constructor(url, seller, manner) {
    super(url, seller);
    this.#manner = { transport: "http", revision: "2025-11-25", sessions: true, pageSize: 100, ...manner };
  }

  /** The messages of one JSON-RPC method, oldest first. */
  received(method) {
    return this.requests.map(({ message }) => message).filter((message) => message?.method === method);
  }

  /** Forgets every session and ends every SSE stream, as a restart does. */
  restart() {
    for (const { stream } of this.#sessions.values()) stream?.end();
    this.#sessions.clear();
  }

  handle({ method, url, headers }, body, response) {
    const request = { method, url, headers, message: body ? JSON.parse(body) : undefined };
    this.requests.push(request);
    return this.#manner.transport === "sse" ? this.#overSse(request, response) : this.#overHttp(request, response);
  }

  async #overHttp({ method, headers, message }, response) {
    const { sessions, streams, revision } = this.#manner;
    const refuse = (status, why) => {
      const error = { jsonrpc: "2.0", id: null, error: { code: -32000, message: why } };
      response.writeHead(status, JSON_TYPE).end(JSON.stringify(error));
    };
    if (method !== "POST") return refuse(405, "Method not allowed");
    if (![JSON_TYPE, EVENT_STREAM].every((type) => headers.accept?.includes(type["content-type"]))) {
      return refuse(406, "Not acceptable");
    }
    if (message.method === "initialize") {
      if (sessions) response.setHeader("mcp-session-id", this.#newSession());
    } else {
      if (sessions && !headers["mcp-session-id"]) return refuse(400, "No session id");
      if (sessions && !this.#sessions.has(headers["mcp-session-id"])) return refuse(404, "Session not found");
      if ((headers["mcp-protocol-version"] ?? revision) !== revision) return refuse(400, "Unsupported version");
    }
    if (!isRequest(message)) return response.writeHead(202).end();

    const notify = (notification) => {
      if (!streams) return;
      if (!response.headersSent) response.writeHead(200, EVENT_STREAM);
      response.write(event(notification));
    };
    const { http, hangUp, headers: more, ...answer } = await this.#answer(message, headers, notify);
    if (hangUp) return response.destroy();
    if (http) return response.writeHead(http.status, { ...http.headers, ...more }).end(http.body);
    const reply = { jsonrpc: "2.0", id: message.id, ...answer };
    if (!streams) return response.writeHead(200, { ...JSON_TYPE, ...more }).end(JSON.stringify(reply));
    if (!response.headersSent) response.writeHead(200, { ...EVENT_STREAM, ...more });
    // A comment and an event with no data come first, as they do from a server that can resume.
    response.end(`: open\n\nid: 0\ndata:\n\n${event(reply)}`);
  }

  async #overSse({ method, url, headers, message }, response) {
    const { pathname, searchParams } = new URL(url, this.url);
    if (method === "GET") {
      const { endpoint = (path) => path } = this.#manner;
      const path = `${pathname}?session=${this.#newSession(response)}`;
      return response.writeHead(200, EVENT_STREAM).write(`event: endpoint\ndata: ${endpoint(path)}\n\n`);
    }
    if (!searchParams.has("session")) return response.writeHead(405).end();
    const { stream } = this.#sessions.get(searchParams.get("session")) ?? {};
    response.writeHead(stream ? 202 : 404).end();
    if (!stream || !isRequest(message)) return;

    const send = (outgoing) => stream.writableEnded || stream.write(event(outgoing));
    const { hangUp, ...answer } = await this.#answer(message, headers, send);
    if (hangUp) stream.destroy();
    else send({ jsonrpc: "2.0", id: message.id, ...answer });
  }

  #newSession(stream) {
    const id = randomUUID();
    this.#sessions.set(id, { stream });
    return id;
  }

  #answer({ id, method, params = {} }, headers, notify) {
    const { revision, pageSize } = this.#manner;
    if (method === "initialize") {
      const serverInfo = { name: "scripted", version: "0.0.0" };
      return { result: { protocolVersion: revision, capabilities: { tools: {} }, serverInfo } };
    }
    if (method === "tools/list") {
      const start = Number(params.cursor ?? 0);
      const tools = [...this.tools.values()].slice(start, start + pageSize).map((tool) => tool.definition);
      return { result: { tools, nextCursor: start + pageSize < this.tools.size ? `${start + pageSize}` : undefined } };
    }
    if (method !== "tools/call") return { error: { code: -32601, message: "Method not found" } };
    if (!this.tools.has(params.name)) return { error: { code: -32602, message: `Unknown tool: ${params.name}` } };

    const { progressToken } = params._meta ?? {};
    const progress = (fields) => {
      if (progressToken === undefined) return;
      notify({ jsonrpc: "2.0", method: "notifications/progress", params: { progressToken, ...fields } });
    };
    return this.tools.get(params.name).answer({ id, params, headers, progress });
  }
}

const isRequest = (message) => message.method !== undefined && message.id !== undefined;

const event = (message) => `event: message\r\ndata: ${JSON.stringify(message)}\r\n\r\n`;
