//! The keyless role: the MCP server, and the workspace that starts it.

use std::env;
use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use purser_compat::connect::SETTINGS_TOOL;
use purser_core::AgentId;
use purser_mcp_server::{Launch, Options, Provisioned};
use tokio::net::TcpListener;

use crate::args::{Common, Mcp};
use crate::{output, platform};

const CALL_SECONDS: u64 = 45;

pub fn setup(common: &Common, dir: &Path, agent: AgentId) -> Result<()> {
    let report = provision(common, dir, agent)?;
    let (workspace, changed) = (report.workspace.display(), report.changed.len());
    let summary = match changed {
        0 => format!("{workspace} is up to date."),
        _ => format!(
            "Wrote {changed} files in {workspace}. Open Claude Code or Codex there, and trust the folder."
        ),
    };
    common.report(&report, report.notes.iter().chain([&summary]))
}

fn provision(common: &Common, dir: &Path, agent: AgentId) -> Result<Provisioned> {
    let passed_on =
        ["PURSER_URL", "PURSER_TOKEN_FILE", SETTINGS_TOOL].into_iter().filter_map(|name| {
            Some((name.to_owned(), env::var(name).ok().filter(|value| !value.is_empty())?))
        });
    let locator = common.locator(Some(common.home()?.agent_token(&agent)))?;
    let launch = Launch { program: env::current_exe()?, agent, locator, env: passed_on.collect() };
    Ok(purser_mcp_server::provision(dir, &launch)?)
}

pub async fn serve(common: &Common, Mcp { agent, workspace, http }: Mcp) -> Result<()> {
    ensure!(
        common.is_interactive(),
        "the MCP server never takes the password; did you mean `purser sidecar`?"
    );
    if let Some(dir) = workspace {
        // The tools work without it.
        let notes = provision(common, &dir, agent.clone())
            .map_or_else(|error| vec![format!("{error:#}")], |report| report.notes);
        output::note(notes.iter().map(|note| format!("purser: {note}")))?;
    }
    platform::keep_files_private();
    if io::stdin().is_terminal() {
        output::note([
            "This is the MCP server, and it waits for a client. For commands, run `purser --help`.",
        ])?;
    }
    let home = common.home()?;
    let seconds =
        env::var("PURSER_CALL_SECONDS").map_or(Some(CALL_SECONDS), |text| text.parse().ok());
    let seconds = seconds.filter(|seconds| (1..=3600).contains(seconds));
    let files = env::var_os("PURSER_FILES_DIR").map_or(home.dir().join("files"), Into::into);
    let options = Options {
        program: env::current_exe()?,
        locator: common.locator((!http).then(|| home.agent_token(&agent)))?,
        files: std::path::absolute(files).context("PURSER_FILES_DIR must name a folder")?,
        call_limit: Duration::from_secs(
            seconds.context("PURSER_CALL_SECONDS must be from 1 to 3600")?,
        ),
        shows_settings: env::var(SETTINGS_TOOL).is_ok_and(|value| value == "1"),
    };
    if http {
        return serve_for_sidecar(options).await;
    }
    purser_mcp_server::serve(options, platform::stop_signal()?)
        .await
        .map_err(|error| anyhow!(error))
}

/// Takes the token on standard input, answers with its URL, and ends when its input does.
async fn serve_for_sidecar(mut options: Options) -> Result<()> {
    options.locator.token = io::stdin().lines().next().context("no token was given")??;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    output::print([format!("http://{}/", listener.local_addr()?)])?;
    let input = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
    Ok(purser_mcp_server::serve_http(options, listener, async { drop(input.await) }).await?)
}
