// The skill's Python client, in provisioned workspaces, against real Safes.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { hashTypedData, parseAbi, recoverAddress } from "viem";
import { freshAddress, nowSeconds } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertHas } from "../support/expect.mjs";
import { serve } from "../support/http.mjs";
import { BASE } from "../support/networks.mjs";
import { fileScope } from "../support/scope.mjs";
import { SMALL, startScriptBench, TOO_LARGE } from "../support/script-bench.mjs";

const bench = await startScriptBench(fileScope);
const { chain, token } = bench;
const native = await bench.native(fileScope);
const pearl = await bench.pearl(fileScope);

const ERC20 = parseAbi([
  "function transfer(address to, uint256 amount) returns (bool)",
  "function balanceOf(address owner) view returns (uint256)",
]);
const ERC1271 = parseAbi(["function isValidSignature(bytes32 hash, bytes signature) view returns (bytes4)"]);

/** Python for the token's contract object. */
const USDC = `w3.eth.contract(address="${BASE.token.address}", abi=${JSON.stringify(ERC20)})`;

test("a web3.py script sends the coin and a token through the Safe", async (t) => {
  await eachCase(t, { native, pearl }, async ({ script, eoa, safe }) => {
    const payee = freshAddress();
    // Above 2^53 and odd, so that a float anywhere on the way would show.
    const value = SMALL + 1n;
    const [account, coin, tokens, balances] = await script(`
      from signer_client import connect
      w3, signer = connect("Base")
      say(w3.eth.default_account)
      usdc = ${USDC}
      for send in (
          lambda: w3.eth.send_transaction({"to": "${payee}", "value": ${value}, "gas": 21000}),
          lambda: usdc.functions.transfer("${payee}", 1_500_000).transact(),
      ):
          receipt = w3.eth.wait_for_transaction_receipt(send())
          say([receipt["status"], receipt["from"], receipt["to"]])
      with w3.batch_requests() as batch:
          batch.add(w3.eth.get_balance("${payee}"))
          batch.add(usdc.functions.balanceOf("${payee}"))
          say([str(amount) for amount in batch.execute()])
    `).run();

    assert.equal(account, safe);
    for (const receipt of [coin, tokens]) assert.deepEqual(receipt, [1, eoa, safe]);
    assert.deepEqual(balances, [String(value), "1500000"]);
    assert.equal(await bench.balanceOf(payee), value);
    assertHas((await token.transfersFrom(safe)).at(-1), { to: payee, amount: 1_500_000n });
  });
});

test("a script that knows only Connect's contract works, without our client", async (t) => {
  await eachCase(t, { native, pearl }, async ({ script, workspace, safe }) => {
    const payee = freshAddress();
    const cwd = join(workspace, "deep", "inside");
    mkdirSync(cwd, { recursive: true });
    const [listed, chainId, first, again] = await script(`
      import pathlib, urllib.request, uuid
      config = next(p / ".mcp.json" for p in pathlib.Path.cwd().parents if (p / ".mcp.json").exists())
      entry = json.loads(config.read_text())["mcpServers"]["pearl-connect"]
      base = entry["url"].rstrip("/").removesuffix("/mcp")
      bearer = {"Authorization": "Bearer " + entry["headers"]["Authorization"].removeprefix("Bearer ")}
      def ask(url, body=None, headers=bearer):
          data = body and json.dumps(body).encode()
          request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
          return json.load(urllib.request.urlopen(request))
      info = ask(base + "/wallet")["chains"]["base"]
      say(info["safe"])
      say(ask(info["rpc"], {"jsonrpc": "2.0", "id": 1, "method": "eth_chainId", "params": []}, {})["result"])
      call = {"chain": "base", "to": "${payee}", "value": ${SMALL + 1n}, "data": "0x", "request_id": str(uuid.uuid4())}
      say(ask(base + "/safe-transaction", call))
      say(ask(base + "/safe-transaction", call))
    `).run({ cwd, env: { PYTHONPATH: "" } });

    assert.deepEqual([listed, Number(chainId), again], [safe, BASE.chainId, first]);
    await chain.receipt(first.tx_hash);
    assert.equal(await bench.balanceOf(payee), SMALL + 1n);
  });
});

