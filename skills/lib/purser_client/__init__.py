"""A client for Purser's sidecar, shared by the skills. It needs only the standard library."""

from .errors import ApprovalPendingError, SignerRequestError
from .signer import SignerClient
from .workspace import MCP_SERVER_NAME, TOKEN_ENV_VAR, load_mcp_config, load_mcp_config_dir

__all__ = [
    "MCP_SERVER_NAME",
    "TOKEN_ENV_VAR",
    "ApprovalPendingError",
    "SignerClient",
    "SignerRequestError",
    "load_mcp_config",
    "load_mcp_config_dir",
]
