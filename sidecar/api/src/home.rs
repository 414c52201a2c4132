use std::path::{Path, PathBuf};

use purser_core::{AgentId, Refusal, Rule};
use serde::{Deserialize, Serialize};

/// The folder that holds one wallet.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

/// `sidecar.json`: where the running sidecar listens.
#[derive(Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub url: String,
    pub pid: u32,
}

impl Home {
    /// `dir`, or else `purser` in the platform's data directory.
    pub fn locate(dir: Option<PathBuf>) -> Result<Self, Refusal> {
        let dir = dir.or_else(|| Some(dirs::data_local_dir()?.join("purser")));
        dir.and_then(|dir| std::path::absolute(dir).ok()).map(Self).ok_or_else(|| {
            Rule::BadRequest.because("no folder for the wallet is known; pass --home DIR")
        })
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn keystore(&self) -> PathBuf {
        self.0.join("keystore.json")
    }

    /// The operator's draft. The policy in force is in the ledger.
    pub fn policy(&self) -> PathBuf {
        self.0.join("policy.json")
    }

    /// A draft, like the policy.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn endpoint(&self) -> PathBuf {
        self.0.join("sidecar.json")
    }

    /// The port that the sidecar last had, and tries first, so that written URLs stay true.
    pub fn port_file(&self) -> PathBuf {
        self.0.join("port")
    }

    pub fn last_port(&self) -> Option<u16> {
        std::fs::read_to_string(self.port_file()).ok()?.trim().parse().ok()
    }

    /// A shell command that runs `program` on this home, whatever the PATH and the variables are.
    pub fn command(&self, program: &Path, arguments: &[&str]) -> String {
        let [program, home] = [program, &self.0].map(Path::to_string_lossy);
        // Only a NUL cannot be quoted, and no path holds one.
        shlex::try_join([&[&*program], arguments, &["--home", &home]].concat()).unwrap_or_default()
    }

    pub fn agent_tokens(&self) -> PathBuf {
        self.0.join("agents")
    }

    pub fn agent_token(&self, agent: &AgentId) -> PathBuf {
        self.agent_tokens().join(format!("{agent}.token"))
    }

    pub fn viewer_token(&self) -> PathBuf {
        self.0.join("viewer.token")
    }

    pub fn kept(&self) -> PathBuf {
        self.0.join("kept")
    }
}