test("Connect's public names work from the copy under .claude, and need no web3", async () => {
  const { script, wallet, workspace, eoa, safe } = pearl;
  const payee = freshAddress();
  const digest = `0x${"33".repeat(32)}`;
  // -S leaves out site-packages, and web3 with it.
  const options = { flags: ["-S"], env: { PYTHONPATH: join(workspace, ".claude/skills/pearl-connect/scripts") } };
  const [found, addresses, signatures, hashes, connecting] = await script(`
    from signer_client import SignerClient, SignerProvider, connect, load_mcp_config, load_mcp_config_dir
    url, token, folder = load_mcp_config_dir()
    say([url, token, str(folder)])
    signer = SignerClient(*load_mcp_config(), "base")
    say([signer.wallet_info()["agent_eoa"], signer.chain_info()["safe"], signer.chain_info("base")["safe"]])
    say([signer.sign_digest("${digest}"), signer.sign_digest(b"\\x33" * 32)])
    say([signer.send_transaction({"to": "${payee}", "value": value}, "mine") for value in (16, "16", "0x10")])
    say(failure(lambda: connect("base")))
  `).run(options);

  assert.deepEqual(found, [wallet.url, wallet.token, workspace]);
  assert.deepEqual(addresses, [eoa, safe, safe]);
  for (const signature of signatures) assert.equal(await recoverAddress({ hash: digest, signature }), eoa);
  assert.equal(new Set(hashes).size, 1);
  await chain.receipt(hashes[0]);
  assert.equal(await bench.balanceOf(payee), 16n);
  assertHas(connecting, { type: "ImportError", text: /pip install/ });
});

test("identical calls that succeed are separate payments, in one run and in the next", async () => {
  const payee = freshAddress();
  const script = native.script(`
    from concurrent.futures import ThreadPoolExecutor
    from signer_client import connect
    w3, signer = connect("base")
    for sent in ThreadPoolExecutor().map(signer.send_transaction, [{"to": "${payee}", "value": 1}] * 3):
        w3.eth.wait_for_transaction_receipt(sent)
  `);
  await script.run();
  await script.run();
  assert.equal(await bench.balanceOf(payee), 6n);
});

test("via_safe=False sends from the agent's own key", async () => {
  const payee = freshAddress();
  const [said] = await native.script(`
    from signer_client import connect
    w3, signer = connect("base", via_safe=False)
    receipt = w3.eth.wait_for_transaction_receipt(w3.eth.send_transaction({"to": "${payee}", "value": 7}))
    say([w3.eth.default_account, receipt["from"], receipt["to"]])
  `).run();
  assert.deepEqual(said, [native.eoa, native.eoa, payee]);
  assert.equal(await bench.balanceOf(payee), 7n);
});

test("typed data is signed as the Safe or as the key, by the client and by the provider", async () => {
  const { script, eoa, safe } = native;
  const fields = (text) => text.split(", ").map((field) => ({ type: field.split(" ")[0], name: field.split(" ")[1] }));
  const permit = (owner, nonce) => ({
    types: {
      EIP712Domain: fields("string name, string version, uint256 chainId, address verifyingContract"),
      Permit: fields("address owner, address spender, uint256 value, uint256 nonce, uint256 deadline"),
    },
    primaryType: "Permit",
    domain: { name: BASE.token.eip712Name, version: "2", chainId: BASE.chainId, verifyingContract: BASE.token.address },
    message: { owner, spender: freshAddress(), value: 1000, nonce, deadline: nowSeconds() + 600 },
  });
  const permits = [permit(safe, 0), permit(safe, 1), permit(eoa, 0)];
  const [direct, byProvider, asKey, asStranger] = await script(`
    from signer_client import connect
    w3, signer = connect("base")
    permits = ${JSON.stringify(permits)}
    say(signer.sign_typed_data(permits[0], reason="a permit for a test"))
    say(w3.provider.make_request("eth_signTypedData_v4", ["${safe}", json.dumps(permits[1])])["result"])
    say(w3.eth.sign_typed_data("${eoa}", permits[2]).to_0x_hex())
    say(failure(lambda: w3.eth.sign_typed_data("${freshAddress()}", permits[2])))
  `).run();

  for (const [index, signature] of [direct, byProvider].entries()) {
    const call = { abi: ERC1271, functionName: "isValidSignature", args: [hashTypedData(permits[index]), signature] };
    assert.equal(await chain.client.readContract({ address: safe, ...call }), "0x1626ba7e");
  }
  assert.equal(await recoverAddress({ hash: hashTypedData(permits[2]), signature: asKey }), eoa);
  assertHas(asStranger, { type: "SignerRequestError", rule: "bad_request" });
});

test("preflight, intent and reason reach the wallet", async () => {
  const payee = freshAddress();
  const [allowed, refused, breach] = await native.script(`
    from signer_client import connect
    w3, signer = connect("base")
    call = {"to": "${payee}", "value": ${SMALL}}
    say(signer.preflight(call))
    say(signer.preflight({**call, "value": ${TOO_LARGE}}))
    say(failure(lambda: signer.send_transaction(call, intent={"spend": {"native": ${SMALL - 1n}}})))
    intent = {"spend": {"native": ${SMALL}}, "recipients": ["${payee}"]}
    w3.eth.wait_for_transaction_receipt(signer.send_transaction(call, intent=intent, reason="the rent for May"))
  `).run();

  assertHas(allowed, { allowed: true });
  assertHas(allowed.effects.find(({ kind }) => kind === "spend"), { amount: String(SMALL), asset: "ETH@base" });
  assertHas(refused, { allowed: false, rule: "per_tx_max" });
  assertHas(breach, { rule: "intent", outcome: "not_signed" });
  assert.equal(await bench.balanceOf(payee), SMALL);
  assert.match(JSON.stringify(await native.wallet.audit()), /the rent for May/);
});

