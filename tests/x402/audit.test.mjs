// The audit trail, as the operator verifies and exports it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBench } from "../support/bench.mjs";
import { assertHas } from "../support/expect.mjs";
import { fileScope } from "../support/scope.mjs";

const FORMULAS = ["=1+1 for a formula", "+1 for a sum", "-1 for a difference", "@SUM(A1) for a function"];
const AWKWARD = 'commas, "quotes" and café ☕';

const bench = await startBench(fileScope);
const { wallet, agent } = await bench.openWallet(fileScope);
const item = bench.official.sell();
const payments = [];
for (const reason of [...FORMULAS, AWKWARD]) payments.push((await agent.fetch(item.url, { reason })).payment);
await agent.fetch(bench.official.sell({ price: 2_000_000n }).url, { reason: "too dear" });
await bench.chain.finalize();
for (const { id } of payments) await agent.paymentReaches(id, "settled");

/** RFC 4180, as rows of cells. */
function parseCsv(text) {
  const rows = [[]];
  for (const [, cell, end] of text.matchAll(/("(?:[^"]|"")*"|[^",\r\n]*)(,|\r?\n)/gy)) {
    rows.at(-1).push(cell.startsWith('"') ? cell.slice(1, -1).replaceAll('""', '"') : cell);
    if (end !== ",") rows.push([]);
  }
  return rows.slice(0, -1);
}

test("the JSON Lines export holds every record that verify counts, in order", async () => {
  const records = await wallet.audit();
  assertHas(await wallet.operatorJson("audit", "verify"), { ok: true, records: records.length });
  assert.deepEqual(
    records.map(({ seq }) => seq),
    records.map((_, index) => index + 1),
  );
  assert.ok(records.every(({ ts, event }) => ts && event));

  const reserved = records.filter(({ event }) => event === "reserved");
  const expected = [...FORMULAS, AWKWARD].map((reason, index) => ["default", payments[index].id, reason]);
  assert.deepEqual(
    reserved.map(({ agent, payment, reason }) => [agent, payment, reason]),
    expected,
  );
  assertHas(
    records.find(({ event }) => event === "refused"),
    { rule: "per_tx_max", reason: "too dear" },
  );
});

test("an export holds no signature, which whoever read it could cash", async () => {
  const exported = JSON.stringify(await wallet.audit());
  assert.equal(item.payments.length, payments.length);
  for (const { payload } of item.payments) assert.ok(!exported.includes(payload.signature.slice(2, 66)));
});

test("in the CSV export, text stays text", async () => {
  const [header, ...rows] = parseCsv(await wallet.operator("audit", "export", "--format", "csv"));
  assert.equal(rows.length, (await wallet.audit()).length);
  for (const row of rows) assert.equal(row.length, header.length);
  for (const cell of rows.flat()) assert.doesNotMatch(cell, /^[=+\-@]/);

  const reasons = new Set(rows.map((row) => row[header.indexOf("reason")]));
  for (const reason of [...FORMULAS.map((formula) => `'${formula}`), AWKWARD]) {
    assert.ok(reasons.has(reason), `${reason} is not among ${[...reasons].join(" | ")}`);
  }
});

test("the trail can be verified and exported with the sidecar down", async () => {
  const before = await wallet.audit();
  await wallet.kill();
  assertHas(await wallet.operatorJson("audit", "verify"), { ok: true });
  assert.deepEqual((await wallet.audit()).slice(0, before.length), before);
});
