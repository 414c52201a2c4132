// How Pearl starts the executable: arguments, password, keystore, variables and the log.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { serve } from "../support/http.mjs";
import { CONFIG, keystoreOf, NATIVE, Pearl } from "../support/pearl.mjs";
import { Child } from "../support/process.mjs";
import { startRpcProxy } from "../support/rpc-proxy.mjs";
import { until } from "../support/wait.mjs";
import { PASSWORD, purserBinary } from "../support/wallet.mjs";

const LOG_LINE = /^\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}\] \[(DEBUG|INFO|WARNING|ERROR|CRITICAL)\] \[agent\] \S/;

const logOf = (pearl) => readFileSync(join(pearl.cwd, "log.txt"), "utf8");
const endOf = async (pearl, launch) => (await pearl.spawn(launch)).exited();

async function assertUnlocks(pearl, launch) {
  await pearl.start(launch);
  assertHas((await pearl.http("GET", "/wallet")).body, { agent_eoa: pearl.address });
}

test("--help names --password-stdin, with no variables and no input", async (t) => {
  assertHas(await new Child(t, purserBinary(), ["--help"]).exited(), { code: 0, stdout: /--password-stdin/ });
});

test("the password comes as an argument", async (t) => {
  await eachCase(t, { plain: PASSWORD, "with a leading dash": "-p4ss", "like a command": "status" }, (password, t) =>
    assertUnlocks(new Pearl(t, { password }), { args: ["--password", password], input: "" }),
  );
});

test("the password comes down standard input, less one line ending", async (t) => {
  const cases = {
    LF: ["secret", "secret\n"],
    CRLF: ["secret", "secret\r\n"],
    "no ending": ["secret", "secret"],
    "only the last of two": ["secret\n", "secret\n\n"],
    "a lone CR stays": ["secret\r", "secret\r"],
    "an inner newline stays": ["sec\nret", "sec\nret\n"],
    "spaces stay": [" secret ", " secret \n"],
    // The accent is a code point of its own and the ligature is one: any normalising changes the bytes.
    "UTF-8, as it is": ["pa\u0308ss \ufb01 密码 🔑", "pa\u0308ss \ufb01 密码 🔑\n"],
  };
  await eachCase(t, cases, ([password, input], t) => assertUnlocks(new Pearl(t, { password }), { input }));
});

test("a PBKDF2 keystore opens too", async (t) => {
  const pearl = new Pearl(t);
  pearl.keystore = keystoreOf(pearl.privateKey, pearl.password, "pbkdf2");
  await assertUnlocks(pearl);
});

test("a usage error exits 2", async (t) => {
  const cases = {
    "both forms": ["--password-stdin", "--password", PASSWORD],
    "no value": ["--password"],
    "an unknown flag": ["--password-stdin", "--fast"],
  };
  await eachCase(t, cases, async (args, t) =>
    assertHas(await endOf(new Pearl(t), { args }), { code: 2, stderr: /\w/ }),
  );
});

test("a key that cannot be opened exits 1, says why, and makes no home", async (t) => {
  const cases = {
    "an empty password on standard input": { launch: { input: "\n" }, says: /password/i },
    "an empty password as an argument": { launch: { args: ["--password", ""] }, says: /password/i },
    "a wrong password": { launch: { input: "not the password\n" }, says: /password/i },
    "no keystore": { keystore: null, says: /ethereum_private_key\.txt/ },
    "a keystore that is not JSON": { keystore: "{", says: /keystore|ethereum_private_key/i },
    "a bare key": { keystore: `0x${"11".repeat(32)}`, says: /keystore|ethereum_private_key/i },
  };
  await eachCase(t, cases, async ({ launch, keystore, says }, t) => {
    const pearl = new Pearl(t);
    if (keystore !== undefined) pearl.keystore = keystore;
    const exit = await endOf(pearl, launch);
    assertHas(exit, { code: 1, stderr: says });
    assert.doesNotMatch(exit.stderr, /not the password|1{64}/);
    assert.match(logOf(pearl), says);
    assert.equal(existsSync(pearl.home), false);
  });
});

test("a bad variable exits 1 and is named", async (t) => {
  const requires = (role, amount) => JSON.stringify({ gnosis: { [role]: { [NATIVE]: amount } } });
  const cases = {
    "no store": ["STORE_PATH", undefined],
    "a blank store": ["STORE_PATH", ""],
    "Safes that are not JSON": ["SAFE_CONTRACT_ADDRESSES", "gnosis=0x"],
    "Safes in a list": ["SAFE_CONTRACT_ADDRESSES", "[]"],
    "requirements that are not JSON": ["FUND_REQUIREMENTS", "{"],
    "an unknown role": ["FUND_REQUIREMENTS", requires("master", "1")],
    "an amount that is no number": ["FUND_REQUIREMENTS", requires("agent", "plenty")],
    "a negative amount": ["FUND_REQUIREMENTS", requires("agent", -1)],
  };
  const chains = { gnosis: { rpc: (await startRpcProxy(t)).url } };
  await eachCase(t, cases, async ([name, value], t) => {
    const pearl = new Pearl(t, { chains, env: { [CONFIG + name]: value } });
    assertHas(await endOf(pearl), { code: 1, stderr: new RegExp(name) });
  });
});

