// Typed data as `eth_signTypedData_v4` takes it.
import { randomBytes } from "node:crypto";
import { getTypesForEIP712Domain, zeroAddress } from "viem";
import { nowSeconds } from "./anvil.mjs";
import { PERMIT2 } from "./fixtures.mjs";

/** @typedef {import("./networks.mjs").Network} Network */

const DETAILS = { PermitDetails: "address token, uint160 amount, uint48 expiration, uint48 nonce" };

/** @returns {bigint} A time ten minutes from now, or `seconds` from now. */
export function soon(seconds = 600) {
  return BigInt(nowSeconds() + seconds);
}

/**
 * @param {object} domain
 * @param {Record<string, string>} structs Each one's fields, as "type name, ...". The first is the primary type.
 * @param {object} message
 */
export function typedData(domain, structs, message) {
  const fieldOf = (text) => ({ name: text.split(" ")[1], type: text.split(" ")[0] });
  const types = Object.entries(structs).map(([name, fields]) => [name, fields.split(", ").map(fieldOf)]);
  return {
    types: { EIP712Domain: getTypesForEIP712Domain({ domain }), ...Object.fromEntries(types) },
    primaryType: types[0][0],
    domain,
    message,
  };
}

/**
 * EIP-2612.
 * @param {Pick<Network, "chainId" | "token">} network
 */
export function permit(network, message) {
  const Permit = "address owner, address spender, uint256 value, uint256 nonce, uint256 deadline";
  return typedData(tokenDomain(network), { Permit }, { nonce: 0n, deadline: soon(), ...message });
}

/**
 * EIP-3009.
 * @param {Network} network
 * @param {"TransferWithAuthorization" | "ReceiveWithAuthorization"} kind
 */
export function authorization(network, kind, message) {
  const fields = "address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce";
  const defaults = { validAfter: 0n, validBefore: soon(), nonce: `0x${randomBytes(32).toString("hex")}` };
  return typedData(tokenDomain(network), { [kind]: fields }, { ...defaults, ...message });
}

/**
 * A Permit2 allowance: a `PermitBatch` if `details` is a list, else a `PermitSingle`.
 * @param {Network} network
 */
export function permit2Allowance(network, spender, details) {
  const [name, type] = Array.isArray(details) ? ["PermitBatch", "PermitDetails[]"] : ["PermitSingle", "PermitDetails"];
  const structs = { [name]: `${type} details, address spender, uint256 sigDeadline`, ...DETAILS };
  return typedData(permit2Domain(network), structs, { details, spender, sigDeadline: soon() });
}

/**
 * A single transfer through Permit2.
 * @param {Network} network
 */
export function permit2Transfer(network, message) {
  const structs = {
    PermitTransferFrom: "TokenPermissions permitted, address spender, uint256 nonce, uint256 deadline",
    TokenPermissions: "address token, uint256 amount",
  };
  const nonce = BigInt(`0x${randomBytes(16).toString("hex")}`);
  return typedData(permit2Domain(network), structs, { nonce, deadline: soon(), ...message });
}

/** A Safe transaction, which anyone who holds the signature can carry out. */
export function safeTx(domain, message) {
  const SafeTx =
    "address to, uint256 value, bytes data, uint8 operation, uint256 safeTxGas, uint256 baseGas, " +
    "uint256 gasPrice, address gasToken, address refundReceiver, uint256 nonce";
  const noRefund = { safeTxGas: 0, baseGas: 0, gasPrice: 0, gasToken: zeroAddress, refundReceiver: zeroAddress };
  return typedData(domain, { SafeTx }, { value: 0, data: "0x", operation: 0, nonce: 0, ...noRefund, ...message });
}

/** What a Safe's owner signs to have the Safe vouch for `message`. */
export function safeMessage(domain, message) {
  return typedData(domain, { SafeMessage: "bytes message" }, { message });
}

/** A kind that the wallet cannot price. */
export function greeting({ chainId }) {
  return typedData({ name: "Greeter", version: "1", chainId }, { Greeting: "string text" }, { text: "good morning" });
}

function tokenDomain({ chainId, token }) {
  return { name: token.eip712Name, version: "2", chainId, verifyingContract: token.address };
}

function permit2Domain({ chainId }) {
  return { name: "Permit2", chainId, verifyingContract: PERMIT2 };
}
