//! What the operator gives us: files, the password, and a yes or no.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use purser_keys::Password;
use zeroize::Zeroizing;

use crate::args::Common;
use crate::platform;

const SHORTEST_PASSWORD: usize = 8;
const LONGEST_PASSWORD_BYTES: usize = 1024;

/// Wiped when dropped, since it may be a recovery phrase.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    decode(&Zeroizing::new(bytes)).with_context(|| format!("cannot read {}", path.display()))
}

/// A file that need not exist.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    path.exists().then(|| read_text(path).map(|text| text.to_string())).transpose()
}

fn decode(bytes: &[u8]) -> Result<Zeroizing<String>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not text in UTF-8; save it in that encoding");
    Ok(Zeroizing::new(text.into_owned()))
}

impl Common {
    /// With a password flag, nothing is asked.
    pub fn is_interactive(&self) -> bool {
        !self.password_stdin && self.password_file.is_none()
    }

    pub fn password(&self) -> Result<Password> {
        Ok(Password::new(&self.password_text("Password: ")?))
    }

    pub fn new_password(&self) -> Result<Password> {
        let text = self.password_text("Choose a password: ")?;
        ensure!(
            text.chars().count() >= SHORTEST_PASSWORD,
            "the password needs at least {SHORTEST_PASSWORD} characters; a few random words are best"
        );
        if self.is_interactive() {
            ensure!(prompt("Repeat it: ")? == text, "the two passwords differ; nothing was made");
        }
        Ok(Password::new(&text))
    }

    fn password_text(&self, question: &str) -> Result<Zeroizing<String>> {
        platform::shield_memory()?;
        let text = match &self.password_file {
            Some(path) => read_text(path)?,
            None if self.password_stdin => first_line(platform::unbuffered_stdin()?)?,
            None => prompt(question)?,
        };
        let line = Zeroizing::new(text.lines().next().unwrap_or_default().to_owned());
        ensure!(!line.is_empty(), "the password is empty");
        Ok(line)
    }

    pub fn confirm(&self, question: &str) -> Result<()> {
        if self.is_interactive() {
            write!(std::io::stderr(), "{question} [y/N] ")?;
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer)?;
            ensure!(
                matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
                "nothing was changed"
            );
        }
        Ok(())
    }
}

pub fn prompt(question: &str) -> Result<Zeroizing<String>> {
    if !std::io::stdin().is_terminal() {
        bail!(
            "this needs the password, and there is no terminal; use --password-stdin or --password-file"
        );
    }
    Ok(Zeroizing::new(rpassword::prompt_password(question)?))
}

/// As Connect reads it: all of standard input but one line ending, byte for byte.
pub fn pearl_password() -> Result<Zeroizing<String>> {
    if std::io::stdin().is_terminal() {
        return prompt("Password: ");
    }
    let mut text = Zeroizing::new(String::with_capacity(2 * LONGEST_PASSWORD_BYTES));
    platform::unbuffered_stdin()?.read_to_string(&mut text).context("cannot read the password")?;
    let length = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).len();
    text.truncate(length);
    Ok(text)
}

/// Stops at the line's end, because the writer may keep the pipe open.
fn first_line(mut input: File) -> Result<Zeroizing<String>> {
    let mut line = Zeroizing::new(Vec::with_capacity(LONGEST_PASSWORD_BYTES));
    let mut byte = Zeroizing::new([0]);
    while line.last() != Some(&b'\n') && input.read(&mut *byte)? == 1 {
        ensure!(
            line.len() < LONGEST_PASSWORD_BYTES,
            "the password is over {LONGEST_PASSWORD_BYTES} bytes"
        );
        line.extend(*byte);
    }
    decode(&line).context("cannot read the password")
}
