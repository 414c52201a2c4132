//! Which wallet a home stands for. Until it has a real one, that is a practice wallet inside it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use purser_core::Digest;

use crate::Home;

/// Only a real wallet leaves these. Drafts, saved answers and the executable do not count.
const TRACES: [&str; 7] = [
    "ledger.db",
    "ledger.db-wal",
    "ledger.db-shm",
    "ledger.head",
    "settings.sealed",
    "viewer.token",
    "agents",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Holding {
    Wallet,
    /// It had a wallet, whose keystore is gone. This is never taken for a first run.
    Missing,
    Practice,
    Nothing,
}

impl Home {
    pub fn holding(&self) -> Holding {
        if may_exist(&self.keystore()) {
            Holding::Wallet
        } else if self.remains().next().is_some() || self.remembered().is_some() {
            Holding::Missing
        } else if self.practice().keystore().exists() {
            Holding::Practice
        } else {
            Holding::Nothing
        }
    }

    /// The files of a wallet that are there, but for its keystore.
    pub fn remains(&self) -> impl Iterator<Item = PathBuf> {
        TRACES.iter().map(|name| self.dir().join(name)).filter(|path| may_exist(path))
    }

    /// The home that commands and tools act on now.
    pub fn active(&self) -> Self {
        if self.holding() == Holding::Practice { self.practice() } else { self.clone() }
    }

    pub fn has_no_real_wallet(&self) -> bool {
        matches!(self.holding(), Holding::Practice | Holding::Nothing)
    }

    /// Says that the keystore beside it opens with the public password.
    pub fn practice_notice(&self) -> PathBuf {
        self.dir().join("PRACTICE.txt")
    }

    /// Leaves a note outside the home, for the day when the whole of it is deleted or not mounted.
    pub fn remember(&self, address: &str) -> io::Result<()> {
        let note = self.note().ok_or(io::ErrorKind::NotFound)?;
        note.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(note, format!("{address}\n{}\n", self.dir().display()))
    }

    /// Why there is no keystore to open, and the way on.
    pub fn why_no_key(&self) -> String {
        let (dir, keystore) = (self.dir().display(), self.keystore());
        if self.holding() != Holding::Missing {
            return format!("{dir} holds no wallet; run `purser init`");
        }
        let whose = self
            .remembered()
            .map(|address| format!(", which held the key of {address},"))
            .unwrap_or_default();
        format!(
            "{}{whose} is missing; restore it, or run `purser init --import` with the recovery phrase",
            keystore.display()
        )
    }

    /// The address of the last real wallet that was made or started here.
    pub fn remembered(&self) -> Option<String> {
        let note = fs::read_to_string(self.note()?).ok()?;
        Some(note.chars().take_while(char::is_ascii_alphanumeric).take(128).collect())
    }

    fn note(&self) -> Option<PathBuf> {
        let path: PathBuf = self.dir().components().collect();
        let name = Digest::of(path.as_os_str().as_encoded_bytes()).to_string();
        Some(dirs::preference_dir()?.join("purser").join("homes").join(name))
    }
}

/// What we are not allowed to look at may be there.
fn may_exist(path: &Path) -> bool {
    path.try_exists().unwrap_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied)
}
