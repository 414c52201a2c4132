// The Python client against a stand-in sidecar, for failures that the real one cannot be told to have.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { HANG_UP, jsonReply, serve } from "../support/http.mjs";
import { Script } from "../support/python.mjs";
import { tempDir } from "../support/scope.mjs";

const SKILLS = fileURLToPath(new URL("../../skills", import.meta.url));
const PAYEE = `0x${"22".repeat(20)}`;
const SENT = jsonReply({ tx_hash: "0x01" });
const PENDING = jsonReply({ detail: "ask", pending: true, outcome: "not_signed", payment: { id: "p1" } }, 400);

const CLIENT = `
  from signer_client import SignerClient, load_mcp_config
  def pay(value=1, **options):
      signer = SignerClient(*load_mcp_config(), "base")
      return failure(lambda: signer.send_transaction({"to": "${PAYEE}", "value": value, "gas": 21000}, **options))
`;

/** A workspace as Connect writes it, whose sidecar gives `replies` in turn. A reply may be a function. */
async function standIn(t, replies) {
  const requests = [];
  const url = await serve(t, ({ headers, body }) => {
    requests.push({ authorization: headers.authorization, ...JSON.parse(body) });
    assert.ok(replies.length > 0, "one request too many");
    const reply = replies.shift();
    return typeof reply === "function" ? reply() : reply;
  });
  const dir = tempDir(t);
  cpSync(join(SKILLS, "pearl-connect"), join(dir, ".agents/skills/pearl-connect"), { recursive: true });
  cpSync(join(SKILLS, "lib"), join(dir, ".agents/lib"), { recursive: true });
  const writeEntry = (token, more) => {
    const entry = { url: `${url}/mcp/`, headers: { Authorization: `Bearer ${token}` }, ...more };
    writeFileSync(join(dir, ".mcp.json"), JSON.stringify({ mcpServers: { "pearl-connect": entry } }));
  };
  writeEntry("first");
  const ids = () => requests.map((request) => request.request_id);
  return { dir, url, requests, ids, writeEntry, script: (source) => new Script(t, dir, `${CLIENT}  ${source}`) };
}

test("a send that gets no answer is tried three times under one id, which the rerun keeps", async (t) => {
  const { script, requests, ids } = await standIn(t, [HANG_UP, HANG_UP, HANG_UP, HANG_UP, SENT, SENT]);
  const job = script("say(pay())");
  const [error] = await job.run();
  const [id] = ids();
  assert.match(id, /^[0-9a-f]{8}-[0-9a-f]{4}-4/);
  assertHas(error, { outcome: "maybe_sent", request_id: id, text: new RegExp(id) });
  const expected = { authorization: "Bearer first", chain: "base", target: PAYEE, value: "1", data: "0x", request_id: id };
  assert.deepEqual(requests, Array(3).fill(expected));

  assert.deepEqual(await job.run(), [{ returned: "'0x01'" }]);
  await job.run();
  assert.deepEqual(ids().map((each) => each === id), [true, true, true, true, true, false]);
});

test("an HTTP status is not retried, and every shape of error body is read", async (t) => {
  const cases = {
    "a refusal": [jsonReply({ detail: "later", rule: "rate", retryable: true }, 400), { detail: "later", retryable: true }],
    "a validation list": [jsonReply({ detail: [{ msg: "no chain" }] }, 422), { detail: /no chain/, rule: "bad_request" }],
    "an error field": [jsonReply({ error: "bad token" }, 401), { detail: "bad token", outcome: "not_signed" }],
    "a crash": [{ status: 500, body: "oops" }, { detail: /500/, outcome: "maybe_sent" }],
    "success that is not JSON": [{ body: "<html>" }, { outcome: "maybe_sent" }],
  };
  await eachCase(t, cases, async ([reply, expected], t) => {
    const { script, requests } = await standIn(t, [reply]);
    assertHas((await script("say(pay())").run())[0], { type: "SignerRequestError", ...expected });
    assert.equal(requests.length, 1);
  });
});

test("a 401 after a lost answer does not claim that nothing was sent", async (t) => {
  const { script } = await standIn(t, [HANG_UP, jsonReply({ detail: "who?" }, 401)]);
  assertHas((await script("say(pay())").run())[0], { status: 401, outcome: "maybe_sent" });
});

test("a token that changes during a request is picked up, and the id stays", async (t) => {
  const restart = () => (writeEntry("second"), jsonReply({ detail: "who?" }, 401));
  const { script, requests, ids, writeEntry } = await standIn(t, [restart, SENT]);
  assert.deepEqual(await script("say(pay())").run(), [{ returned: "'0x01'" }]);
  assert.deepEqual(requests.map(({ authorization }) => authorization), ["Bearer first", "Bearer second"]);
  assert.equal(new Set(ids()).size, 1);
});

