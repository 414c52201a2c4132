//! Making a folder into a workspace for Claude Code and Codex. What the user has there stays.

mod folder;
mod merge;
mod skills;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use purser_api::{Invocation, Locator};
use purser_core::AgentId;
use serde::Serialize;

use self::folder::{Folder, Kind};

const BRIEF: &str = include_str!("../../../workspace-templates/brief.md");
/// A provisioned harness waits far longer than that.
const CALL_SECONDS: &str = "300";

/// How the workspace reaches the wallet.
pub struct Launch {
    pub program: PathBuf,
    pub invocation: Invocation,
    pub agent: AgentId,
    pub locator: Locator,
    /// Further variables for the MCP server.
    pub env: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Provisioned {
    pub workspace: PathBuf,
    /// Relative to it.
    pub changed: Vec<String>,
    /// What was set aside or left alone, and why.
    pub notes: Vec<String>,
}

/// A second run changes nothing.
pub fn provision(dir: &Path, launch: &Launch) -> io::Result<Provisioned> {
    let mut folder = Folder::open(dir)?;
    folder.merge(".gitignore", Kind::Text, |text| Ok(merge::gitignore(text)))?;
    folder.merge(".mcp.json", Kind::Secret, |text| merge::mcp_json(text, launch))?;
    folder.merge(".codex/config.toml", Kind::Config, |text| merge::codex_toml(text, launch))?;
    folder.merge(".claude/settings.json", Kind::Config, merge::claude_settings)?;
    let brief = BRIEF.replace("\r\n", "\n").replace("{{purser}}", &launch.invocation.command(&[]));
    for name in ["CLAUDE.md", "AGENTS.md"] {
        folder.merge(name, Kind::Text, |text| Ok(merge::brief(text, brief.trim())))?;
    }
    for root in [".claude", ".agents"] {
        skills::install(&mut folder, root)?;
    }
    Ok(folder.report)
}

impl Launch {
    fn args(&self) -> [&str; 3] {
        ["mcp", "--agent", self.agent.as_str()]
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let home = self.locator.home.dir().to_string_lossy();
        let own = [("PURSER_HOME", &*home), ("PURSER_CALL_SECONDS", CALL_SECONDS)];
        own.into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .chain(self.env.clone())
            .collect()
    }

    /// The URL and token that Connect's scripts look for, once both are known.
    fn door(&self) -> Option<(String, String)> {
        let Locator { home, url, credential, .. } = &self.locator;
        let home = home.active();
        let origin = url.as_ref().map(|url| url.origin().ascii_serialization());
        let origin = origin.or_else(|| Some(format!("http://127.0.0.1:{}", home.last_port()?)))?;
        Some((format!("{origin}/mcp/"), credential.read(&home).ok()?))
    }
}
