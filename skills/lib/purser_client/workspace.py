"""Finds the sidecar's address and the agent's token."""

import ipaddress
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .errors import SignerRequestError, bad_request

MCP_SERVER_NAME = "pearl-connect"
TOKEN_ENV_VAR = "PEARL_CONNECT_TOKEN"
REAL_WALLET = ("keystore.json", "agents")


@dataclass(frozen=True)
class Workspace:
    """A folder with `.mcp.json`. Nothing is cached, since a restart changes token and port."""

    root: Path

    @classmethod
    def find(cls, start: Path | str | None = None) -> "Workspace":
        here = Path(start or Path.cwd()).resolve()
        for folder in (here, *here.parents):
            if (folder / ".mcp.json").is_file():
                return cls(folder)
        raise FileNotFoundError(
            f"no .mcp.json in {here} or above it: run the script inside the wallet's workspace"
        )

    def written(self) -> tuple[str, str]:
        """The address and token as they were when the folder was last provisioned."""
        entry = self._entry()
        url = entry.get("url", "").rstrip("/").removesuffix("/mcp")
        return url, entry.get("headers", {}).get("Authorization", "").removeprefix("Bearer ")

    def current(self) -> tuple[str | None, str]:
        """The address and token now. There is no address while the sidecar is stopped."""
        entry = self._entry()
        home = entry.get("env", {}).get("PURSER_HOME")
        args = entry.get("args", [])
        agent = args[args.index("--agent") + 1] if "--agent" in args[:-1] else "default"
        if home and not any(os.path.exists(Path(home, name)) for name in REAL_WALLET):
            # Until there is a real wallet, the tools use this one.
            home = Path(home, "practice")
        token = _read(Path(home, "agents", f"{agent}.token")) if home else None
        if not token:
            # The home is out of this process's sight, as it can be in a sandbox.
            url, token = self.written()
            return url or None, token
        try:
            return json.loads(_read(Path(home, "sidecar.json")) or "")["url"], token
        except (ValueError, KeyError):
            # Another program may have the old port by now, and must not be shown the token.
            return None, token

    def _entry(self) -> dict[str, Any]:
        path = self.root / ".mcp.json"
        try:
            return dict(json.loads(path.read_bytes())["mcpServers"][MCP_SERVER_NAME])
        except (OSError, ValueError, KeyError, TypeError):
            raise SignerRequestError(
                f"{path} has no readable {MCP_SERVER_NAME} entry: ask the operator to run"
                " `purser setup` in that folder",
                rule="wallet_unavailable",
            ) from None


@dataclass(frozen=True)
class Access:
    """Where to ask and as whom. What is not pinned here follows the workspace."""

    workspace: Workspace | None
    url: str | None = None
    token: str | None = None

    def current(self) -> tuple[str | None, str]:
        url, token = self.workspace.current() if self.workspace else (None, "")
        return self.url or url, self.token or token


# Connect's scripts pass an address and a token around as bare strings. This leads back from them.
_handed_out: dict[tuple[str, str], Access] = {}


def load_mcp_config_dir(
    start: Path | str | None = None, token: str | None = None
) -> tuple[str, str, Path]:
    """The sidecar's address, the token and the workspace, looking from `start` upwards.

    `token`, or else `PEARL_CONNECT_TOKEN`, takes the place of the workspace's own.
    """
    if token is None and TOKEN_ENV_VAR in os.environ:
        token = checked_token(os.environ[TOKEN_ENV_VAR], TOKEN_ENV_VAR)
    elif token is not None:
        token = checked_token(token)
    workspace = Workspace.find(start)
    access = Access(workspace, token=token)
    url, token = access.current()
    url = url or workspace.written()[0]
    _handed_out[url, token] = access
    return url, token, workspace.root


def load_mcp_config(start: Path | str | None = None, token: str | None = None) -> tuple[str, str]:
    """As `load_mcp_config_dir`, without the folder."""
    return load_mcp_config_dir(start, token)[:2]


def access_for(url: str, token: str) -> Access:
    """Follows restarts if `url` is the workspace's. Another's token is never swapped for ours."""
    if (url, token) in _handed_out:
        return _handed_out[url, token]
    loopback_address(url)
    token = checked_token(token)
    try:
        workspace = Workspace.find()
        urls, tokens = zip(workspace.written(), workspace.current(), strict=True)
    except (FileNotFoundError, SignerRequestError):
        return Access(None, url, token)
    if url not in urls:
        return Access(None, url, token)
    return Access(workspace, token=None if token in tokens else token)


def checked_token(token: str, source: str = "the token") -> str:
    # An empty one is a handover that failed. Falling back could grant more than was meant.
    token = token.strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise SignerRequestError(f"{source} is empty or malformed", rule="unauthorized")
    return token


def loopback_address(url: str) -> tuple[str, int]:
    """The host and port of a plain HTTP URL on this machine. No name is ever looked up."""
    try:
        parts = urlsplit(url)
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
        if parts.scheme == "http" and ipaddress.ip_address(host).is_loopback:
            return host, parts.port or 80
    except ValueError:
        pass
    raise bad_request(f"the wallet is only ever reached by HTTP on loopback, not at {url!r}")


def _read(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8").strip()
    except (OSError, ValueError):
        return None