test("a client built from the file's own values follows the file, and one with another token does not", async (t) => {
  const { script, url, requests, writeEntry } = await standIn(t, [SENT, SENT]);
  const running = script(`clients = [SignerClient("${url}/", token, "base") for token in ("first", "other")]
  pause()
  for client in clients: client.send_transaction({"to": "${PAYEE}"})`).start();
  await running.paused();
  writeEntry("second");
  running.resume();
  await running.said();
  assert.deepEqual(requests.map(({ authorization }) => authorization), ["Bearer second", "Bearer other"]);
});

test("an earlier step whose replay fails keeps its id", async (t) => {
  const { script, ids } = await standIn(t, [SENT, PENDING, { status: 503 }, SENT, SENT]);
  const job = script(`while "returned" not in pay(1): pass\n  pay(2)`);
  await job.run();
  await job.run();
  const [first, second] = ids();
  assert.deepEqual(ids(), [first, second, first, first, second]);
});

test("a kept id is forgotten after 7 days, or if its file is damaged", async (t) => {
  const longAgo = new Date(Date.now() - 8 * 24 * 3600 * 1000);
  const cases = { old: (path) => utimesSync(path, longAgo, longAgo), damaged: (path) => writeFileSync(path, "{") };
  await eachCase(t, cases, async (spoil, t) => {
    const { script, dir, ids } = await standIn(t, [PENDING, SENT]);
    const job = script("pay()");
    await job.run();
    const [name] = readdirSync(join(dir, ".purser"));
    spoil(join(dir, ".purser", name));
    await job.run();
    assert.equal(new Set(ids()).size, 2);
  });
});

test("a workspace that cannot keep the id says so, and the error still carries it", async (t) => {
  const { script, dir, ids } = await standIn(t, [PENDING]);
  writeFileSync(join(dir, ".purser"), "");
  const running = script("say(pay())").start();
  const [error] = await running.said();
  assertHas(error, { type: "ApprovalPendingError", request_id: ids()[0] });
  assert.match(running.stderr, /could not be kept/);
});

test("a redirect is not followed", async (t) => {
  const followed = [];
  const location = await serve(t, ({ path }) => (followed.push(path), SENT));
  const { script } = await standIn(t, [{ status: 302, headers: { location } }]);
  assertHas((await script("say(pay())").run())[0], { status: 302 });
  assert.deepEqual(followed, []);
});

test("whatever has the port of a stopped sidecar is not shown the token", async (t) => {
  const { script, dir, requests, writeEntry } = await standIn(t, []);
  const home = join(dir, "home");
  mkdirSync(join(home, "agents"), { recursive: true });
  writeFileSync(join(home, "agents/default.token"), "first\n");
  writeEntry("first", { env: { PURSER_HOME: home } });
  const [error] = await script("say(pay())").run({ env: { PURSER_RESTART_SECONDS: "0" } });
  assertHas(error, { rule: "wallet_unavailable", outcome: "not_signed" });
  assert.deepEqual(requests, []);
});

test("only plain HTTP on loopback counts as the wallet's address", async (t) => {
  const { script, url, requests, writeEntry } = await standIn(t, []);
  const good = ["http://127.0.0.1:1", "http://localhost:1", "http://[::1]:1"];
  const bad = ["http://wallet.invalid", "http://127.0.0.1.invalid", "http://127.0.0.1@wallet.invalid", "http://192.0.2.1", ""];
  // This function only parses, so none of these is contacted whatever it answers.
  const [verdicts] = await script(`from purser_client.workspace import loopback_address
  say(["returned" in failure(lambda: loopback_address(url)) for url in ${JSON.stringify([...good, ...bad])}])`).run();
  assert.deepEqual(verdicts, [...good.map(() => true), ...bad.map(() => false)]);

  writeEntry("first", { url: url.replace("http:", "ftp:") });
  assertHas((await script("say(pay())").run())[0], { rule: "bad_request", text: /loopback/ });
  assert.deepEqual(requests, []);
});

test("a missing or foreign .mcp.json is explained", async (t) => {
  const { script, dir } = await standIn(t, []);
  const job = script("say(failure(load_mcp_config))");
  assertHas((await job.run({ cwd: tempDir(t) }))[0], { type: "FileNotFoundError", text: /\.mcp\.json/ });
  writeFileSync(join(dir, ".mcp.json"), '{"mcpServers": {}}');
  assertHas((await job.run())[0], { type: "SignerRequestError", text: /purser setup/ });
});
