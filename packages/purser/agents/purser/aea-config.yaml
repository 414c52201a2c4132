agent_name: purser
author: purser
version: 0.1.0
license: Apache-2.0
description: A wallet for AI agents, run as a released executable
aea_version: '>=2.0.0, <3.0.0'
fingerprint:
  README.md: bafybeicbtxz473niat5ex7swif6viheovuklzxlbb66sutcidypdepaasa
fingerprint_ignore_patterns: []
connections: []
contracts: []
protocols: []
skills: []
customs: []
default_connection: null
default_ledger: ethereum
required_ledgers:
- ethereum
default_routing: {}
private_key_paths: {}
connection_private_key_paths: {}
logging_config:
  version: 1
  disable_existing_loggers: false
dependencies: {}
