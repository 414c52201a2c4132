name: purser
author: purser
version: 0.1.0
description: A wallet for AI agents that acts as the service's Safe
aea_version: '>=2.0.0, <3.0.0'
license: Apache-2.0
fingerprint:
  README.md: bafybeicdqpizlq7sbur5x6dtklq7gvs3bk3aht4lg3gzjmwsct6hqnbnky
fingerprint_ignore_patterns: []
agent: purser/purser:0.1.0:bafybeigy2s2t57cpmzbnbkffoc7bv6z27lzlvgac5dkygtcwz2hwsazjfa
number_of_agents: 1
deployment: {}
---
public_id: valory/ledger:0.19.0
type: connection
config:
  ledger_apis:
    ethereum:
      address: ${ETHEREUM_LEDGER_RPC:str:https://ethereum.publicnode.com}
      chain_id: 1
    optimism:
      address: ${OPTIMISM_LEDGER_RPC:str:https://mainnet.optimism.io}
      chain_id: 10
    gnosis:
      address: ${GNOSIS_LEDGER_RPC:str:https://gnosis-rpc.publicnode.com}
      chain_id: 100
    polygon:
      address: ${POLYGON_LEDGER_RPC:str:https://polygon-rpc.com}
      chain_id: 137
    robinhood:
      address: ${ROBINHOOD_LEDGER_RPC:str:https://rpc.mainnet.chain.robinhood.com}
      chain_id: 4663
    base:
      address: ${BASE_LEDGER_RPC:str:https://mainnet.base.org}
      chain_id: 8453
    mode:
      address: ${MODE_LEDGER_RPC:str:https://mainnet.mode.network}
      chain_id: 34443
    arbitrum_one:
      address: ${ARBITRUM_ONE_LEDGER_RPC:str:https://arb1.arbitrum.io/rpc}
      chain_id: 42161
    celo:
      address: ${CELO_LEDGER_RPC:str:https://forno.celo.org}
      chain_id: 42220
---
public_id: valory/configs:0.1.0
type: connection
config:
  store_path: ${STORE_PATH:str:../../persistent_data}
  safe_contract_addresses: ${SAFE_CONTRACT_ADDRESSES:str:{}}
  fund_requirements: ${FUND_REQUIREMENTS:str:{}}
  log_level: ${LOG_LEVEL:str:info}
  minutes_per_run: ${MINUTES_PER_RUN:int:15}
  expose_mode_to_agent: ${EXPOSE_MODE_TO_AGENT:str:false}
