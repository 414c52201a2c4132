// Answers that arrive in an awkward way, and must not be lost or mistaken for goods.
import assert from "node:assert/strict";
import { test } from "node:test";
import { text } from "node:stream/consumers";
import { startBench } from "../support/bench.mjs";
import { assertHas } from "../support/expect.mjs";
import { listen } from "../support/http.mjs";
import { fileScope } from "../support/scope.mjs";
import { openWallet, reaching } from "./support/wallets.mjs";

const EVENT_STREAM = { "content-type": "text/event-stream" };
const said = (words) => ({ content: [{ type: "text", text: words }] });
const reply = (id, result) => JSON.stringify({ jsonrpc: "2.0", id, result });
const send = (response, id, result) => response.writeHead(200, { "content-type": "application/json" }).end(reply(id, result));

const TOOLS = {
  resumes: (response, id) => response.writeHead(200, EVENT_STREAM).end(`id: call-${id}\nretry: 10\ndata:\n\n`),
  cuts: (response, id) => send(response, id, said("fine 😀".slice(0, -1))),
  asks: (response, id) => send(response, id, { resultType: "input_required", requestState: "more" }),
  floods: (response, id) => {
    const block = (_, at) => ({ type: "audio", mimeType: "audio/wav", data: btoa(String(at)) });
    send(response, id, { content: Array.from({ length: 50 }, block) });
  },
};

const origin = await listen(fileScope, async (request, response) => {
  if (request.method === "GET") {
    const id = Number(request.headers["last-event-id"].replace("call-", ""));
    return response.writeHead(200, EVENT_STREAM).end(`data: ${reply(id, said("the rest"))}\n\n`);
  }
  const { id, method, params } = JSON.parse(await text(request));
  if (method === "tools/call") return TOOLS[params.name](response, id);
  if (method === "initialize") return send(response, id, { protocolVersion: "2025-11-25", capabilities: {} });
  response.writeHead(id === undefined ? 202 : 400).end();
});

const bench = await startBench(fileScope);
const { buyer } = await openWallet(fileScope, bench, { default: reaching({ origin }) });
const call = (name) => buyer.buy({ server: origin, name });

test("a stream that the server closes is resumed from its last event", async () => {
  assertHas(await call("resumes"), { isError: false, ...said("the rest") });
});

test("text that is cut inside an emoji still arrives", async () => {
  assertHas(await call("cuts"), { isError: false, ...said("fine \ufffd") });
});

test("a request for more input is an error, and no empty success", async () => {
  const result = await call("asks");
  assertHas(result, { isError: true });
  assert.match(result.error.message, /more input/);
});

test("only so many blocks become files, and the rest stay in the text", async () => {
  const { content } = await call("floods");
  assert.deepEqual([content.filter(({ file }) => file).length, content.filter(({ data }) => data).length], [32, 18]);
});
