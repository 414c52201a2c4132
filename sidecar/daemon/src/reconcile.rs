//! The background work: asking the chain about live signatures, and sweeping old answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use purser_core::{HOUR, Network, PaymentId, Refusal, Unsigned};
use purser_ledger::Payment;
use tokio::time::{sleep, timeout};

use crate::wallet::Wallet;

/// Bounds the calls to providers in one round. The next round goes on from there.
const PAYMENTS_PER_ROUND: usize = 200;

impl Wallet {
    pub async fn reconcile_forever(&self) {
        let (mut after, mut reported) = (None, Vec::new());
        loop {
            let open = self.ledger.open_payments(after, PAYMENTS_PER_ROUND).await;
            let failures = match &open {
                Ok(open) => self.reconcile(open).await,
                Err(failure) => vec![failure.clone()],
            };
            for failure in failures.iter().filter(|failure| !reported.contains(*failure)) {
                eprintln!("purser: payments stay counted for now: {failure}");
            }
            reported = failures;
            after = open.ok().and_then(|open| Some(open.get(PAYMENTS_PER_ROUND - 1)?.id));
            sleep(self.in_force().poll).await;
        }
    }

    /// Returns what went wrong. One network's failure does not hold up another.
    pub async fn reconcile(&self, payments: &[Payment]) -> Vec<Refusal> {
        let mut by_network = BTreeMap::<Network, (Vec<PaymentId>, Vec<Unsigned>)>::new();
        for payment in payments {
            if let Some(leg) = payment.live_leg() {
                let (ids, legs) = by_network.entry(leg.unsigned.network).or_default();
                ids.push(payment.id);
                legs.push(leg.unsigned.clone());
            }
        }
        let in_force = &self.in_force();
        let rounds = by_network.into_iter().map(|(network, (ids, legs))| async move {
            let found = in_force.chain(network)?.evidence(&legs).await?;
            for ((id, leg), evidence) in ids.into_iter().zip(legs).zip(found) {
                if let Some(evidence) = evidence {
                    self.ledger.resolve(id, leg, evidence).await?;
                }
            }
            Ok(())
        });
        join_all(rounds).await.into_iter().filter_map(Result::err).collect()
    }

    pub async fn sweep_forever(self: &Arc<Self>) {
        loop {
            let wallet = self.clone();
            // The folder may not exist yet, and the next sweep tries again.
            let _ = tokio::task::spawn_blocking(move || wallet.kept.sweep()).await;
            let _ = timeout(HOUR, self.kept.is_filling.notified()).await;
        }
    }
}
