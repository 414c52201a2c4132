//! Backing up the key.

use std::io::Write;

use anyhow::Result;
use purser_core::random_bytes;

use crate::args::Common;
use crate::input::{ask, ask_yes};
use crate::output;

const WARNING: &str = "Whoever has this has the money, with no limits. Keep it away from agents.";
const OF_PRACTICE: &str =
    "This is the practice key, which any agent here can read. Never use it for real money.";

pub async fn export(common: &Common) -> Result<()> {
    let key = common.unlock().await?;
    let (name, words) = key.secret.expose();
    output::note([if key.is_practice { OF_PRACTICE } else { WARNING }])?;
    // Written in pieces, so that no formatted copy is left unwiped. The words need no escaping.
    let before = format!("{{\"{name}\":\"");
    let (before, after) = if common.json { (before.as_str(), "\"}\n") } else { ("", "\n") };
    let mut out = std::io::stdout().lock();
    Ok([before, &words, after].iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?)
}

/// Returns whether the operator has shown that the words are written down.
pub fn walk_through_backup(phrase: &str) -> Result<bool> {
    output::note([
        "",
        "The recovery phrase is the only way back if this disk or the password is lost.",
    ])?;
    if !ask_yes("Show the recovery phrase now?")? {
        return Ok(false);
    }
    let words = Vec::from_iter(phrase.split(' '));
    for (number, word) in (1..).zip(&words) {
        write!(
            std::io::stderr(),
            "{number:>4}. {word:<10}{}",
            if number % 4 == 0 { "\n" } else { "" }
        )?;
    }
    output::note([
        WARNING,
        "Write the words down, then type one from your copy. An empty line skips this.",
    ])?;
    let [at] = random_bytes()?.map(|byte| usize::from(byte) % words.len().max(1));
    loop {
        match ask(&format!("Word {}: ", at + 1))?.to_lowercase() {
            typed if typed.is_empty() => return Ok(false),
            typed if words.get(at) == Some(&typed.as_str()) => return Ok(true),
            _ => output::note(["That is not it. Check your copy."])?,
        }
    }
}
