//! The sealed settings, parsed. Replaced whole when the operator changes any of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use purser_api::Documents;
use purser_core::{AgentId, Catalog, Chain, Digest, Network, Refusal, Rule};
use purser_evm::{Address, EvmChain};
use purser_guard::Policy;
use purser_ledger::{Rules, Settings};

use crate::config::Config;

pub struct InForce {
    pub settings: Settings,
    pub rules: Rules,
    pub poll: Duration,
    chains: HashMap<Network, Arc<dyn Chain>>,
}

/// The holder of a token.
#[derive(Debug, Clone, PartialEq)]
pub enum Role {
    Agent(AgentId),
    /// Reads everything about every agent, and changes nothing.
    Viewer,
}

/// Reads a policy with the networks and tokens of its configuration.
pub fn read_policy(documents: &Documents) -> Result<Policy, Refusal> {
    read(&documents.policy, &documents.config).map(|(policy, _)| policy)
}

fn read(policy: &str, config: &str) -> Result<(Policy, Duration), Refusal> {
    let Config { catalog, poll } = Config::parse(config).map_err(|error| {
        Rule::BadRequest.because(format!("the configuration has a mistake {error}"))
    })?;
    let policy = Policy::parse(policy, Arc::new(catalog)).map_err(|error| {
        Rule::PolicyUnreadable.because(format!("the policy has a mistake {error}"))
    })?;
    Ok((policy, poll))
}

impl InForce {
    pub fn new(settings: Settings, payer: Address) -> Result<Self, Refusal> {
        let (policy, poll) = read(&settings.policy, &settings.config)?;
        let chains = policy.catalog.networks().filter_map(|info| {
            let chain: Arc<dyn Chain> =
                Arc::new(EvmChain::new(info, payer, policy.catalog.clone())?);
            Some((info.network, chain))
        });
        let chains = chains.collect();
        let rules = Rules { policy: Arc::new(policy), settings: settings.digest()? };
        Ok(Self { settings, rules, poll, chains })
    }

    pub fn catalog(&self) -> &Catalog {
        &self.rules.policy.catalog
    }

    pub fn chain(&self, network: Network) -> Result<&dyn Chain, Refusal> {
        self.chains.get(&network).map(|chain| &**chain).ok_or_else(|| {
            Rule::NoPayableOffer.because(format!("this wallet cannot pay on {network}"))
        })
    }

    /// Compares hashes, so the time taken says nothing about a token.
    pub fn role_of(&self, token: &str) -> Option<Role> {
        let hash = Digest::of(token);
        let agent = self.settings.agent_tokens.iter().find(|(_, known)| **known == hash);
        let viewer = (self.settings.viewer_token == hash).then_some(Role::Viewer);
        agent.map(|(agent, _)| Role::Agent(agent.clone())).or(viewer)
    }
}

impl Role {
    pub fn may_see(&self, agent: &AgentId) -> bool {
        match self {
            Self::Agent(own) => own == agent,
            Self::Viewer => true,
        }
    }
}
