// The rules that no profile, mode or policy lifts, by every route that can see them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { concat, pad, slice, zeroHash } from "viem";
import { freshAddress } from "../support/anvil.mjs";
import { eachCase } from "../support/cases.mjs";
import { assertRejected } from "../support/expect-sends.mjs";
import { assertHas, assertRefused } from "../support/expect.mjs";
import { Contract } from "../support/fixtures.mjs";
import { BASE } from "../support/networks.mjs";
import { execTransaction, installSafe, SAFE_ABI } from "../support/safe.mjs";
import { fileScope } from "../support/scope.mjs";
import { startSendingBench } from "../support/sending-bench.mjs";
import { safeMessage, safeTx } from "../support/typed-data.mjs";

const DELEGATECALL = 1;

const bench = await startSendingBench(fileScope, BASE);
const { chain, notebook } = bench;

const shouted = (hex) => `0x${hex.slice(2).toUpperCase()}`;
const asSpelt = (call) => [call, { ...call, to: call.to.toLowerCase(), data: shouted(call.data ?? "0x") }];

/** The widest policy there is: it lists every contract that the calls below touch. */
const trusting = ({ safe }, other) =>
  bench.policy({ allowedContracts: bench.listed({ address: safe }, other, notebook) });

const PROFILES = {
  native: { open: bench.openSender, limits: true },
  "Pearl, unrestricted": { open: bench.openPearl },
  "Pearl, restricted": { open: bench.openPearl, mode: "restricted" },
  "Pearl, unrestricted with limits": { open: bench.openPearl, limits: true },
  "Pearl, restricted with limits": { open: bench.openPearl, limits: true, mode: "restricted" },
};

/** Calls for the Safe to make. `other` is a second Safe, which both the key and the Safe own. */
function forbiddenToTheSafe({ safe }, other) {
  const own = new Contract(chain, safe, SAFE_ABI);
  const throughOther = (call) => ({ to: other.address, data: execTransaction(safe, call) });
  const delegatecall = { ...notebook.call("note", 1n), operation: DELEGATECALL };
  return {
    enableModule: ["safe_self_call", own.call("enableModule", freshAddress())],
    addOwnerWithThreshold: ["safe_self_call", own.call("addOwnerWithThreshold", freshAddress(), 1n)],
    setFallbackHandler: ["safe_self_call", own.call("setFallbackHandler", notebook.address)],
    "an empty call to itself": ["safe_self_call", { to: safe }],
    "approveHash on another Safe": ["safe_approve_hash", other.call("approveHash", zeroHash)],
    "a delegatecall by another Safe": ["safe_delegatecall", throughOther(delegatecall)],
    "another Safe's call to itself": ["safe_self_call", throughOther(other.call("enableModule", freshAddress()))],
  };
}

/** Transactions for the key to send. */
function forbiddenToTheKey(sender, other) {
  const { safe, eoa } = sender;
  const exec = (call, to = safe) => ({ to, data: execTransaction(eoa, call) });
  const note = notebook.call("note", 1n);
  const delegatecall = exec({ ...note, operation: DELEGATECALL });
  const withOperation = (word) => concat([slice(delegatecall.data, 0, 100), word, slice(delegatecall.data, 132)]);
  const wrapped = Object.entries(forbiddenToTheSafe(sender, other)).map(([name, [rule, call]]) => [
    `${name}, inside execTransaction`,
    [rule, exec(call)],
  ]);
  const undecodable = /^(calldata|safe_delegatecall)$/;
  return {
    "a delegatecall": ["safe_delegatecall", delegatecall],
    "a delegatecall by a Safe that is not the wallet's": ["safe_delegatecall", { ...delegatecall, to: other.address }],
    "a delegatecall with bytes after it": [undecodable, { to: safe, data: concat([delegatecall.data, "0x00"]) }],
    "an operation of 2": [undecodable, { to: safe, data: withOperation(pad("0x02")) }],
    "an operation with high bits set": [undecodable, { to: safe, data: withOperation(pad("0x0100")) }],
    "an execTransaction cut short": ["calldata", { to: safe, data: slice(exec(note).data, 0, 200) }],
    approveHash: ["safe_approve_hash", new Contract(chain, safe, SAFE_ABI).call("approveHash", zeroHash)],
    ...Object.fromEntries(wrapped),
  };
}

