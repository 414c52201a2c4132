//! Makes an operator's proof good once, here, and for a minute. Nothing is stored until a proof
//! holds, so asking for challenges cannot crowd out the operator's.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use purser_core::{Digest, MINUTE, Refusal, random_bytes};

pub struct Challenges {
    /// Differs at every start.
    run: Digest,
    started: Instant,
    issued: AtomicU64,
    used: Mutex<BTreeSet<(u64, String)>>,
}

impl Challenges {
    pub fn new() -> Result<Self, Refusal> {
        let (run, started) = (Digest(random_bytes()?), Instant::now());
        Ok(Self { run, started, issued: AtomicU64::new(0), used: Mutex::default() })
    }

    pub fn issue(&self) -> String {
        let number = self.issued.fetch_add(1, Ordering::Relaxed);
        format!("{}:{}:{number}", self.run, self.started.elapsed().as_secs())
    }

    pub fn redeem(&self, challenge: &str) -> bool {
        self.redeem_at(challenge, self.started.elapsed().as_secs())
    }

    fn redeem_at(&self, challenge: &str, now: u64) -> bool {
        let fresh = now.saturating_sub(MINUTE.as_secs())..=now;
        let mut parts = challenge.split(':');
        let is_ours = parts.next() == Some(&self.run.to_string());
        let issued_at = parts.next().and_then(|seconds| seconds.parse().ok());
        let mut used = self.used.lock();
        used.retain(|(issued_at, _)| issued_at >= fresh.start());
        issued_at.is_some_and(|at| {
            is_ours && fresh.contains(&at) && used.insert((at, challenge.to_owned()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_good_once_here_and_briefly() {
        let (here, elsewhere) = (Challenges::new().unwrap(), Challenges::new().unwrap());
        let challenge = here.issue();
        assert!(!elsewhere.redeem(&challenge));
        assert!(here.redeem(&challenge));
        assert!(!here.redeem(&challenge));
        assert!(!here.redeem_at(&here.issue(), 3600));
        // Nor can a listener have one signed ahead of its time.
        assert!(!here.redeem(&format!("{}:3600:0", here.run)));
    }
}
