mod approvals;
mod audit;
mod describe;
mod key;
mod repair;
mod row;
mod serve;
mod settings;
mod status;

use anyhow::Result;

use crate::args::{
    AgentCommand, Args, AuditCommand, Command, ConfigCommand, KeyCommand, PolicyCommand,
};

pub async fn run(Args { common, command }: Args) -> Result<()> {
    let common = &common;
    match command.unwrap_or(Command::Mcp { agent: None }) {
        Command::Demo { keep } => crate::demo::run(keep).await,
        Command::Init(options) => key::init(common, options),
        Command::Key(KeyCommand::Export) => key::export(common).await,
        Command::Sidecar { port } => serve::sidecar(common, port).await,
        Command::Mcp { agent } => serve::mcp(common, agent).await,
        Command::Status => status::status(common).await,
        Command::Freeze => status::freeze(common).await,
        Command::Unfreeze => status::unfreeze(common).await,
        Command::Pending => approvals::pending(common).await,
        Command::Approve { id } => approvals::approve(common, id).await,
        Command::Deny { id } => approvals::deny(common, id).await,
        Command::WriteOff { id } => approvals::write_off(common, id).await,
        Command::Policy(PolicyCommand::Show) => settings::show_policy(common).await,
        Command::Policy(PolicyCommand::Check { file }) => settings::check_policy(common, file),
        Command::Policy(PolicyCommand::Apply { file }) => {
            settings::apply_policy(common, file).await
        }
        Command::Config(ConfigCommand::Apply { file }) => {
            settings::apply_config(common, file).await
        }
        Command::Agent(AgentCommand::Add { name }) => settings::add_token(common, Some(name)).await,
        Command::Agent(AgentCommand::Viewer) => settings::add_token(common, None).await,
        Command::Agent(AgentCommand::Revoke { name }) => settings::revoke(common, name).await,
        Command::Repair { policy } => repair::repair(common, policy).await,
        Command::Audit { command: None } => audit::newest(common).await,
        Command::Audit { command: Some(AuditCommand::Verify) } => audit::verify(common).await,
        Command::Audit { command: Some(AuditCommand::Export { format }) } => {
            audit::export(common, format).await
        }
    }
}
