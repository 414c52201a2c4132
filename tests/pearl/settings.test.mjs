// `GET` and `PATCH /settings`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { MARKETPLACE } from "../support/pearl-service.mjs";
import { Pearl } from "../support/pearl.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { fileScope } from "../support/scope.mjs";
import { PASSWORD } from "../support/wallet.mjs";

const RESTRICT = { protected: { mode: "restricted" } };

const chains = { gnosis: { rpc: (await startRpcProxy(fileScope)).url } };

const start = (scope) => new Pearl(scope, { chains }).start();
const settingsOf = async (pearl) => (await pearl.http("GET", "/settings", undefined, { token: null })).body;
const patch = (pearl, body) => pearl.http("PATCH", "/settings", body, { token: null });

test("the defaults, in exactly Connect's shape", async (t) => {
  const settings = await settingsOf(await start(t));
  const { whitelist } = settings.protected;
  assert.deepEqual(settings, { protected: { mode: "unrestricted", whitelist }, harness: "claude_code_cli" });
  assertHas(whitelist, { gnosis: [MARKETPLACE] });
});

test("a patch changes what it names, keeps what is absent or null, and outlives a restart", async (t) => {
  const pearl = await start(t);
  const { whitelist } = (await settingsOf(pearl)).protected;
  const steps = [
    [{ harness: "codex_cli" }, "unrestricted", "codex_cli"],
    [
      { password: PASSWORD, protected: { mode: "restricted", whitelist: null }, harness: null },
      "restricted",
      "codex_cli",
    ],
    [{ password: null, protected: null, harness: "codex_desktop" }, "restricted", "codex_desktop"],
    [{ password: PASSWORD, protected: { mode: "unrestricted" }, harness: "codex_cli" }, "unrestricted", "codex_cli"],
    [{ password: PASSWORD, ...RESTRICT }, "restricted", "codex_cli"],
  ];
  for (const [change, mode, harness] of steps) {
    const body = { protected: { mode, whitelist }, harness };
    assertHas(await patch(pearl, change), { status: 200, body });
    assert.deepEqual(await settingsOf(pearl), body);
  }
  await pearl.restart();
  assert.deepEqual(await settingsOf(pearl), { protected: { mode: "restricted", whitelist }, harness: "codex_cli" });
});

test("a patch that is refused changes nothing, not even its harness", async (t) => {
  const harness = "codex_cli";
  const cases = {
    "nothing to change": [400, {}],
    "only a password": [400, { password: PASSWORD }],
    "an unknown mode": [400, { password: PASSWORD, protected: { mode: "lenient" }, harness }],
    "an unknown harness": [400, { password: PASSWORD, ...RESTRICT, harness: "notepad" }],
    "no password": [401, { ...RESTRICT, harness }],
    "an empty password": [401, { password: "", ...RESTRICT, harness }],
    "a wrong password": [401, { password: `${PASSWORD} `, ...RESTRICT, harness }],
    "a whitelist": [422, { password: PASSWORD, protected: { whitelist: {} }, harness }],
    "an unknown field": [422, { mode: "restricted", harness }],
    "an unknown protected field": [422, { password: PASSWORD, protected: { level: 1 }, harness }],
    "a harness that is a number": [422, { harness: 1 }],
    "not JSON": [422, "{"],
  };
  const pearl = await start(t);
  const before = await settingsOf(pearl);
  await eachCase(t, cases, async ([status, body]) => {
    const answer = await patch(pearl, body);
    assertHas(answer, { status });
    if (status === 422) assertHas(answer.body.detail[0], { type: /\w/, msg: /\w/ });
    else assertHas(answer.body, { detail: /\w/ });
    assert.ok(!JSON.stringify(answer.body).includes(PASSWORD), "the answer repeats the password");
    assert.deepEqual(await settingsOf(pearl), before);
  });
});

test("promise 7: the agent's token does not stand in for the password", async (t) => {
  const pearl = await start(t);
  await pearl.setMode("restricted");
  const loosen = { protected: { mode: "unrestricted" } };
  assertHas(await pearl.http("PATCH", "/settings", loosen), { status: 401 });
  assertHas(await pearl.http("PATCH", "/settings", { ...loosen, password: pearl.token }), { status: 401 });
  assertHas((await settingsOf(pearl)).protected, { mode: "restricted" });
});

test("a change of mode binds the next request", async (t) => {
  const pearl = await start(t);
  const sign = () => pearl.http("POST", "/sign-message", { digest: "33".repeat(32) });
  await pearl.setMode("restricted");
  assertHas(await sign(), { status: 400 });
  await pearl.setMode("unrestricted");
  assertHas(await sign(), { status: 200 });
});