test("blank variables mean none", async (t) => {
  const blank = ["SAFE_CONTRACT_ADDRESSES", "FUND_REQUIREMENTS", "LOG_LEVEL"].map((name) => [CONFIG + name, ""]);
  const pearl = await new Pearl(t, { chains: { gnosis: { rpc: "" } }, env: Object.fromEntries(blank) }).start();
  assertHas((await pearl.http("GET", "/wallet")).body, { chains: {}, actionable_chains: [] });
  assertHas(await pearl.http("GET", "/funds-status"), { status: 200, body: {} });
});

test("a port that is taken exits 1", async (t) => {
  const { port } = new URL(await serve(t, () => ({})));
  assertHas(await endOf(new Pearl(t, { env: { PURSER_PEARL_PORT: port } })), { code: 1, stderr: new RegExp(port) });
});

test("the store may start with ~, and is made if it is missing", async (t) => {
  const pearl = new Pearl(t, { env: { [`${CONFIG}STORE_PATH`]: "~/new/store" } });
  pearl.store = join(pearl.dir, "new", "store");
  await pearl.start();
  assert.equal(pearl.read("purser-home.txt").trim(), pearl.home);
});

test("a workspace that cannot be written leaves it up and unhealthy, until it can", async (t) => {
  const pearl = new Pearl(t);
  // A file in the folder's place stops root too, which permissions would not.
  rmSync(pearl.store, { recursive: true });
  writeFileSync(pearl.store, "");
  await pearl.spawn();
  await pearl.listening();
  assertHas(await pearl.http("GET", "/healthcheck"), { status: 200, body: { is_healthy: false } });
  assertHas(await pearl.http("POST", "/session"), { status: 503 });

  rmSync(pearl.store);
  mkdirSync(pearl.store);
  await pearl.healthy();
  assertHas(await (await pearl.connect()).call("wallet_info"), { agent_eoa: pearl.address });
  assert.equal(pearl.read("purser-home.txt").trim(), pearl.home);
});

test("the log goes to log.txt and stderr in Pearl's format", async (t) => {
  const env = { [`${CONFIG}SAFE_CONTRACT_ADDRESSES`]: JSON.stringify({ celo: freshAddress() }) };
  const pearl = await new Pearl(t, { env }).start();
  const { stderr } = await pearl.sidecar.signal("SIGKILL");
  for (const log of [stderr, logOf(pearl)]) {
    for (const line of log.trimEnd().split("\n")) assert.match(line, LOG_LINE);
    assert.match(log, new RegExp(`\\[INFO\\].*listening on ${pearl.url}`));
    assert.match(log, /\[WARNING\].*celo/, "a Safe on a chain that has no RPC");
  }
});

test("the log level chooses what is written", async (t) => {
  const cases = {
    error: { warning: false, info: false, request: false },
    warning: { warning: true, info: false, request: false },
    info: { warning: true, info: true, request: false },
    chatty: { warning: true, info: true, request: false },
    debug: { warning: true, info: true, request: true },
  };
  const safes = { [`${CONFIG}SAFE_CONTRACT_ADDRESSES`]: JSON.stringify({ celo: freshAddress() }) };
  await eachCase(t, cases, async (expected, t) => {
    const pearl = await new Pearl(t, { env: { ...safes, [`${CONFIG}LOG_LEVEL`]: t.name } }).start();
    const { stderr } = await pearl.sidecar.signal("SIGKILL");
    const has = (text) => stderr.includes(text);
    assert.deepEqual(
      { warning: has("[WARNING]"), info: has("[INFO]"), request: has("/healthcheck") },
      expected,
      stderr,
    );
  });
});

test("even at debug, the log holds no password, key, token or RPC key", async (t) => {
  const rpc = `${(await startRpcProxy(t)).url}/provider-key`;
  const env = {
    [`${CONFIG}LOG_LEVEL`]: "debug",
    [`${CONFIG}FUND_REQUIREMENTS`]: JSON.stringify({ gnosis: { agent: { [NATIVE]: "1" } } }),
  };
  const pearl = await new Pearl(t, { chains: { gnosis: { rpc, safe: freshAddress() } }, env }).start();
  await pearl.setMode("unrestricted");
  await pearl.http("POST", "/sign-and-send", { chain: "gnosis", to: freshAddress() });
  await pearl.http("GET", "/funds-status");
  await pearl.http("GET", "/wallet");
  await until("the last request to be logged", () => logOf(pearl).includes("/wallet"));
  const written = logOf(pearl) + pearl.sidecar.stderr + pearl.sidecar.stdout + JSON.stringify(pearl.activity());
  for (const secret of [pearl.password, pearl.privateKey.slice(2), pearl.token, "provider-key"]) {
    assert.ok(!written.includes(secret), `${secret} is in:\n${written}`);
  }
});
