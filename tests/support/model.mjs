// A scripted model behind the two APIs that the harnesses speak. It makes its calls in order, then signs off.
import { serve } from "./http.mjs";

/** @typedef {{ server?: string, tool: string, input: object }} Call Without `server`, one of the harness's own tools. */
/**
 * One request, in terms that both APIs share.
 * @typedef {object} Turn
 * @property {string} text Every string in the request, joined.
 * @property {(server: string) => string[]} toolsOf The names of an MCP server's tools on offer.
 * @property {string[]} results The text of each tool result so far.
 */

export const LAST_WORDS = "That is all.";

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {Call[]} calls
 * @returns {Promise<{ origin: string, turns: Turn[] }>}
 */
export async function startModel(scope, calls) {
  const turns = [];
  const origin = await serve(scope, ({ method, path, body }) => {
    const api = method === "POST" && APIS[path.split("?")[0]];
    if (!api) return { status: 404 };
    const request = JSON.parse(body);
    // A request that offers no tools is a harness's own errand, such as naming the session.
    const turn = request.tools?.length > 0 && { text: stringsIn(request).join("\n"), ...api.read(request) };
    if (turn) turns.push(turn);
    const events = api.answer(turn && calls[turn.results.length], `call_${turns.length}`);
    const frames = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    return { headers: { "content-type": "text/event-stream" }, body: frames.join("") };
  });
  return { origin, turns };
}

const messagesApi = {
  read({ tools, messages }) {
    const blocks = messages.flatMap(({ content }) => content);
    // Claude Code may hold back a tool's schema until it is asked for, and give its name on a line of text.
    const names = [...tools.map(({ name }) => name), ...stringsIn(messages).flatMap((text) => text.split("\n"))];
    return {
      toolsOf: (server) => names.flatMap((name) => name.match(`^mcp__${server}__(\\w+)$`)?.[1] ?? []),
      results: blocks.filter(({ type }) => type === "tool_result").map(({ content }) => textOf(content)),
    };
  },

  answer(call, id) {
    const name = call?.server ? `mcp__${call.server}__${call.tool}` : call?.tool;
    const block = call ? { type: "tool_use", id, name, input: {} } : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
      : { type: "text_delta", text: LAST_WORDS };
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [], usage };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

const responsesApi = {
  read({ tools, input }) {
    const inNamespace = (server) => tools.find(({ name }) => name === namespaceOf(server))?.tools ?? [];
    return {
      toolsOf: (server) => inNamespace(server).map(({ name }) => name),
      results: input.filter(({ type }) => type === "function_call_output").map(({ output }) => textOf(output)),
    };
  },

  answer(call, id) {
    const namespace = call?.server && namespaceOf(call.server);
    const item = call
      ? { type: "function_call", call_id: id, namespace, name: call.tool, arguments: JSON.stringify(call.input) }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: LAST_WORDS }] };
    const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
  },
};

const APIS = { "/v1/messages": messagesApi, "/v1/responses": responsesApi };

function namespaceOf(server) {
  return `mcp__${server.replaceAll("-", "_")}`;
}

function textOf(content) {
  return typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("\n");
}

function stringsIn(value) {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
