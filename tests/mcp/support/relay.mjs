// A streaming proxy in front of a loopback server. It can add headers, and lose what passes through.
import http from "node:http";
import { text } from "node:stream/consumers";
import { listen } from "../../support/http.mjs";

/**
 * @typedef {object} Relay
 * @property {string} origin
 * @property {string[]} bodies Of every request.
 * @property {string} [loseRequest] The next request that holds this text is dropped, with its connection.
 * @property {string} [loseAnswer] Likewise the next answer.
 */

/**
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {string} upstream An origin.
 * @param {Record<string, string>} [added] Headers for every request.
 * @returns {Promise<Relay>}
 */
export async function startRelay(scope, upstream, added = {}) {
  const relay = { bodies: [] };
  const loses = (what, content) => relay[what] !== undefined && content.includes(relay[what]) && delete relay[what];

  relay.origin = await listen(scope, async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    relay.bodies.push(body);
    if (loses("loseRequest", body)) return response.destroy();

    // The relay's own name becomes the server's. Any other is left for the server to judge.
    const headers = { ...request.headers, ...added };
    if (headers.host === new URL(relay.origin).host) headers.host = new URL(upstream).host;
    if (headers.origin === relay.origin) headers.origin = upstream;
    const outgoing = http.request(upstream + request.url, { method: request.method, headers, agent: false });
    response.on("close", () => outgoing.destroy());
    outgoing.on("error", () => response.destroy());
    outgoing.end(body).on("response", (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("data", (chunk) => (loses("loseAnswer", chunk) ? response.destroy() : response.write(chunk)));
      answer.on("end", () => response.end()).on("error", () => response.destroy());
    });
  });
  return relay;
}
