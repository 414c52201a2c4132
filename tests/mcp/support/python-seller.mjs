// Runs python_seller.py behind a relay, which records what buyers send and can lose an answer.
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { declarePaymentIdentifierExtension, PAYMENT_IDENTIFIER } from "@x402/extensions/payment-identifier";
import { startFacilitator } from "../../support/facilitator.mjs";
import { Child } from "../../support/process.mjs";
import { PAYMENT } from "./dialects.mjs";
import { startRelay } from "./relay.mjs";
import { distinct } from "./tool.mjs";

const PYTHON = fileURLToPath(new URL("../../../target/venv/mcp/bin/python", import.meta.url));
const SELLER = fileURLToPath(new URL("python_seller.py", import.meta.url));
const PATHS = { http: "/mcp", sse: "/sse" };

/** Its tools are fixed when it starts, so it starts with this many of each kind. */
const STOCK = 24;

/**
 * @param {import("../../support/scope.mjs").Scope} scope
 * @param {Awaited<ReturnType<typeof import("../../support/bench.mjs").startBench>>} bench
 */
export async function startPythonSeller(scope, { chain, seller }) {
  if (!existsSync(PYTHON)) throw new Error(`${PYTHON} is missing: run \`tests/run mcp\``);
  const stockOf = (kind, extensions) =>
    Array.from({ length: STOCK }, (_, n) => ({ name: `${kind}_${n}`, offer: seller.sell().offer, extensions }));
  const stock = {
    plain: stockOf("plain"),
    identified: stockOf("identified", { [PAYMENT_IDENTIFIER]: declarePaymentIdentifierExtension(true) }),
  };

  const facilitator = await startRelay(scope, (await startFacilitator(scope, chain)).url);
  const config = JSON.stringify({ facilitator: facilitator.origin, tools: Object.values(stock).flat() });
  const [origin] = await new Child(scope, PYTHON, [SELLER, config]).printed(/http:\/\/127\.0\.0\.1:\d+/);
  const relay = await startRelay(scope, origin);
  const url = (transport) => relay.origin + PATHS[transport];

  return {
    relay,
    /** The relay between the seller and its facilitator. */
    facilitator,
    url,

    /**
     * A tool that nobody has bought yet, with a payee of its own.
     * @param {"http" | "sse"} transport
     * @param {"plain" | "identified"} [kind] The second demands a payment identifier.
     */
    sell(transport, kind = "plain") {
      const { name, offer } = stock[kind].shift();
      return {
        server: url(transport),
        name,
        price: BigInt(offer.amount),
        payTo: offer.payTo,
        /** The distinct payments sent for it. */
        get payments() {
          const calls = relay.bodies.filter(Boolean).map((body) => JSON.parse(body).params);
          return distinct(calls.flatMap((call) => (call?.name === name && call._meta?.[PAYMENT]) || []));
        },
      };
    },
  };
}
