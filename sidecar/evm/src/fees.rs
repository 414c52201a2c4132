//! The price of gas, and the ceiling on it.

use alloy_primitives::{U128, U256};
use purser_core::{Amount, Refusal, Rule};
use serde_json::json;

use crate::EvmChain;
use crate::rpc::{Provider, RpcError};
use crate::transaction::Fees;

const ONE_GWEI: u128 = 1_000_000_000;

/// What the chain asks for each unit of gas.
pub struct Rates {
    /// Less than this is not mined now.
    least: u128,
    wanted: Fees,
}

impl Rates {
    pub async fn ask(provider: &Provider, base_fee: Option<u128>) -> Result<Self, RpcError> {
        let Some(base) = base_fee else {
            let price = provider.request::<U128>("eth_gasPrice", json!([])).await?.to();
            return Ok(Self { least: price, wanted: Fees { isLegacy: true, most: price, tip: 0 } });
        };
        let tip = provider.request::<U128>("eth_maxPriorityFeePerGas", json!([])).await;
        let tip = tip.map_or(ONE_GWEI, |tip| tip.to());
        let least = base.saturating_add(tip);
        Ok(Self { least, wanted: Fees { isLegacy: false, most: least.saturating_add(base), tip } })
    }

    /// Nodes take a replacement only if it offers an eighth more on both counts.
    pub fn outbid(&mut self, original: &Fees) {
        let raised = |rate: u128| rate.saturating_add(rate / 8 + 1);
        self.least = self.least.max(raised(original.most));
        self.wanted.most = self.wanted.most.max(self.least);
        self.wanted.tip = self.wanted.tip.max(raised(original.tip)).min(self.least);
    }
}

impl EvmChain {
    /// The room for a rising base fee gives way to the ceiling. Today's price does not.
    pub(crate) fn fees(
        &self,
        Rates { least, wanted }: Rates,
        gas: u64,
        approved: Option<Amount>,
    ) -> Result<Fees, Refusal> {
        let default = self.catalog.info(self.network()).map(|info| info.default_fee_cap);
        let configured = self.accounts.max_fee.or(default).unwrap_or_default();
        let ceiling = approved.map_or(configured, |approved| approved.min(configured));
        let most = ceiling.0.checked_div(U256::from(gas)).unwrap_or_default().saturating_to();
        if least <= most {
            return Ok(Fees { most: wanted.most.min(most), ..wanted });
        }
        let fee = Amount(U256::from(least).saturating_mul(U256::from(gas)));
        let whose = if ceiling < configured { "that was approved" } else { "that max_fee allows" };
        let [fee, ceiling] =
            [fee, ceiling].map(|fee| self.catalog.display(fee, &self.network().coin()));
        Err(Rule::FeeCeiling
            .because(format!("the gas could cost {fee}, above the {ceiling} {whose}")))
    }
}
