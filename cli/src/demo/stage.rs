//! A throwaway wallet with its real processes, on the play chain.

use std::path::PathBuf;
use std::process::Stdio;

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, ensure};
use purser_core::{Amount, Digest, random_bytes};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::chain::{CHAIN_ID, TOKEN};
use super::seller::{self, Shared};
use crate::program::{LAUNCHER, OPERATOR_COMMAND};

const ALLOWANCE: u64 = 10_000_000;

pub struct Stage {
    pub program: PathBuf,
    pub password: String,
    pub shop: String,
    pub address: Address,
    chain: Shared,
    agent: Option<RunningService<RoleClient, ()>>,
    processes: Vec<Child>,
    pub home: TempDir,
}

impl Stage {
    pub async fn new() -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (shop, chain) = (format!("http://{}", listener.local_addr()?), Shared::default());
        tokio::spawn(axum::serve(listener, seller::router(chain.clone())).into_future());
        Ok(Self {
            program: std::env::current_exe()?,
            password: format!("play-{:.8}", Digest(random_bytes()?).to_string()),
            shop,
            address: Address::ZERO,
            chain,
            agent: None,
            processes: Vec::new(),
            home: TempDir::with_prefix("purser-demo-")?,
        })
    }

    /// Makes and funds the wallet, then starts its sidecar and an MCP server.
    pub async fn start(&mut self) -> Result<()> {
        self.write_settings()?;
        let made: Value = serde_json::from_str(&self.operate(&["init", "--json"]).await?)?;
        self.address =
            Address::deserialize(made.pointer("/addresses/evm").context("init gave no address")?)?;
        self.chain.lock().balances.insert(self.address, U256::from(ALLOWANCE));

        let mut sidecar = self.with_password(self.purser(&["sidecar"])).await?;
        let announced =
            BufReader::new(sidecar.stdout.take().context("no pipe")?).lines().next_line().await?;
        self.processes.push(sidecar);
        announced.context("the sidecar did not start")?;

        let mut server = self.purser(&["mcp"]).spawn()?;
        let pipes = server.stdout.take().zip(server.stdin.take()).context("no pipe")?;
        self.processes.push(server);
        self.agent = Some(().serve(pipes).await?);
        Ok(())
    }

    fn write_settings(&self) -> std::io::Result<()> {
        let shop = &self.shop;
        let config = format!(
            "poll_seconds = 1\n\n[networks.play]\nchain_id = {CHAIN_ID}\nrpc = [\"{shop}/rpc\"]\n\n\
             [[assets]]\nnetwork = \"play\"\naddress = \"{TOKEN}\"\nsymbol = \"PLAY\"\ndecimals = 6\n"
        );
        let policy = json!({ "agents": { "default": {
            "perTxMax": { "PLAY@play": "1 PLAY" },
            "dailyMax": { "PLAY@play": "5 PLAY" },
            "approvalAbove": { "PLAY@play": "0.25 PLAY" },
            "allowedPayees": ["*"],
            "allowedResources": [format!("{shop}/*")],
        } } });
        std::fs::write(self.home.path().join("config.toml"), config)?;
        std::fs::write(self.home.path().join("policy.json"), format!("{policy:#}\n"))
    }

    /// A tool call, as the agent.
    pub async fn call(&self, tool: &'static str, arguments: Value) -> Result<Value> {
        let call =
            CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
        let result = self.agent.as_ref().context("no MCP server")?.call_tool(call).await?;
        result.structured_content.context("the tool gave no result")
    }

    /// A command, as the operator. Returns what it printed.
    pub async fn operate(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.purser(arguments);
        command.stderr(Stdio::piped());
        let output = self.with_password(command).await?.wait_with_output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(String::from_utf8(output.stdout)?)
    }

    pub fn balance_of(&self, owner: Address) -> String {
        let balance = self.chain.lock().balances.get(&owner).copied().unwrap_or_default();
        format!("{} PLAY", Amount(balance).in_tokens(6))
    }

    /// Waits for the processes, so that nothing writes into the folder while it is removed.
    pub async fn clear(mut self) -> Result<()> {
        for process in self.processes.iter_mut().rev() {
            process.kill().await?;
        }
        Ok(self.home.close()?)
    }

    fn purser(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--home").arg(self.home.path()).args(arguments);
        // These would lead to the user's real wallet.
        for name in
            ["PURSER_URL", "PURSER_TOKEN_FILE", "PURSER_FILES_DIR", LAUNCHER, OPERATOR_COMMAND]
        {
            command.env_remove(name);
        }
        // So that no note of this wallet outlives it.
        command.env("HOME", self.home.path()).env("XDG_CONFIG_HOME", self.home.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        command
    }

    async fn with_password(&self, mut command: Command) -> Result<Child> {
        let mut child = command.arg("--password-stdin").spawn()?;
        let line = format!("{}\n", self.password);
        child.stdin.take().context("no pipe")?.write_all(line.as_bytes()).await?;
        Ok(child)
    }
}
