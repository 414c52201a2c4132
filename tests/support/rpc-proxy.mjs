// A JSON-RPC provider in front of the local chain, which records calls and can fail or alter them.
import { jsonReply, serve } from "./http.mjs";
import { until } from "./wait.mjs";

/** @typedef {{ method: string, params?: any[] }} Call */
/** @typedef {{ result: unknown } | { error: { code: number, message: string } }} Answer */

/** @type {Answer} */
export const RPC_ERROR = { error: { code: -32000, message: "the provider is having a bad day" } };

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {string} [upstream] Without one, the provider is always down.
 * @returns {Promise<RpcProxy>}
 */
export async function startRpcProxy(scope, upstream) {
  const proxy = new RpcProxy(upstream);
  proxy.url = await serve(scope, ({ body }) => proxy.answer(JSON.parse(body)));
  return proxy;
}

class RpcProxy {
  url = "";
  /** @type {Call[]} */
  calls = [];
  /** While true, every request gets HTTP 503. */
  down = false;
  /**
   * Answers in the chain's place, when it returns something.
   * @type {((call: Call) => Answer | undefined | Promise<Answer | undefined>) | undefined}
   */
  intercept;
  #upstream;

  constructor(upstream) {
    this.#upstream = upstream;
  }

  /**
   * Returns once the wallet has made a whole round of its background poll on the chain as it is
   * now: a round has ended when the next one begins. This is how a test shows that something did
   * not happen, without sleeping.
   */
  async polled() {
    const seen = this.calls.length;
    const beginsRound = (call) => this.down || call.params?.includes("finalized");
    await until("two more polls of the chain", () => this.calls.slice(seen).filter(beginsRound).length >= 2);
  }

  /** The distinct signed transactions that it has been handed, oldest first. */
  get broadcasts() {
    const sends = this.calls.filter(({ method }) => method === "eth_sendRawTransaction");
    return [...new Set(sends.map(({ params }) => params[0]))];
  }

  /**
   * Intercepts one method, and no other.
   * @param {string} method
   * @param {RpcProxy["intercept"]} answer
   */
  on(method, answer) {
    this.intercept = (call) => (call.method === method ? answer(call) : undefined);
  }

  /** Ends any outage or interception. */
  recover() {
    this.down = false;
    this.intercept = undefined;
  }

  async answer(message) {
    const calls = [message].flat();
    this.calls.push(...calls);
    if (this.down || !this.#upstream) return { status: 503 };
    const answers = await Promise.all(calls.map((call) => this.#answerOne(call)));
    return jsonReply(Array.isArray(message) ? answers : answers[0]);
  }

  async #answerOne(call) {
    return { jsonrpc: "2.0", id: call.id, ...((await this.intercept?.(call)) ?? (await this.forward(call))) };
  }

  /**
   * The chain's own answer.
   * @param {Call} call
   * @returns {Promise<Answer>}
   */
  async forward(call) {
    const headers = { "content-type": "application/json" };
    try {
      return await (await fetch(this.#upstream, { method: "POST", headers, body: JSON.stringify(call) })).json();
    } catch {
      return RPC_ERROR; // A last poll can arrive while the chain is being stopped.
    }
  }
}
