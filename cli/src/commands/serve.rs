//! The two long-running roles.

use std::env;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use purser_core::AgentId;
use purser_daemon::{HomeLock, Server, Sidecar};
use purser_mcp_server::Options;
use serde_json::json;

use crate::args::Common;
use crate::{output, platform};

const CALL_SECONDS: u64 = 45;

pub async fn sidecar(common: &Common, port: u16) -> Result<()> {
    let home = common.wallet_home()?;
    let lock = HomeLock::take(&home)?;
    let lock =
        lock.with_context(|| format!("a sidecar is already running for {}", home.dir().display()))?;
    let sidecar = Sidecar::open(home, lock, &common.unlock().await?)?;
    output::note(sidecar.damage().map(|damage| format!("purser: {damage}")))?;
    let stop = platform::stop_signal()?;
    let server = Server::bind(sidecar, port).await?;
    common.report(
        &json!({ "url": server.url() }),
        [format!("The sidecar is listening on {}", server.url())],
    )?;
    server.serve_until(stop).await;
    Ok(())
}

pub async fn mcp(common: &Common, agent: Option<AgentId>) -> Result<()> {
    ensure!(
        common.is_interactive(),
        "the MCP server never takes the password; did you mean `purser sidecar`?"
    );
    if std::io::stdin().is_terminal() {
        output::note([
            "This is the MCP server, and it waits for a client. For commands, run `purser --help`.",
        ])?;
    }
    let (home, agent) = (common.home()?, agent.map_or_else(|| "default".parse(), Ok)?);
    let seconds =
        env::var("PURSER_CALL_SECONDS").map_or(Some(CALL_SECONDS), |text| text.parse().ok());
    let seconds = seconds.filter(|seconds| (1..=3600).contains(seconds));
    let files = env::var_os("PURSER_FILES_DIR").map_or(home.dir().join("files"), Into::into);
    let options = Options {
        locator: common.locator(Some(home.agent_token(&agent)))?,
        files: std::path::absolute(files).context("PURSER_FILES_DIR must name a folder")?,
        call_limit: Duration::from_secs(
            seconds.context("PURSER_CALL_SECONDS must be from 1 to 3600")?,
        ),
    };
    purser_mcp_server::serve(options, platform::stop_signal()?)
        .await
        .map_err(|error| anyhow!(error))
}