test("an error says which rule refused, and that nothing was sent", async (t) => {
  const { script, eoa, safe } = native;
  const payee = freshAddress();
  const send = (value, to = payee) => `w3.eth.send_transaction({"to": "${to}", "value": ${value}})`;
  const cases = {
    "above the limit": [send(TOO_LARGE), { rule: "per_tx_max", status: 400, retryable: false, text: /per_tx_max/ }],
    "the Safe calls itself": [send(0, safe), { rule: "safe_self_call" }],
    "a call that reverts": [
      `${USDC}.functions.transfer("0x${"0".repeat(40)}", 1).transact()`,
      { rule: "would_revert", outcome: "would_revert", detail: /zero address/ },
    ],
    "a raw digest": [`signer.sign_digest(bytes(32))`, { rule: "raw_digest" }],
    "an unknown chain": [`connect("nowhere")`, { rule: "bad_request", text: /its chains are: base/ }],
    "a negative value": [`signer.send_transaction({"to": "${payee}", "value": -1})`, { rule: "bad_request" }],
    "a float": [`signer.send_transaction({"to": "${payee}", "value": 1e15})`, { rule: "bad_request", status: null }],
    "a deployment": [`signer.send_transaction({"data": "0x00"})`, { rule: "bad_request", text: /deploy/ }],
    "a wrong token": [`connect("base", token="wrong")`, { rule: "unauthorized", status: 401 }],
  };
  const nonce = await chain.client.getTransactionCount({ address: eoa });
  const attempts = Object.entries(cases).map(([name, [action]]) => `"${name}": failure(lambda: ${action})`);
  const [errors] = await script(`
    from signer_client import connect
    w3, signer = connect("base")
    say({${attempts.join(", ")}})
  `).run();

  for (const [name, [, expected]] of Object.entries(cases)) {
    await t.test(name, () => {
      assertHas(errors[name], { type: "SignerRequestError", outcome: "not_signed", detail: /\w/, ...expected });
    });
  }
  assert.equal(await chain.client.getTransactionCount({ address: eoa }), nonce);
});

test("the guardrail's refusal reaches a script without a word of modes", async (t) => {
  const { script, wallet } = await bench.pearl(t);
  await wallet.setMode("restricted");
  const [error] = await script(`
    from signer_client import connect
    w3, signer = connect("base")
    say(failure(lambda: w3.eth.send_transaction({"to": "${freshAddress()}", "value": 1})))
  `).run();
  assertHas(error, { rule: "guardrail", outcome: "not_signed" });
  assert.doesNotMatch(JSON.stringify(error), /mode|restricted/i);
});

test("PEARL_CONNECT_TOKEN makes a script act as another agent, and is never replaced", async (t) => {
  const { script, wallet } = await bench.native(t);
  const policy = JSON.parse(wallet.read("policy.json"));
  policy.agents.narrow = { perTxMax: { "ETH@base": "0.001 ETH" }, allowedPayees: ["*"] };
  await wallet.applyPolicy(policy);
  await wallet.operator("agent", "add", "narrow");
  const payee = freshAddress();
  const paying = script(`
    from signer_client import SignerClient, load_mcp_config
    say(failure(lambda: SignerClient(*load_mcp_config(), "base").send_transaction({"to": "${payee}", "value": ${SMALL}})))
  `);

  const rules = { [wallet.token("narrow")]: "per_tx_max", "": "unauthorized", " ": "unauthorized", stale: "unauthorized" };
  for (const [token, rule] of Object.entries(rules)) {
    assertHas((await paying.run({ env: { PEARL_CONNECT_TOKEN: token } }))[0], { rule });
  }
  assert.equal(await bench.balanceOf(payee), 0n);
});

test("no request goes to the environment's proxy", async (t) => {
  const proxied = [];
  const proxy = await serve(t, ({ path }) => (proxied.push(path), { status: 502 }));
  const said = await native.script(`
    from signer_client import SignerProvider, connect
    from web3 import Web3
    w3, signer = connect("base")
    say(w3.eth.chain_id)
    say(Web3(SignerProvider("${chain.url}", signer)).eth.chain_id)
  `).run({ env: { http_proxy: proxy, HTTP_PROXY: proxy, ALL_PROXY: proxy } });
  assert.deepEqual([said, proxied], [[BASE.chainId, BASE.chainId], []]);
});
