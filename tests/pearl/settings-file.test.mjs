// The settings file in the workspace: read once from Connect, and afterwards only a mirror of what is sealed.
import assert from "node:assert/strict";
import { createHmac, hkdfSync } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { MARKETPLACE } from "../support/pearl-service.mjs";
import { Pearl } from "../support/pearl.mjs";
import { until } from "../support/wait.mjs";

const FILE = "pearl-connect.settings.json";
const KEY = `0x${"11".repeat(32)}`;
const RESTRICTED = { mode: "restricted", whitelist: { gnosis: [MARKETPLACE] } };
const VERSION_1 = {
  version: 1,
  protected: RESTRICTED,
  harness: "codex_desktop",
  mac: "717fcb116b5b37ec5d0f1ca94d510a7d30ab9c7d700844fbfb6e44afded799b5",
};
const VERSION_2 = {
  version: 2,
  protected: RESTRICTED,
  harness: "claude_code_cli",
  mac: "6c44c57bef7e25b0922d993053ffdceba04cc15c714f7cf76aea0c951d246479",
};

const newPearl = (scope) => new Pearl(scope, { privateKey: KEY });
const pathOf = (pearl) => join(pearl.store, FILE);
const fileOf = (pearl) => JSON.parse(pearl.read(FILE));
const write = (pearl, content) => writeFileSync(pathOf(pearl), JSON.stringify(content));
const settingsOf = async (pearl) => (await pearl.http("GET", "/settings")).body;

/** The version 2 file that Connect would write for `settings`. */
function signed({ protected: guarded, harness }) {
  const label = "pearl-connect settings hmac v1";
  const key = Buffer.from(hkdfSync("sha256", Buffer.from(KEY.slice(2), "hex"), label, label, 32));
  const covered = { version: 2, protected: guarded, harness };
  const sorted = (_, value) =>
    value.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  return { ...covered, mac: createHmac("sha256", key).update(JSON.stringify(covered, sorted)).digest("hex") };
}

async function assertRestricted(pearl) {
  assertHas((await pearl.http("POST", "/sign-message", { digest: "33".repeat(32) })).body, { outcome: "not_signed" });
  assertHas((await settingsOf(pearl)).protected, { mode: "restricted" });
}

/** A restricted service, its file, and the file from when it was not. */
async function restrictedService(scope) {
  const pearl = await newPearl(scope).start();
  const earlier = fileOf(pearl);
  await pearl.setMode("restricted");
  return { pearl, earlier, current: fileOf(pearl) };
}

const TAMPERS = {
  "an edited mode": ({ pearl, current }) =>
    write(pearl, { ...current, protected: { ...current.protected, mode: "unrestricted" } }),
  "an edited whitelist": ({ pearl, current }) =>
    write(pearl, { ...current, protected: { mode: "restricted", whitelist: { gnosis: [`0x${"22".repeat(20)}`] } } }),
  "an edited harness": ({ pearl, current }) => write(pearl, { ...current, harness: "codex_cli" }),
  "a replayed file": ({ pearl, earlier }) => write(pearl, earlier),
  "a file that is not JSON": ({ pearl }) => writeFileSync(pathOf(pearl), Buffer.from([0xff, 0x7b])),
  "a deleted file": ({ pearl }) => rmSync(pathOf(pearl)),
};

test("what we write is version 2, with a MAC that Connect would accept", async (t) => {
  assert.deepEqual(signed(VERSION_2), VERSION_2, "this test's own MAC");
  const pearl = await newPearl(t).start();
  assert.deepEqual(fileOf(pearl), signed(await settingsOf(pearl)));
  await pearl.http("PATCH", "/settings", { harness: "codex_cli" });
  await pearl.setMode("restricted");
  assert.deepEqual(fileOf(pearl), signed(await settingsOf(pearl)));
  assert.equal(pearl.read(FILE).trimEnd(), JSON.stringify(fileOf(pearl), null, 2));
  assert.deepEqual(pearl.activity("settings_tampered"), []);
});

test("Connect's file is taken over at the first start", async (t) => {
  await eachCase(t, { "version 1": VERSION_1, "version 2": VERSION_2 }, async (file, t) => {
    const pearl = newPearl(t);
    write(pearl, file);
    await pearl.start();
    assert.deepEqual(await settingsOf(pearl), { protected: RESTRICTED, harness: file.harness });
    assert.deepEqual(fileOf(pearl), signed(file));
    assert.deepEqual(pearl.activity("settings_tampered"), []);
    await assertRestricted(pearl);
  });
});

test("a harness that we do not know reads as the default", async (t) => {
  const pearl = newPearl(t);
  write(pearl, signed({ protected: RESTRICTED, harness: "ocb_cli" }));
  assert.deepEqual(await settingsOf(await pearl.start()), { protected: RESTRICTED, harness: "claude_code_cli" });
});

test("a file with a wrong MAC is not taken over", async (t) => {
  const pearl = newPearl(t);
  write(pearl, { ...VERSION_2, protected: { mode: "restricted", whitelist: { gnosis: [`0x${"22".repeat(20)}`] } } });
  const settings = await settingsOf(await pearl.start());
  assert.doesNotMatch(JSON.stringify(settings), /2{40}/);
  assert.deepEqual(fileOf(pearl), signed(settings));
  assert.equal(pearl.activity("settings_tampered").length, 1);
});

test("promise 6: while it runs, tampering widens nothing and is undone", async (t) => {
  const service = await restrictedService(t);
  const { pearl, current } = service;
  await eachCase(t, TAMPERS, async (tamper) => {
    const seen = pearl.activity("settings_tampered").length;
    tamper(service);
    await assertRestricted(pearl);
    assert.deepEqual(fileOf(pearl), current);
    assertHas(pearl.activity("settings_tampered")[seen], { path: pathOf(pearl) });
  });
});

test("promise 6: nor does tampering while it is stopped", async (t) => {
  const service = await restrictedService(t);
  const { pearl, current } = service;
  await eachCase(t, TAMPERS, async (tamper) => {
    await pearl.kill();
    const seen = pearl.activity("settings_tampered").length;
    tamper(service);
    await pearl.start();
    assert.deepEqual(fileOf(pearl), current);
    assert.equal(pearl.activity("settings_tampered").length, seen + 1);
    await assertRestricted(pearl);
  });
});

test("the file comes back without anyone asking", async (t) => {
  const { pearl, current } = await restrictedService(t);
  rmSync(pathOf(pearl));
  await until("the file to be written again", () => existsSync(pathOf(pearl)));
  assert.deepEqual(JSON.parse(readFileSync(pathOf(pearl))), current);
});

test("a valid file that restricts is adopted at the start, as when Connect ran in between", async (t) => {
  const pearl = await newPearl(t).start();
  await pearl.kill();
  write(pearl, VERSION_2);
  await assertRestricted(await pearl.start());
});

test("promise 6: with the home deleted it starts frozen and restricted, until the operator says otherwise", async (t) => {
  const cases = { "and an old file put back": "a replayed file", "and the file deleted too": "a deleted file" };
  await eachCase(t, cases, async (tamper, t) => {
    const service = await restrictedService(t);
    const { pearl } = service;
    await pearl.kill();
    rmSync(pearl.home, { recursive: true });
    TAMPERS[tamper](service);
    await pearl.start();
    assertHas((await pearl.http("GET", "/overview")).body, { frozen: /home is gone/ });
    await pearl.operator("unfreeze");
    await assertRestricted(pearl);
    await pearl.setMode("unrestricted");
    assertHas(await pearl.http("POST", "/sign-message", { digest: "33".repeat(32) }), { status: 200 });
  });
});
