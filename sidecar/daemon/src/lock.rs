use std::fs::{File, TryLockError};

use purser_api::Home;
use purser_core::{Refusal, Rule};

/// The right to write a home's ledger. The system takes it back when the process ends, however.
pub struct HomeLock {
    _held: File,
}

impl HomeLock {
    /// `None` if another process has it.
    pub fn take(home: &Home) -> Result<Option<Self>, Refusal> {
        let failed = |error| {
            Rule::WalletUnavailable
                .because(format!("cannot lock {}: {error}", home.dir().display()))
        };
        // The folder itself where that is possible, since a lock file can be deleted while held.
        let file = match cfg!(unix) {
            true => File::open(home.dir()),
            false => File::create(home.dir().join("sidecar.lock")),
        };
        let file = file.map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _held: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }
}
