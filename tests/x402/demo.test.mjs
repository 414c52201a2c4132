// `purser demo`: the whole product on play money, with no chain, no funds and no other program.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertHas } from "../support/expect.mjs";
import { Child } from "../support/process.mjs";
import { tempDir } from "../support/scope.mjs";
import { purserBinary } from "../support/wallet.mjs";

/** With no PATH, the demo cannot lean on another program. */
function startDemo(t, ...args) {
  const dir = tempDir(t);
  const realHome = join(dir, "real-wallet");
  const env = { HOME: dir, TMPDIR: dir, PATH: "", PURSER_HOME: realHome };
  return { demo: new Child(t, purserBinary(), ["demo", ...args], { env }), realHome };
}

test("the demo shows a purchase, a replay, an approval, a refusal and the audit trail", async (t) => {
  const { demo, realHome } = startDemo(t);
  const exit = await demo.exited();
  for (const stdout of [/play money/i, /paid|bought|purchase/i, /replay/i, /approv/i, /refus/i, /audit/i]) {
    assertHas(exit, { code: 0, stdout });
  }
  assert.ok(!existsSync(realHome), "the demo touched the user's own home");
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`demo --keep prints the lines to paste, and stays until ${signal}`, async (t) => {
    const { demo } = startDemo(t, "--keep");
    await demo.printed(/^claude mcp add .*purser/m);
    await demo.printed(/^codex mcp add .*purser/m);
    assert.equal(demo.hasExited, false);
    assertHas(await demo.signal(signal), { code: 0 });
  });
}
