//! Whether a transaction has been mined. No budget depends on this.

use std::time::Duration;

use purser_api::{Inclusion, ReceiptQuery, ReceiptView, Settlement};
use purser_core::text::quoted;
use purser_core::{Refusal, Rule};
use purser_evm::{B256, Receipt};
use tokio::time::{Instant, sleep_until};

use crate::wallet::Wallet;

const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Wallet {
    /// Fails if the last reading did.
    pub async fn settlement(&self, query: &ReceiptQuery) -> Result<Settlement, Refusal> {
        let in_force = self.in_force();
        let chain = in_force.evm_chain(&query.chain)?;
        let hash: B256 = query.tx_hash.trim().parse().map_err(|_| {
            let text = quoted(&query.tx_hash);
            Rule::BadRequest.because(format!("{text} is not a transaction hash of 64 hex digits"))
        })?;
        let deadline = Instant::now() + Duration::from_millis(query.wait_ms).min(LONGEST_WAIT);
        let mut pause = FIRST_PAUSE;
        loop {
            let found = chain.receipt(hash).await;
            if matches!(found, Ok(Some(_))) || deadline <= Instant::now() {
                return found.map(|receipt| settlement(hash, receipt));
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn settlement(hash: B256, receipt: Option<Receipt>) -> Settlement {
    let pending = Settlement::pending(hash.to_string(), None);
    let Some(receipt) = receipt else { return pending };
    let receipt = ReceiptView {
        status: receipt.status.to(),
        block_number: receipt.block_number.to(),
        gas_used: receipt.gas_used.to(),
        logs: receipt.logs.len(),
    };
    let status = if receipt.status == 1 { Inclusion::Mined } else { Inclusion::Reverted };
    Settlement { status, receipt: Some(receipt), ..pending }
}
