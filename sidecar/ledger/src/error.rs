use purser_core::{Refusal, Rule};
use rusqlite::ErrorCode;

#[derive(Debug, Clone, thiserror::Error)]
pub enum LedgerError {
    /// State is missing, edited or rolled back.
    #[error(
        "the wallet is frozen because its ledger is damaged: {0}. The operator can run `purser \
         repair`"
    )]
    Damaged(String),
    /// The disk failed or is full. Nothing was lost, and the same call may work later.
    #[error(
        "the ledger cannot be read or written: {0}. Check the disk's free space and permissions"
    )]
    Storage(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

pub fn damaged(why: impl Into<String>) -> LedgerError {
    LedgerError::Damaged(why.into())
}

impl From<LedgerError> for Refusal {
    fn from(error: LedgerError) -> Self {
        match error {
            LedgerError::Damaged(_) => Rule::Frozen.because(error),
            LedgerError::Storage(_) => Rule::WalletUnavailable.because(error),
            LedgerError::Refused(refusal) => refusal,
        }
    }
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, SystemIoFailure};
        use ErrorCode::{OutOfMemory, PermissionDenied, ReadOnly};
        match error.sqlite_error_code() {
            Some(
                CannotOpen | DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure
                | OutOfMemory | PermissionDenied | ReadOnly,
            ) => Self::Storage(error.to_string()),
            // Our statements are fixed, so any other failure is a file that is not what we wrote.
            _ => Self::Damaged(format!("ledger.db: {error}")),
        }
    }
}

impl From<std::io::Error> for LedgerError {
    fn from(error: std::io::Error) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<serde_json::Error> for LedgerError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a sealed record does not parse ({error})"))
    }
}
