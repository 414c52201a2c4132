// Table-driven subtests.

/**
 * Runs `check` as one subtest per entry, in order, named by the entry's key.
 * @template T
 * @param {import("node:test").TestContext} t
 * @param {Record<string, T>} cases
 * @param {(value: T, t: import("node:test").TestContext) => unknown} check
 */
export async function eachCase(t, cases, check) {
  for (const [name, value] of Object.entries(cases)) await t.test(name, async (t) => void (await check(value, t)));
}
