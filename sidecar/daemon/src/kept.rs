//! Answers and callers' notes, one unsynced file each. The ledger holds their hashes, so a torn or
//! edited file reads as missing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use purser_core::{Digest, PaymentId, Refusal, Rule};
use tokio::sync::Notify;

pub const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const MOST_BYTES: u64 = 1 << 30;
/// What a small file takes on disk.
const BLOCK: u64 = 4096;

pub struct Kept {
    dir: PathBuf,
    written_since_sweep: AtomicU64,
    /// Enough has been written that a sweep should not wait for its hour.
    pub is_filling: Notify,
}

impl Kept {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, written_since_sweep: AtomicU64::new(0), is_filling: Notify::new() }
    }

    pub fn put(&self, id: PaymentId, bytes: &[u8]) -> Result<Digest, Refusal> {
        let digest = Digest::of(bytes);
        // Not truncated: a file of this name has these bytes, and may have a reader.
        let open =
            || File::options().create(true).write(true).truncate(false).open(self.path(id, digest));
        let file = open().or_else(|_| fs::create_dir_all(&self.dir).and_then(|()| open()));
        file.and_then(|mut file| file.write_all(bytes)).map_err(|error| {
            Rule::WalletUnavailable
                .because(format!("cannot write in {}: {error}", self.dir.display()))
        })?;
        let size = BLOCK.max(bytes.len() as u64);
        if self.written_since_sweep.fetch_add(size, Ordering::Relaxed) > MOST_BYTES / 8 {
            self.is_filling.notify_one();
        }
        Ok(digest)
    }

    pub fn get(&self, id: PaymentId, digest: Digest) -> Option<Vec<u8>> {
        fs::read(self.path(id, digest)).ok().filter(|bytes| Digest::of(bytes) == digest)
    }

    /// One that cannot be removed is left to the sweep.
    pub fn remove(&self, id: PaymentId, digest: Digest) {
        let _ = fs::remove_file(self.path(id, digest));
    }

    pub fn sweep(&self) -> io::Result<()> {
        self.written_since_sweep.store(0, Ordering::Relaxed);
        self.keep_newest(SystemTime::now() - KEPT_FOR, MOST_BYTES)
    }

    fn keep_newest(&self, since: SystemTime, most_bytes: u64) -> io::Result<()> {
        let files = fs::read_dir(&self.dir)?.filter_map(|entry| {
            let (entry, facts) =
                entry.and_then(|entry| Ok((entry.file_name(), entry.metadata()?))).ok()?;
            Some((facts.modified().ok()?, facts.len().max(BLOCK), entry))
        });
        let mut files: Vec<_> = files.collect();
        files.sort_unstable();
        let mut total = 0_u64;
        for (modified, size, name) in files.into_iter().rev() {
            total = total.saturating_add(size);
            if modified < since || total > most_bytes {
                let _ = fs::remove_file(self.dir.join(name));
            }
        }
        Ok(())
    }

    fn path(&self, id: PaymentId, digest: Digest) -> PathBuf {
        self.dir.join(format!("{id}-{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_file_reads_as_missing_and_the_oldest_go_first() {
        let dir = tempfile::tempdir().unwrap();
        let (kept, id) = (Kept::new(dir.path().join("kept")), PaymentId::random().unwrap());
        let time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let digests = [1, 2, 3, 4].map(|n: u8| {
            let digest = kept.put(id, &[n]).unwrap();
            let file = File::options().write(true).open(kept.path(id, digest)).unwrap();
            file.set_modified(time(n.into())).unwrap();
            digest
        });
        let left = || digests.map(|digest| kept.get(id, digest).is_some());
        kept.keep_newest(time(2), u64::MAX).unwrap();
        assert_eq!(left(), [false, true, true, true]);
        kept.keep_newest(time(0), 2 * BLOCK).unwrap();
        assert_eq!(left(), [false, false, true, true]);
        fs::write(kept.path(id, digests[3]), [9]).unwrap();
        assert_eq!(left(), [false, false, true, false]);
    }
}
