// A server on the official TypeScript SDK that speaks revision 2026-07-28 and refuses all older ones.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { listen } from "../../support/http.mjs";
import { defer } from "../../support/scope.mjs";
import { Shelf } from "./tool.mjs";

/**
 * Its tools may answer only with a `result`. Their calls also have the SDK's abort `signal`.
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {{ sell(script: object): any }} seller The bench's scripted seller.
 * @returns {Promise<Shelf & { methods: string[] }>} `methods` has each request's `Mcp-Method`.
 */
export async function startNewestServer(scope, seller) {
  const handler = createMcpHandler(() => serverOf(shelf), { legacy: "reject" });
  const serve = toNodeHandler(handler);
  const methods = [];
  const origin = await listen(scope, (request, response) => {
    methods.push(request.headers["mcp-method"]);
    serve(request, response);
  });
  defer(scope, () => handler.close());
  const shelf = Object.assign(new Shelf(`${origin}/mcp`, seller), { origin, methods });
  return shelf;
}

function serverOf(shelf) {
  const server = new McpServer({ name: "newest", version: "0.0.0" });
  for (const tool of shelf.tools.values()) {
    const { name, inputSchema, ...about } = tool.definition;
    server.registerTool(name, { ...about, inputSchema: fromJsonSchema(inputSchema) }, async (args, { mcpReq }) => {
      const { id, _meta, signal, notify } = mcpReq;
      const progress = (fields) =>
        notify({ method: "notifications/progress", params: { progressToken: _meta.progressToken, ...fields } });
      const params = { name, arguments: args, _meta };
      return (await tool.answer({ id, params, headers: {}, progress, signal })).result;
    });
  }
  return server;
}
