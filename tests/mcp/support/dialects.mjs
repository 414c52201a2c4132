// The ways in which MCP servers ask for a payment, take it, and give a receipt.
import { decodeHeader, encodeHeader, paymentHeaderOf } from "../../support/listing.mjs";
import { challengeReply } from "../../support/scripted-seller.mjs";

/** @typedef {import("./tool.mjs").Answer} Answer */
/**
 * @typedef {object} Dialect
 * @property {(challenge: any) => Answer} ask
 * @property {(call: import("./tool.mjs").Call) => any} paymentOf Blind to a payment in any other form.
 * @property {(answer: Answer, receipt: object, version: number) => Answer} withReceipt
 * @property {(offer: any) => object} [advertise] The tool's `_meta` in the list.
 */

export const PAYMENT = "x402/payment";
export const RECEIPT = "x402/payment-response";

const asText = (value) => ({ type: "text", text: JSON.stringify(value) });
const failure = (fields) => ({ result: { isError: true, ...fields } });
const rpcError = (code, data) => ({ error: { code, message: "Payment required", data } });

/** @type {Dialect} */
export const OFFICIAL = {
  ask: (challenge) => failure({ structuredContent: challenge, content: [asText(challenge)] }),
  paymentOf: ({ params }) => (typeof params._meta?.[PAYMENT] === "object" ? params._meta[PAYMENT] : undefined),
  withReceipt: (answer, receipt) =>
    answer.result ? { result: { ...answer.result, _meta: { [RECEIPT]: receipt } } } : answer,
};

const asking = (ask) => ({ ...OFFICIAL, ask });

/** @type {Dialect} Its text looks like the official challenge, but it takes only base64. */
export const CLOUDFLARE = {
  ...OFFICIAL,
  ask: (challenge) => failure({ _meta: { "x402/error": challenge }, content: [asText(challenge)] }),
  paymentOf: ({ params }) =>
    typeof params._meta?.[PAYMENT] === "string" ? decodeHeader(params._meta[PAYMENT]) : undefined,
  advertise: () => ({ "agents-x402/paymentRequired": true, "agents-x402/priceUSD": 0.01 }),
};

/** @type {Dialect} */
export const APIFY = {
  ...OFFICIAL,
  ask: (challenge) =>
    failure({
      structuredContent: challenge,
      content: [asText(challenge), { type: "text", text: "This tool has to be paid for." }],
    }),
  advertise: (offer) => ({ x402: { paymentRequired: true, ...offer, accepts: [offer] } }),
};

/** @type {Dialect} */
export const PLAIN_HTTP = {
  ask: (challenge) => ({ http: challengeReply(challenge) }),
  paymentOf: (call) => paymentHeaderOf(call) && decodeHeader(paymentHeaderOf(call)),
  withReceipt: (answer, receipt, version) => ({
    ...answer,
    headers: { [version === 1 ? "x-payment-response" : "payment-response"]: encodeHeader(receipt) },
  }),
};

/** @type {Record<string, Dialect>} */
export const DIALECTS = {
  "structuredContent and text": OFFICIAL,
  "structuredContent only": asking((challenge) => failure({ structuredContent: challenge, content: [] })),
  "text only": asking((challenge) => failure({ content: [asText(challenge)] })),
  "text wrapped in x402/error": asking((data) =>
    failure({ content: [asText({ "x402/error": rpcError(402, data).error })] }),
  ),
  "error 402, in data": asking((challenge) => rpcError(402, challenge)),
  "error 402, in data.x402": asking((challenge) => rpcError(402, { x402: challenge })),
  "error -32042, in data": asking((challenge) => rpcError(-32042, challenge)),
  "error -32042, in data.x402": asking((challenge) => rpcError(-32042, { elicitations: [], x402: challenge })),
  "Cloudflare's": CLOUDFLARE,
  "Cloudflare's, in _meta only": {
    ...CLOUDFLARE,
    ask: (challenge) => failure({ _meta: { "x402/error": challenge }, content: [{ type: "text", text: "Pay first" }] }),
  },
  "Apify's": APIFY,
  "a plain HTTP 402": PLAIN_HTTP,
};
