//! A value with its MAC in front: `<64 hex digits><JSON>`.

use std::io::{self, Write};
use std::path::Path;

use purser_core::{Digest, Seal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::LedgerError;
use crate::error::damaged;

pub fn close(
    seal: &dyn Seal,
    purpose: &str,
    value: &impl Serialize,
) -> Result<String, LedgerError> {
    let json = serde_json::to_string(value)?;
    Ok(format!("{}{json}", seal.mac(purpose, &[json.as_bytes()])))
}

pub fn open<T: DeserializeOwned>(
    seal: &dyn Seal,
    purpose: &str,
    sealed: &[u8],
) -> Result<T, LedgerError> {
    let genuine = sealed.split_at_checked(64).filter(|(mac, json)| {
        let mac = str::from_utf8(mac).ok().and_then(|mac| mac.parse::<Digest>().ok());
        mac.is_some_and(|mac| seal.verify(purpose, &[json], &mac.0))
    });
    let (_, json) = genuine
        .ok_or_else(|| damaged(format!("the {purpose} was edited, or sealed by another key")))?;
    Ok(serde_json::from_slice(json)?)
}

pub fn read<T: DeserializeOwned>(
    seal: &dyn Seal,
    purpose: &str,
    path: &Path,
) -> Result<T, LedgerError> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(damaged(format!("{} is missing", path.display())))
        }
        read => open(seal, purpose, &read?),
    }
}

/// Replaces a file whole and durably, readable by its owner alone.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    #[cfg(unix)]
    std::fs::File::open(dir)?.sync_all()?;
    Ok(())
}
