//! An action for a caller with no session: one request, and one answer.

use std::sync::Arc;
use std::time::Duration;

use purser_api::{Act, Acted, CallId, EndCall, PaymentView, ReceiptQuery, Settlement, Wanted};
use purser_core::{AgentId, Digest, Refusal, random_bytes};

use crate::wallet::Wallet;

pub struct Waits {
    pub for_approval: Duration,
    pub for_receipt: Option<Duration>,
}

impl Wallet {
    /// The caller counts as told only when this returns. If it is dropped or killed before, a repeat
    /// of the call finds the same payment.
    pub async fn act_once(
        self: &Arc<Self>,
        agent: &AgentId,
        wanted: Wanted,
        waits: Waits,
    ) -> Result<(Acted, Option<Settlement>), Refusal> {
        let call = CallId { session: Digest(random_bytes()?), number: 0 };
        let _session = self.open_session(agent, call.session)?;
        let act = Act {
            call,
            abandoned: Vec::new(),
            wanted,
            wait_ms: purser_api::millis(waits.for_approval),
        };
        let acted = self.act(agent, &act).await?;
        let settlement = match (&acted, waits.for_receipt) {
            (Acted::Done { payment, .. }, Some(wait)) => self.wait_for_receipt(payment, wait).await,
            _ => None,
        };
        // If this cannot be noted, a repeat is replayed, which costs nothing.
        let _ = self
            .end(agent, &EndCall { call, handed_over: acted.completes(), still_working: false })
            .await;
        Ok((acted, settlement))
    }

    async fn wait_for_receipt(&self, payment: &PaymentView, wait: Duration) -> Option<Settlement> {
        let query = ReceiptQuery::of(payment, wait)?;
        let read = self.settlement(&query).await;
        Some(read.unwrap_or_else(|why| Settlement::pending(query.tx_hash, Some(why.detail))))
    }
}