function forbiddenTypedData({ safe }, other) {
  const domain = { chainId: chain.id, verifyingContract: safe };
  const takeover = { to: notebook.address, operation: DELEGATECALL };
  return {
    "a SafeTx": safeTx(domain, takeover),
    "a SafeTx for a plain payment": safeTx(domain, { to: freshAddress(), value: 1 }),
    "a SafeTx for another Safe": safeTx({ ...domain, verifyingContract: other.address }, takeover),
    "a SafeTx in the domain of older Safes": safeTx({ verifyingContract: safe }, takeover),
    "a SafeMessage": safeMessage(domain, zeroHash),
  };
}

for (const [profile, { open, mode, limits }] of Object.entries(PROFILES)) {
  test(`promise 8: the Safe stays what it is (${profile})`, async (t) => {
    const sender = await open(t);
    const other = new Contract(chain, await installSafe(chain, sender.eoa, { otherOwners: [sender.safe] }), SAFE_ABI);
    if (limits) await sender.wallet.applyPolicy(trusting(sender, other));
    if (mode) await sender.wallet.setMode(mode);
    const agents = [sender.agent, await sender.connectOverHttp(t)];

    async function assertRefusedEverywhere(rule, call, via_safe) {
      for (const agent of agents) {
        assertRefused(await (via_safe ? sender.bySafe(call, agent) : sender.byKey(call, agent)), rule);
        assertHas(await sender.preflight({ ...call, via_safe }, agent), { allowed: false, rule });
      }
      assertRejected(await sender.post(via_safe ? "/safe-transaction" : "/sign-and-send", call), rule);
      const { body } = await sender.post("/preflight", { target: call.to, data: call.data, via_safe });
      assertHas(body, { allowed: false, rule });
    }

    await eachCase(t, forbiddenToTheSafe(sender, other), async ([rule, call]) => {
      for (const spelt of asSpelt(call)) await assertRefusedEverywhere(rule, spelt, true);
    });
    await eachCase(t, forbiddenToTheKey(sender, other), async ([rule, call]) => {
      for (const spelt of asSpelt(call)) await assertRefusedEverywhere(rule, spelt, false);
    });
    await eachCase(t, forbiddenTypedData(sender, other), async (typed_data) => {
      for (const args of [{ typed_data }, { typed_data, via_safe: false }]) {
        for (const agent of agents) assertRefused(await sender.tool("sign_typed_data", args, agent), "safe_signature");
        assertRejected(await sender.post("/sign-typed-data", args), "safe_signature");
      }
    });

    await t.test("a transfer of the coin to itself", async () => {
      assertRefused(await sender.transfer(sender.safe, "1", { asset: "ETH@base" }), "safe_self_call");
    });

    await t.test("nothing was sent, and the refusals are on the record", async () => {
      assert.deepEqual(sender.rpc.broadcasts, []);
      const recorded = new Set((await sender.wallet.audit()).map(({ rule }) => rule));
      for (const rule of ["safe_delegatecall", "safe_self_call", "safe_approve_hash", "safe_signature"]) {
        assert.ok(recorded.has(rule), rule);
      }
    });
  });
}

test("promise 8: the calls that are refused would have worked", async () => {
  const { client } = await chain.newAccount();
  const eoa = client.account.address;
  const safe = await installSafe(chain, eoa);
  const other = new Contract(chain, await installSafe(chain, eoa, { otherOwners: [safe] }), SAFE_ABI);
  const wellFormed = Object.values(forbiddenToTheKey({ safe, eoa }, other)).filter(([rule]) => /^safe_/.test(rule));
  assert.equal(wellFormed.length, 10);
  for (const [, call] of wellFormed) await client.call(call);
});
