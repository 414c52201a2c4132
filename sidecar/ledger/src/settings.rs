//! What is in force. A stored format.

use std::collections::BTreeMap;

use purser_core::{AgentId, Digest, Payee};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{LedgerError, Site, sealed};

pub const SETTINGS_COPY: &str = "settings.sealed";

/// All that the operator has put in force. Tokens are kept as hashes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub policy: String,
    pub config: String,
    pub agent_tokens: BTreeMap<AgentId, Digest>,
    pub viewer_token: Digest,
    /// Present in a wallet that Pearl starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pearl: Option<PearlSettings>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PearlSettings {
    pub mode: Mode,
    /// Addresses by chain name, as in Connect's settings file.
    pub whitelist: BTreeMap<String, Vec<String>>,
    /// The operator has applied a policy.
    pub has_limits: bool,
    pub networks: Vec<GivenNetwork>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Unrestricted,
    Restricted,
}

/// A network as Pearl gave it at the last start.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GivenNetwork {
    pub name: String,
    pub chain_id: u64,
    pub rpc: Vec<Url>,
    pub safe: Option<Payee>,
}

impl Settings {
    /// The name that the audit chain knows them by.
    pub fn digest(&self) -> Result<Digest, LedgerError> {
        Ok(Digest::of(serde_json::to_string(self)?))
    }

    /// A repair starts from this copy, and never from `policy.json`, which an agent can edit.
    pub(crate) fn save_copy(&self, site: &Site) -> Result<(), LedgerError> {
        let copy = sealed::close(&*site.seal, "settings copy", self)?;
        Ok(sealed::write_atomically(&site.dir.join(SETTINGS_COPY), copy.as_bytes())?)
    }
}
