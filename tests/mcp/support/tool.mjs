// One MCP tool whose every answer a test can script, on whichever server carries it. Its payments
// are real: they are verified and settled by the official facilitator.
import { isDeepStrictEqual } from "node:util";
import { OFFICIAL } from "./dialects.mjs";

/**
 * A JSON-RPC `result` or `error`, or else a whole HTTP reply, or a broken connection.
 * @typedef {{ result?: object, error?: object, http?: object, headers?: object, hangUp?: boolean }} Answer
 */
/**
 * @typedef {object} Call
 * @property {string | number} id
 * @property {any} params
 * @property {import("node:http").IncomingHttpHeaders} headers
 * @property {(progress: object) => unknown} progress Sends it, if the call has a token.
 */
/**
 * @typedef {object} Sale One call that carries a payment, and the moves open to the seller.
 * @property {Call} call
 * @property {any} payment
 * @property {() => Promise<any>} settle Moves the money, and gives the facilitator's receipt.
 * @property {(result?: object) => Promise<Answer>} deliver Settles, and answers with the receipt.
 * @property {(error: string) => Answer} challengeAgain
 */
/**
 * Left empty, a script describes an honest v2 tool. A test may change one between calls.
 * @typedef {object} Script
 * @property {string} [name]
 * @property {object} [inputSchema]
 * @property {1 | 2} [version]
 * @property {bigint} [price]
 * @property {import("./dialects.mjs").Dialect} [dialect]
 * @property {object} [extensions] Offered in the challenge.
 * @property {(call: Call) => Answer | Promise<Answer>} [unpaid] Answers in place of the challenge.
 * @property {(sale: Sale) => Answer | Promise<Answer>} [paid]
 */

export const GOODS = { content: [{ type: "text", text: "the goods" }] };

/** Distinct values, oldest first. */
export function distinct(values) {
  return [...new Set(values.map((value) => JSON.stringify(value)))].map((text) => JSON.parse(text));
}

/** The tools of one server. */
export class Shelf {
  /** @type {Map<string, Tool>} */
  tools = new Map();
  #seller;

  /**
   * @param {string} url
   * @param {{ sell(script: object): any }} seller The bench's scripted seller, which keeps the terms.
   */
  constructor(url, seller) {
    this.url = url;
    this.#seller = seller;
  }

  /** @param {Script} [script] */
  sell({ name = `tool_${this.tools.size + 1}`, version = 2, price, ...script } = {}) {
    const tool = new Tool(this.url, name, this.#seller.sell({ version, price }), script);
    this.tools.set(name, tool);
    return tool;
  }

  /**
   * Adds a free tool.
   * @param {Answer | ((call: Call) => Answer | Promise<Answer>)} [answer]
   */
  give(answer = { result: GOODS }) {
    return this.sell({ unpaid: typeof answer === "function" ? answer : () => answer });
  }
}

class Tool {
  /** @type {Call[]} */
  calls = [];

  constructor(server, name, terms, script) {
    this.server = server;
    this.name = name;
    /** An HTTP listing that is never fetched. A test may change its `price` and `payTo`. */
    this.terms = terms;
    /** @type {Script} */
    this.script = { dialect: OFFICIAL, inputSchema: { type: "object" }, ...script };
  }

  get price() {
    return this.terms.price;
  }

  get payTo() {
    return this.terms.payTo;
  }

  get paidCalls() {
    return this.calls.filter(this.script.dialect.paymentOf);
  }

  /** The distinct payments received. */
  get payments() {
    return distinct(this.paidCalls.map(this.script.dialect.paymentOf));
  }

  /** Its entry in `tools/list`. */
  get definition() {
    const { inputSchema, dialect } = this.script;
    const description = `What ${this.name} does`;
    return { name: this.name, description, inputSchema, _meta: dialect.advertise?.(this.terms.offer) };
  }

  challenge(error) {
    const { resource, ...challenge } = this.terms.challenge(error);
    if (challenge.x402Version === 1) return challenge;
    const { extensions } = this.script;
    return { ...challenge, resource: { ...resource, url: `mcp://tool/${this.name}` }, extensions };
  }

  /**
   * @param {Call} call
   * @returns {Promise<Answer>}
   */
  async answer(call) {
    this.calls.push(call);
    const { dialect, unpaid, paid = (sale) => sale.deliver() } = this.script;
    const challengeAgain = (error) => dialect.ask(this.challenge(error));
    const payment = dialect.paymentOf(call);
    if (!payment) return unpaid ? unpaid(call) : challengeAgain();
    if (!this.#wasOffered(payment)) return challengeAgain("No matching payment requirements");

    const settle = () => this.terms.settle(payment);
    const deliver = async (result = GOODS) => {
      const receipt = await settle();
      if (!receipt.success) return challengeAgain(receipt.errorReason);
      return dialect.withReceipt({ result }, receipt, payment.x402Version);
    };
    return paid({ call, payment, settle, deliver, challengeAgain });
  }

  #wasOffered({ x402Version, accepted, scheme, network }) {
    const { offer, script } = this.terms;
    if (x402Version !== script.version) return false;
    return x402Version === 2
      ? isDeepStrictEqual(accepted, offer)
      : scheme === offer.scheme && network === offer.network;
  }
}
