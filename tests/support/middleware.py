"""Runs Pearl's real middleware with loopback stand-ins for what it would reach outside.

    middleware.py daemon HOME PORT   its HTTP API, as Pearl starts it
    middleware.py build HOME         builds the template on stdin, and prints agent.json

MOCK_ORIGIN serves releases. Its IPFS node and RPCs are set by its own variables.
"""

import json
import os
import sys
from pathlib import Path

from operate import cli, constants
from operate.ledger import CHAINS, get_default_rpc
from operate.services import deployment_runner
from operate.services.agent_assets import AgentRelease
from operate.services.manage import ServiceManager


def release_url(release: AgentRelease) -> str:
    path = f"repos/{release.owner}/{release.repo}/releases/tags/{release.release}"
    return f"{os.environ['MOCK_ORIGIN']}/{path}"


def register_service(manager: ServiceManager, service_config_id: str) -> None:
    """Leaves what the Olas registry step would, with the Safe that the test made."""
    service = manager.load(service_config_id)
    chain = service.home_chain
    config = service.chain_configs[chain]
    safe = (service.path / "test-safe.txt").read_text()
    config.chain_data.multisig = safe
    config.chain_data.instances = service.agent_addresses
    store = service.path / constants.AGENT_PERSISTENT_STORAGE_DIR
    store.mkdir(exist_ok=True)
    rpcs = {other.value: get_default_rpc(other) for other in CHAINS}
    rpcs[chain] = config.ledger_config.rpc
    computed = {f"{name.upper()}_LEDGER_RPC": url for name, url in rpcs.items()}
    computed["STORE_PATH"] = str(store)
    computed["SAFE_CONTRACT_ADDRESSES"] = json.dumps({chain: safe})
    service.update_env_variables_values(computed)
    service.store()


def daemon(home: str, port: str) -> None:
    AgentRelease.release_url = property(release_url)
    constants.IPFS_CHECK_URL = f"{os.environ['MOCK_ORIGIN']}/ipfs-check"
    ServiceManager.deploy_service_onchain_from_safe = register_service
    # Pearl ships the middleware frozen, and only then does it choose this runner.
    runner = deployment_runner.PyInstallerHostDeploymentRunnerLinux
    deployment_runner.deployment_manager._deployment_runner_class = runner
    sys.argv[1:] = ["daemon", "--host=127.0.0.1", f"--port={port}", f"--home={home}"]
    cli.main()


def build(home: str) -> None:
    manager = cli.OperateApp(Path(home)).service_manager()
    service = manager.create(json.load(sys.stdin))
    manager.deploy_service_locally(service.service_config_id, build_only=True)
    variables = json.loads((service.path / "deployment" / "agent.json").read_text())
    print("agent.json:", json.dumps(variables))


if __name__ == "__main__":
    # It kills whatever listens on port 8716, which elsewhere could be a real agent.
    here = os.readlink("/proc/self/ns/net")
    if os.environ.get("PURSER_TEST_OUTER_NETWORK", here) == here:
        sys.exit("this must run in a private network")
    {"daemon": daemon, "build": build}[sys.argv[1]](*sys.argv[2:])
