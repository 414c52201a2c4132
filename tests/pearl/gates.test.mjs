// Who gets in: the Host, Origin and token checks, and the brake on guessed passwords.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { Pearl } from "../support/pearl.mjs";
import { fileScope } from "../support/scope.mjs";

const OPEN = ["GET /healthcheck", "GET /funds-status", "GET /", "GET /console.js"];
const OWN_ORIGIN = ["GET /settings", "PATCH /settings", "POST /session", "GET /overview"];
const BEARER = [
  "GET /wallet",
  "POST /safe-transaction",
  "POST /sign-and-send",
  "POST /sign-message",
  "POST /sign-typed-data",
  "POST /preflight",
  "POST /mcp/",
];

const pearl = await new Pearl(fileScope).start();
const { port } = new URL(pearl.url);

const byName = (routes) => Object.fromEntries(routes.map((route) => [route, route]));
const messageKey = (route) => (route.endsWith("/mcp/") ? "error" : "detail");

function ask(route, options, service = pearl) {
  const [method, path] = route.split(" ");
  return service.http(method, path, method === "GET" ? undefined : {}, options);
}

test("a foreign Host is a plain 400 on every route", async (t) => {
  await eachCase(t, byName([...OPEN, ...OWN_ORIGIN, ...BEARER]), async (route) => {
    for (const host of [`wallet.invalid:${port}`, `localhost.wallet.invalid:${port}`, "127.0.0.1.wallet.invalid"]) {
      const answer = await ask(route, { headers: { host } });
      assertHas(answer, { status: 400 });
      assertHas(answer.headers, { "content-type": /^text\/plain/ });
    }
  });
});

test("localhost is as good as 127.0.0.1", async () => {
  const headers = { host: `localhost:${port}`, origin: `http://localhost:${port}` };
  for (const route of ["GET /healthcheck", "GET /settings", "GET /wallet"]) {
    assertHas(await ask(route, { headers }), { status: 200 });
  }
});

test("another Origin is a 403, even a local one with the token", async (t) => {
  const origins = ["https://wallet.invalid", `http://127.0.0.1:${Number(port) - 1}`, "http://localhost", "null"];
  await eachCase(t, byName([...OWN_ORIGIN, ...BEARER]), async (route) => {
    for (const origin of origins) {
      const answer = await ask(route, { headers: { origin } });
      assertHas(answer, { status: 403 });
      assertHas(answer.body, { [messageKey(route)]: /\w/ });
    }
  });
});

test("no answer lets another origin read it", async () => {
  const headers = { origin: "https://wallet.invalid", "access-control-request-method": "PATCH" };
  for (const route of [...OPEN, "GET /settings", "OPTIONS /settings"]) {
    const answer = await ask(route, { headers });
    assertHas(answer.headers, { "access-control-allow-origin": undefined });
  }
});

test("health, funds, the page and the settings need no token", async () => {
  for (const route of [...OPEN, "GET /settings", "GET /overview"]) {
    assertHas(await ask(route, { token: null, headers: { origin: pearl.url } }), { status: 200 });
  }
});

test("without the token, a bearer route is a 401 before its body is looked at", async (t) => {
  await eachCase(t, byName(BEARER), async (route, t) => {
    // A service of its own, so that earlier failures do not count.
    const service = await new Pearl(t).start();
    const { token } = service;
    const wrong = [undefined, `Bearer ${token.slice(0, -1)}`, `Bearer ${token}x`, token, `Basic ${token}`];
    const attempt = (value) => ask(route, { token: null, headers: value ? { authorization: value } : {} }, service);
    for (const answer of await Promise.all(wrong.map(attempt))) {
      assertHas(answer, { status: 401 });
      assertHas(answer.body, { [messageKey(route)]: /\w/ });
    }
  });
});

test("a session that holds an old token locks out neither the new one nor the operator", async (t) => {
  const service = await new Pearl(t).start();
  const answers = await Promise.all(Array.from({ length: 15 }, () => ask("GET /wallet", { token: "old" }, service)));
  for (const { status } of answers) assert.match(String(status), /^(401|429)$/);
  assertHas(await ask("GET /wallet", {}, service), { status: 200 });
  await service.setMode("restricted");
});

test("ten wrong passwords stop all guessing, however many come at once, and nothing else", async (t) => {
  const service = await new Pearl(t).start();
  const patch = (body) => service.http("PATCH", "/settings", body, { token: null });
  const guess = (password) => patch({ password, protected: { mode: "restricted" } });

  const answers = await Promise.all(Array.from({ length: 14 }, (_, n) => guess(`guess ${n}`)));
  assert.deepEqual(answers.map(({ status }) => status).sort(), [...Array(10).fill(401), ...Array(4).fill(429)]);
  const right = await guess(service.password);
  assertHas(right, { status: 429 });
  assertHas(right.body, { detail: /\w/ });

  const other = await patch({ harness: "codex_cli" });
  assertHas(other, { status: 200 });
  assertHas(other.body.protected, { mode: "unrestricted" });
  assertHas(await ask("GET /wallet", {}, service), { status: 200 });
});

test("missing passwords and foreign origins do not count towards the brake", async (t) => {
  const service = await new Pearl(t).start();
  const change = { protected: { mode: "restricted" } };
  const foreign = { headers: { origin: "https://wallet.invalid" } };
  const twice = async () => {
    assertHas(await service.http("PATCH", "/settings", change), { status: 401 });
    assertHas(await service.http("PATCH", "/settings", { ...change, password: "wrong" }, foreign), { status: 403 });
  };
  await Promise.all(Array.from({ length: 11 }, twice));
  await service.setMode("restricted");
});
