"""web3.py with the wallet as its signer. No key is ever in this process.

    from signer_client import connect

    w3, signer = connect("base")
    tx_hash = w3.eth.send_transaction({"to": payee, "value": 10**15})

Only `connect` and `SignerProvider` need web3 (7.15 or later, below 8).
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

# Installed, this file is skills/pearl-connect/scripts/signer_client.py, and lib/ is beside skills/.
sys.path.append(str(Path(__file__).resolve().parents[3] / "lib"))

from purser_client import (
    MCP_SERVER_NAME,
    TOKEN_ENV_VAR,
    ApprovalPendingError,
    SignerClient,
    SignerRequestError,
    load_mcp_config,
    load_mcp_config_dir,
)

try:
    from web3 import HTTPProvider, Web3
    from web3.middleware import ExtraDataToPOAMiddleware
    from web3.types import RPCEndpoint, RPCResponse
except ImportError as error:
    _WEB3_MISSING: ImportError | None = error
    if not TYPE_CHECKING:
        HTTPProvider = object
else:
    _WEB3_MISSING = None

__all__ = [
    "MCP_SERVER_NAME",
    "TOKEN_ENV_VAR",
    "ApprovalPendingError",
    "SignerClient",
    "SignerProvider",
    "SignerRequestError",
    "connect",
    "load_mcp_config",
    "load_mcp_config_dir",
]

READ_SECONDS = 60


class SignerProvider(HTTPProvider):
    """Gives sends and typed data to `signer`, and every other request to `rpc_url`."""

    def __init__(self, rpc_url: str, signer: SignerClient) -> None:
        _require_web3()
        options: dict[str, Any] = {"timeout": READ_SECONDS}
        if (host := urlsplit(rpc_url).hostname) in ("127.0.0.1", "localhost", "::1"):
            options["proxies"] = {"no_proxy": host}
        super().__init__(rpc_url, request_kwargs=options)
        self._signer = signer
        self._relay = signer.transport.path_of(rpc_url)

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        if method == "eth_sendTransaction":
            return self._answer(self._signer.send_transaction(params[0]))
        if method in ("eth_signTypedData", "eth_signTypedData_v4"):
            return self._answer(self._sign_typed_data(*params))
        if self._relay is None:
            return super().make_request(method, params)
        return self._read(self._relay, self.encode_rpc_request(method, params))

    def make_batch_request(
        self, batch_requests: list[tuple[RPCEndpoint, Any]]
    ) -> list[RPCResponse] | RPCResponse:
        if self._relay is None:
            return super().make_batch_request(batch_requests)
        answers = self._read(self._relay, self.encode_batch_rpc_request(batch_requests))
        return sorted(answers, key=lambda one: one["id"]) if isinstance(answers, list) else answers

    def _read(self, path: str, request: bytes) -> RPCResponse:
        # The signer's transport finds the sidecar again after a restart, wherever it then listens.
        answer = self._signer.transport.relay(path, request, timeout=READ_SECONDS)
        return self.decode_rpc_response(answer)

    def _sign_typed_data(self, account: str, typed_data: Any) -> str:
        wallet = self._signer.wallet_info()
        safe = wallet["chains"].get(self._signer.chain.lower(), {}).get("safe") or ""
        if account.lower() not in (safe.lower(), wallet["agent_eoa"].lower()):
            raise SignerRequestError(f"the wallet cannot sign as {account}", rule="bad_request")
        if isinstance(typed_data, str):
            typed_data = json.loads(typed_data)
        return self._signer.sign_typed_data(typed_data, via_safe=account.lower() == safe.lower())

    def _answer(self, result: str) -> RPCResponse:
        return {"jsonrpc": "2.0", "id": next(self.request_counter), "result": result}


def connect(
    chain: str, token: str | None = None, *, via_safe: bool = True
) -> tuple[Web3, SignerClient]:
    """A `Web3` that acts as the Safe, or as the agent's own key, and the client behind it."""
    _require_web3()
    signer = SignerClient(*load_mcp_config(token=token), chain, via_safe=via_safe)
    info = signer.chain_info()
    w3 = Web3(SignerProvider(info["rpc"], signer))
    # The wallet prices its own transaction. An estimate here would only fail with less to say.
    for name in ("gas_estimate", "gas_price_strategy"):
        w3.middleware_onion.remove(name)
    # Without this, web3 rejects the blocks of chains with long `extraData`, such as Polygon.
    w3.middleware_onion.inject(ExtraDataToPOAMiddleware, layer=0)
    if sender := info.get("safe") if via_safe else signer.wallet_info()["agent_eoa"]:
        w3.eth.default_account = Web3.to_checksum_address(sender)
    return w3, signer


def _require_web3() -> None:
    if _WEB3_MISSING:
        raise ImportError("this needs web3: pip install 'web3>=7.15,<8'") from _WEB3_MISSING
