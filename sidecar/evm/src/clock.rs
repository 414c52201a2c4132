//! The chain's time, carried forward on the monotonic clock so that a payment needs no RPC call.

use std::time::{Duration, Instant};

use purser_core::{Moment, Refusal, Rule, Timestamp};

use crate::rpc::{Block, Provider, RpcError};

/// A signature's life is counted from our clock, so this bounds how much longer it can really be.
pub const MOST_AHEAD: Duration = Duration::from_secs(15 * 60);
const GOOD_FOR: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub block: Block,
    taken: Instant,
}

#[derive(Debug, Clone, Copy)]
pub struct ChainTime {
    pub moment: Moment,
    /// A block from before anything that is signed now.
    pub block: u64,
}

impl Reading {
    pub async fn take(provider: &Provider, now: Timestamp) -> Result<Self, RpcError> {
        let mut block = provider.block("latest").await?;
        // A chain that mines only on demand has an old latest block, and a current pending one.
        if block.time + MOST_AHEAD < now
            && let Ok(pending) = provider.block("pending").await
        {
            block.time = block.time.max(pending.time);
        }
        Ok(Self { block, taken: Instant::now() })
    }

    pub fn age(self) -> Duration {
        self.taken.elapsed()
    }

    /// `None` if the reading is old, or `now` is too far ahead of it to sign by.
    pub fn time(self, now: Timestamp) -> Option<ChainTime> {
        let chain = self.block.time + self.age();
        let time = ChainTime { moment: Moment::between(now, chain), block: self.block.number };
        (self.age() < GOOD_FOR && now <= chain + MOST_AHEAD).then_some(time)
    }

    pub fn time_to_sign(self, now: Timestamp) -> Result<ChainTime, Refusal> {
        self.time(now).ok_or_else(|| {
            Rule::ClockSkew.because(format!(
                "this machine's clock says {now}, but the newest block is from {}; correct the \
                 clock, or use a provider that is up to date",
                self.block.time
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use purser_core::{DAY, MINUTE};

    use super::*;

    #[test]
    fn a_fast_clock_never_sets_the_time_that_budgets_age_by() {
        let chain = Timestamp::from_seconds(1_800_000_000);
        let reading =
            Reading { block: Block { time: chain, ..Block::default() }, taken: Instant::now() };
        let ahead = chain + MINUTE * 14;
        let moment = reading.time(ahead).unwrap().moment;
        assert!(moment.earliest <= chain + reading.age());
        assert_eq!(moment.latest, ahead);
        assert!(reading.time(chain + DAY).is_none());
        assert_eq!(reading.time(chain - DAY).unwrap().moment.earliest, chain - DAY);
    }
}
