// Loopback HTTP: the base of every server on the bench, and a client that sends exactly what it is given.
import { once } from "node:events";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { defer } from "./scope.mjs";

/** @typedef {import("./scope.mjs").Scope} Scope */
/** @typedef {{ method: string, path: string, headers: http.IncomingHttpHeaders, body: Buffer }} Received */
/**
 * @typedef {object} Reply
 * @property {number} [status] 200 unless given.
 * @property {Record<string, string>} [headers]
 * @property {string | Buffer} [body]
 * @property {boolean} [hangUp] Break the connection: at once, or after `body` if there is one.
 */

/** @type {Reply} */
export const HANG_UP = { hangUp: true };

/**
 * Serves a Node request listener on a free loopback port.
 * @param {Scope} scope
 * @param {http.RequestListener} listener
 * @returns {Promise<string>} The origin.
 */
export async function listen(scope, listener) {
  const server = http.createServer(listener);
  // Closing an idle connection can race with its reuse, and would look like a seller that hung up.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(scope, () => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * Serves a function from whole requests to whole replies. If it throws, the scope's test fails.
 * @param {Scope} scope
 * @param {(request: Received) => Reply | Promise<Reply>} answer
 * @returns {Promise<string>} The origin.
 */
export function serve(scope, answer) {
  let failure;
  defer(scope, () => {
    if (failure) throw failure;
  });
  return listen(scope, async (request, response) => {
    const body = await buffer(request).catch(() => null);
    if (body === null) return; // The client was killed while sending.
    try {
      send(response, await answer({ method: request.method, path: request.url, headers: request.headers, body }));
    } catch (error) {
      failure ??= error;
      response.destroy();
    }
  });
}

function send(response, { status = 200, headers = {}, body, hangUp }) {
  if (!hangUp) response.writeHead(status, headers).end(body);
  else if (body === undefined) response.destroy();
  else response.writeHead(status, headers).write(body, () => response.destroy());
}

/**
 * @param {unknown} value
 * @param {number} [status]
 * @returns {Reply}
 */
export function jsonReply(value, status = 200) {
  return { status, headers: { "content-type": "application/json" }, body: JSON.stringify(value) };
}

/**
 * Sends one request on its own connection. Unlike `fetch`, it lets a test set `Host` and `Origin`.
 * @param {string} url
 * @param {{ method?: string, token?: string, headers?: object, body?: string | Buffer }} [options]
 * @returns {Promise<{ status: number, headers: http.IncomingHttpHeaders, body: string }>}
 */
export async function request(url, { method = "GET", token, headers = {}, body } = {}) {
  const authorization = token === undefined ? {} : { authorization: `Bearer ${token}` };
  const outgoing = http.request(url, { method, headers: { ...authorization, ...headers }, agent: false });
  // A server that refuses a body may close while it is still being written.
  outgoing.on("error", () => {}).end(body);
  const [response] = await once(outgoing, "response");
  return { status: response.statusCode, headers: response.headers, body: String(await buffer(response)) };
}

/**
 * A port that was free a moment ago, for a program that must be told its port.
 * @returns {Promise<number>}
 */
export async function freePort() {
  const server = http.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
