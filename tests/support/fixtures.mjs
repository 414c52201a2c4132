// Permit2, read from a pinned package, and the contracts of Fixtures.sol, compiled on first use.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { encodeFunctionData, getAddress, parseAbi } from "viem";

/** @typedef {import("./anvil.mjs").Chain} Chain */
/** @typedef {import("./anvil.mjs").Hex} Hex */

const require = createRequire(import.meta.url);

export const PERMIT2 = "0x000000000022D473030F116dDEE9F6B43aC78BA3";

const PERMIT2_ABI = parseAbi([
  "struct Details { address token; uint160 amount; uint48 expiration; uint48 nonce; }",
  "struct Single { Details details; address spender; uint256 sigDeadline; }",
  "struct Batch { Details[] details; address spender; uint256 sigDeadline; }",
  "struct Permitted { address token; uint256 amount; }",
  "struct Transfer { Permitted permitted; uint256 nonce; uint256 deadline; }",
  "struct Request { address to; uint256 requestedAmount; }",
  "function allowance(address owner, address token, address spender) view returns (uint160, uint48, uint48)",
  "function approve(address token, address spender, uint160 amount, uint48 expiration)",
  "function permit(address owner, Single permit, bytes signature)",
  "function permit(address owner, Batch permit, bytes signature)",
  "function permitTransferFrom(Transfer permit, Request request, address owner, bytes signature)",
]);

const TOKEN_ABI = parseAbi([
  "function allowance(address owner, address spender) view returns (uint256)",
  "function approve(address spender, uint256 amount)",
  "function increaseAllowance(address spender, uint256 amount)",
  "function transfer(address to, uint256 amount)",
  "function transferFrom(address from, address to, uint256 amount)",
  "function blacklist(address account)",
  "function nonces(address owner) view returns (uint256)",
  "function permit(address owner, address spender, uint256 value, uint256 deadline, bytes signature)",
  "function transferWithAuthorization(address, address, uint256, uint256, uint256, bytes32, bytes)",
  "function receiveWithAuthorization(address, address, uint256, uint256, uint256, bytes32, bytes)",
]);

export class Contract {
  #chain;
  #abi;

  /**
   * @param {Chain} chain
   * @param {Hex} address
   * @param {import("viem").Abi} abi
   */
  constructor(chain, address, abi) {
    this.#chain = chain;
    this.#abi = abi;
    this.address = getAddress(address);
  }

  /** A call for the wallet to make, as `{ to, data }`. */
  call(functionName, ...args) {
    return { to: this.address, data: encodeFunctionData({ abi: this.#abi, functionName, args }) };
  }

  read(functionName, ...args) {
    return this.#chain.client.readContract({ address: this.address, abi: this.#abi, functionName, args });
  }

  /** Makes the call from the bench's own account. */
  write(functionName, ...args) {
    return this.#chain.write({ address: this.address, abi: this.#abi, functionName, args });
  }
}

/**
 * An installed FiatToken.
 * @param {Chain} chain
 * @param {Hex} address
 */
export function tokenAt(chain, address) {
  return new Contract(chain, address, TOKEN_ABI);
}

/**
 * Installs Permit2 at the address it has on public chains.
 * @param {Chain} chain
 */
export async function installPermit2(chain) {
  const deployer = require.resolve("@uniswap/v4-periphery/lib/permit2/test/utils/DeployPermit2.sol");
  const [, runtime] = readFileSync(deployer, "utf8").match(/hex"([0-9a-f]+)"/);
  await chain.client.setCode({ address: PERMIT2, bytecode: `0x${runtime}` });
  return new Contract(chain, PERMIT2, PERMIT2_ABI);
}

/**
 * @param {Chain} chain
 * @param {"Exchange" | "Notebook" | "Voucher"} name
 */
export async function installFixture(chain, name) {
  const { abi, evm } = compiled()[name];
  return new Contract(chain, await chain.deploy(`0x${evm.bytecode.object}`), abi);
}

/** Loading the compiler takes seconds, so its output is kept beside the packages. */
function compiled() {
  const content = readFileSync(new URL("Fixtures.sol", import.meta.url), "utf8");
  const folder = fileURLToPath(new URL("../node_modules/.cache/", import.meta.url));
  const path = `${folder}fixtures-${createHash("sha256").update(content).digest("hex")}.json`;
  if (!existsSync(path)) {
    const settings = { evmVersion: "cancun", outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } } };
    const input = { language: "Solidity", sources: { fixtures: { content } }, settings };
    const { contracts, errors } = JSON.parse(require("solc").compile(JSON.stringify(input)));
    if (!contracts) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));
    mkdirSync(folder, { recursive: true });
    // Another test file may be reading it.
    writeFileSync(`${path}.${process.pid}`, JSON.stringify(contracts.fixtures));
    renameSync(`${path}.${process.pid}`, path);
  }
  return JSON.parse(readFileSync(path, "utf8"));
}
