"""The official Python x402 MCP seller, on streamable HTTP at /mcp and on SSE at /sse.

Its one argument is JSON: {"facilitator": URL, "tools": [{"name", "offer", "extensions"?}]}.
It prints its origin once it is listening.
"""

import json
import socket
import sys

import uvicorn
from mcp.server.fastmcp import FastMCP
from x402 import x402ResourceServer
from x402.http import FacilitatorConfig, HTTPFacilitatorClient
from x402.mcp import create_payment_wrapper
from x402.mechanisms.evm.exact import ExactEvmServerScheme
from x402.schemas import PaymentRequirements, ResourceInfo


async def tide(port: str = "") -> str:
    if port == "Atlantis":
        raise ValueError("no such port")
    return f"high tide at {port}" if port else "the goods"


def main() -> None:
    config = json.loads(sys.argv[1])
    # Without a URL the client would use a public facilitator.
    facilitator = HTTPFacilitatorClient(FacilitatorConfig(url=config["facilitator"]))
    payments = x402ResourceServer(facilitator)
    payments.register(config["tools"][0]["offer"]["network"], ExactEvmServerScheme())
    payments.initialize()

    server = FastMCP("python-seller", log_level="WARNING")
    server.add_tool(tide, name="free", description="Costs nothing")
    for tool in config["tools"]:
        paywall = create_payment_wrapper(
            payments,
            accepts=[PaymentRequirements.model_validate(tool["offer"])],
            resource=ResourceInfo(url=f"mcp://tool/{tool['name']}"),
            extensions=tool.get("extensions"),
        )
        server.add_tool(paywall(tide), name=tool["name"], description="Tide tables")

    app = server.streamable_http_app()
    app.routes.extend(server.sse_app().routes)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])


if __name__ == "__main__":
    main()
