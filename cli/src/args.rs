use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use purser_core::{AgentId, PaymentId};

/// A wallet for AI agents: they can pay, under limits that they cannot lift.
///
/// With no command, purser is the MCP server on standard input and output, or with a password, the
/// sidecar as Pearl starts it. Start with `purser demo`.
#[derive(Parser)]
#[command(name = "purser", version)]
pub struct Args {
    #[command(flatten)]
    pub common: Common,
    /// For Pearl alone, and with no command. Other programs can see it; prefer --password-stdin
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["password_stdin", "password_file"])]
    pub password: Option<String>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The wallet's folder [default: purser, in the platform's data directory]
    #[arg(long, global = true, env = "PURSER_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// Report in JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Read the password from the first line of standard input, and ask nothing
    #[arg(long, global = true, conflicts_with = "password_file")]
    pub password_stdin: bool,
    /// Read the password from the first line of a file, and ask nothing
    #[arg(long, global = true, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the whole product on play money, with no network
    Demo {
        /// Leave it running, and print the line to paste into Claude Code or Codex
        #[arg(long)]
        keep: bool,
    },
    /// Make or import a key, and seal the policy
    Init(Init),
    /// Run the sidecar, which holds the key, in the foreground
    Sidecar {
        /// The port on 127.0.0.1 [default: the last one, or any free one]
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// Run the MCP server on standard input and output
    Mcp(Mcp),
    /// Make a folder a workspace for Claude Code and Codex: server entries, brief and skills
    Setup {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// The agent to act as
        #[arg(long, value_name = "NAME", default_value_t)]
        agent: AgentId,
    },
    /// Show the address, balances and budgets
    Status,
    /// List the payments that wait for approval
    Pending,
    /// Approve a waiting payment, on the terms shown
    Approve { id: PaymentId },
    /// Deny a waiting payment
    Deny { id: PaymentId },
    /// Stop all signing; needs no password
    Freeze,
    /// Allow signing again
    Unfreeze,
    /// Show, check or change the limits
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Change networks, providers and tokens
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Give an agent a token, or take it away
    #[command(subcommand)]
    Agent(AgentCommand),
    /// Show the newest audit records, or verify or export them all
    Audit {
        #[command(subcommand)]
        command: Option<AuditCommand>,
    },
    /// Back up the key
    #[command(subcommand)]
    Key(KeyCommand),
    /// Give a signed payment's budget back with no evidence from the chain
    WriteOff { id: PaymentId },
    /// Archive a damaged ledger, and start again with today's budget spent
    Repair {
        /// Start from this policy and the home's config.toml, not from the sealed copy
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
}

#[derive(clap::Args, Default)]
pub struct Mcp {
    /// The agent to act as
    #[arg(long, value_name = "NAME", default_value_t)]
    pub agent: AgentId,
    /// First do what `setup` does to this folder
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// How the sidecar starts a server for /mcp/
    #[arg(long, hide = true)]
    pub http: bool,
}

#[derive(clap::Args)]
pub struct Init {
    /// The limits to seal [default: the home's policy.json, or else a starter policy]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Ask for a recovery phrase to import
    #[arg(long, conflicts_with_all = ["mnemonic_file", "password_stdin", "password_file"])]
    pub import: bool,
    /// Import the recovery phrase in a file
    #[arg(long, value_name = "FILE")]
    pub mnemonic_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Print the policy in force
    Show,
    /// Read a policy, and say what it allows or where it is wrong
    Check {
        /// [default: the home's policy.json]
        file: Option<PathBuf>,
    },
    /// Put a policy in force
    Apply {
        /// [default: the home's policy.json]
        file: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Put a configuration in force
    Apply {
        /// [default: the home's config.toml]
        file: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum AgentCommand {
    /// Make a token for an agent, in place of any that it has
    Add { name: AgentId },
    /// Make an agent's token worthless
    Revoke { name: AgentId },
    /// Make a new read-only token, which status, pending and /metrics use
    Viewer,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check every record and payment against the wallet's key
    Verify,
    /// Write every record to standard output
    Export {
        #[arg(long, value_enum, default_value_t = Format::Jsonl)]
        format: Format,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print the recovery phrase, or the key of a Pearl wallet; needs no ledger
    Export,
}
