//! The way out of a damaged ledger.

use std::path::PathBuf;

use anyhow::Result;
use purser_api::{Command, Documents};
use purser_daemon::read_policy;
use serde_json::Value;

use super::describe;
use super::settings::{drafts, issue_token};
use crate::args::Common;

pub async fn repair(common: &Common, policy: Option<PathBuf>) -> Result<()> {
    let home = common.home()?;
    let documents = policy.map(|policy| drafts(&home, Some(policy))).transpose()?;
    let (operator, needs_tokens) = (common.operator().await?, documents.is_some());
    let sealed = purser_ledger::settings_for_repair(&operator.site).ok().filter(|_| !needs_tokens);
    let holders = sealed.iter().flat_map(|sealed| sealed.agent_tokens.keys());
    let holders = Vec::from_iter(holders.map(|name| format!("Agent {name} keeps its token.")));
    let sealed = sealed.map(|sealed| Documents { policy: sealed.policy, config: sealed.config });
    if let Some(shown) = documents.as_ref().or(sealed.as_ref()) {
        let heading = vec!["A repair starts again from these settings:".to_owned()];
        common.show(
            [
                heading,
                describe::policy(&read_policy(shown)?),
                describe::config(&shown.config)?,
                holders,
            ]
            .concat(),
        )?;
    }
    common.confirm(
        "If the ledger is damaged, nothing can be paid for 24 hours after its repair. Go on?",
    )?;
    let outcome: Value = operator.order(Command::Repair { documents }).await?;
    let text = |key| outcome.get(key).and_then(Value::as_str);
    let Some((damage, archive)) = text("damage").zip(text("archive")) else {
        return common.report(&outcome, ["The ledger is sound, so nothing was changed."]);
    };
    if needs_tokens {
        let policy = read_policy(&operator.order(Command::ShowDocuments).await?)?;
        for holder in policy.agents.into_keys().map(Some).chain([None]) {
            issue_token(&operator, &home, holder).await?;
        }
    }
    let lines = [
        format!("Repaired. The damage: {damage}."),
        format!("The damaged files are in {archive}."),
        "Every budget counts as spent for 24 hours.".to_owned(),
    ];
    common.report(&outcome, lines)
}
