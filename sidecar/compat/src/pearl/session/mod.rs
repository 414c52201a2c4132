//! `/session`: opening Claude Code or Codex in the workspace.

mod desktop;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use purser_api::Home;
use purser_core::text::quoted;
use serde::Serialize;
use serde_json::{Value, json};

use self::desktop::NotOpened;
use super::Service;
use crate::json::{Fields, Problem};

const GREETING: &str = "Hello! What can you do with this wallet?";
const IN_A_LINK: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Harness {
    #[default]
    ClaudeCodeCli,
    CodexDesktop,
    ClaudeCodeDesktop,
    CodexCli,
}

impl Harness {
    /// In the order in which they are fallen back on.
    const ALL: [Self; 4] =
        [Self::ClaudeCodeCli, Self::CodexDesktop, Self::ClaudeCodeDesktop, Self::CodexCli];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCodeCli => "claude_code_cli",
            Self::CodexDesktop => "codex_desktop",
            Self::ClaudeCodeDesktop => "claude_code_desktop",
            Self::CodexCli => "codex_cli",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|harness| harness.name() == name)
    }

    pub fn asked_for(name: &str) -> Result<Self, Problem> {
        Self::named(name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Problem::new(StatusCode::BAD_REQUEST, format!("{} is not one of {known}", quoted(name)))
        })
    }

    /// Not sealed, since anyone at the machine may change it.
    pub fn file(home: &Home) -> PathBuf {
        home.dir().join("harness")
    }

    pub fn saved(home: &Home) -> Self {
        let name = std::fs::read_to_string(Self::file(home)).unwrap_or_default();
        Self::named(name.trim()).unwrap_or_default()
    }

    async fn open(self, workspace: &Path) -> Result<(), NotOpened> {
        let [path, prompt] = [&workspace.to_string_lossy(), GREETING]
            .map(|text| utf8_percent_encode(text, IN_A_LINK).to_string());
        let link = match self {
            Self::ClaudeCodeCli => format!("claude-cli://open?cwd={path}&q={prompt}"),
            Self::CodexDesktop => {
                format!("codex://threads/new?path={path}&prompt={prompt}&mode=codex")
            }
            Self::ClaudeCodeDesktop => format!("claude://code/new?folder={path}&q={prompt}"),
            Self::CodexCli => return desktop::open_codex(workspace).await,
        };
        desktop::open_link(&link).await
    }
}

impl Serialize for Harness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A failure is a 200 too: Pearl shows that as "not installed", and retries anything else.
pub async fn open(
    State(service): State<Arc<Service>>,
    mut body: Fields,
) -> Result<Json<Value>, Problem> {
    let named = body.optional::<String>("harness")?;
    body.end()?;
    let named = named.as_deref().map(Harness::asked_for).transpose()?;
    if !service.is_provisioned() {
        return Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the workspace is not ready; the log says why",
        ));
    }
    let requested = named.unwrap_or(*service.harness.lock());
    let fallbacks = Harness::ALL.into_iter().filter(|&other| named.is_none() && other != requested);
    let (mut errors, mut reason) = (Vec::new(), "not_installed");
    for harness in [requested].into_iter().chain(fallbacks) {
        match harness.open(&service.env.store).await {
            Ok(()) => {
                service.activity.note(
                    "session_launched",
                    [json!({ "harness": harness, "requested": requested })],
                );
                return Ok(Json(
                    json!({ "launched": true, "harness": harness, "requested": requested }),
                ));
            }
            Err(NotOpened { is_installed, why }) => {
                reason = if is_installed { "launch_failed" } else { reason };
                errors.push(format!("{}: {why}", harness.name()));
            }
        }
    }
    let error = errors.join("; ");
    service.activity.note(
        "session_launch_failed",
        [json!({ "harness": requested, "requested": requested, "error": error })],
    );
    Ok(Json(
        json!({ "launched": false, "harness": requested, "requested": requested, "error": error, "reason": reason }),
    ))
}
