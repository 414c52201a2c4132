//! Making the wallet, and backing it up.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use purser_api::Documents;
use purser_daemon::{HomeLock, create_wallet, read_policy};
use purser_guard::STARTER_POLICY;
use purser_keys::Phrase;
use serde_json::json;

use super::describe;
use crate::args::{Common, Init};
use crate::input::{prompt, read_optional, read_text};
use crate::{output, platform};

pub fn init(common: &Common, options: Init) -> Result<()> {
    platform::shield_memory()?;
    let home = common.home()?;
    let dir = home.dir().display();
    ensure!(
        !home.keystore().exists(),
        "{dir} already holds a wallet; choose another --home for a second one"
    );
    let policy = match &options.policy {
        Some(path) => read_text(path)?.to_string(),
        None => read_optional(&home.policy())?.unwrap_or_else(|| STARTER_POLICY.to_owned()),
    };
    let documents =
        Documents { policy, config: read_optional(&home.config())?.unwrap_or_default() };
    let policy = read_policy(&documents)?;
    let phrase = match &options.mnemonic_file {
        Some(path) => Phrase::parse(&read_text(path)?)?,
        None if options.import => Phrase::parse(&prompt("Recovery phrase (not shown): ")?)?,
        None => Phrase::generate()?,
    };
    if !purser_ledger::exists(home.dir()) {
        output::note([describe::policy(&policy), describe::config(&documents.config)?].concat())?;
    }
    let password = common.new_password()?;
    std::fs::create_dir_all(home.dir()).with_context(|| format!("cannot create {dir}"))?;
    let lock = HomeLock::take(&home)?
        .with_context(|| format!("a sidecar is running for {dir}; stop it first"))?;
    let (address, is_new) = create_wallet(&home, &lock, (phrase, &password), &documents)?;

    let address = address.to_string();
    let mut lines = vec![
        String::new(),
        format!("Address: {address}"),
        format!("Home:    {dir}"),
        String::new(),
    ];
    if is_new {
        lines.push("Back up the key before you fund it:  purser key export".to_owned());
    } else {
        lines.push(
            "The keystore is restored. The ledger and its policy are as they were.".to_owned(),
        );
    }
    lines.push("Start the sidecar:                   purser sidecar".to_owned());
    lines.push("Then connect an agent:               claude mcp add purser -- purser".to_owned());
    common.report(&json!({ "addresses": { "evm": address }, "home": home.dir() }), lines)
}

pub async fn export(common: &Common) -> Result<()> {
    let (name, words) = common.unlock().await?.expose();
    output::note(["Whoever has this has the money, with no limits. Keep it away from agents."])?;
    // Written in pieces, so that no formatted copy is left unwiped. The words need no escaping.
    let before = format!("{{\"{name}\":\"");
    let (before, after) = if common.json { (before.as_str(), "\"}\n") } else { ("", "\n") };
    let mut out = std::io::stdout().lock();
    Ok([before, &words, after].iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?)
}
