//! The files of the MCP server: answers saved for the agent, and answers that wait for the sidecar.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use purser_core::{Digest, PaymentId};

const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone)]
pub struct Files {
    saved: PathBuf,
    undelivered: PathBuf,
}

impl Files {
    pub fn new(dir: PathBuf) -> Self {
        Self { undelivered: dir.join("undelivered"), saved: dir }
    }

    /// The name comes from the contents, never from the seller.
    pub fn save(&self, contents: &[u8], extension: &str) -> io::Result<PathBuf> {
        remove_old(&self.saved, "answer-");
        let name = format!("answer-{:.16}.{extension}", Digest::of(contents).to_string());
        write(&self.saved, &name, contents)
    }

    pub fn hold(&self, payment: PaymentId, framed: &[u8]) -> io::Result<()> {
        write(&self.undelivered, &payment.to_string(), framed).map(drop)
    }

    pub fn undelivered(&self) -> impl Iterator<Item = (PaymentId, Bytes)> + use<> {
        remove_old(&self.undelivered, "");
        entries(&self.undelivered).filter_map(|entry| {
            Some((entry.file_name().to_str()?.parse().ok()?, fs::read(entry.path()).ok()?.into()))
        })
    }

    pub fn delivered(&self, payment: PaymentId) {
        let _ = fs::remove_file(self.undelivered.join(payment.to_string()));
    }
}

/// Whole or not at all, since another process may read it at any time.
fn write(dir: &Path, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    fs::create_dir_all(dir)?;
    let (partial, path) = (tempfile::NamedTempFile::new_in(dir)?, dir.join(name));
    fs::write(&partial, contents)?;
    partial.persist(&path)?;
    Ok(path)
}

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn remove_old(dir: &Path, prefix: &str) {
    for entry in
        entries(dir).filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
    {
        let modified = entry.metadata().and_then(|facts| facts.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
