//! A caller's `intent`: its own bounds on a call. They can refuse it, and never lower its price.

use alloy_primitives::Address;
use purser_core::text::quoted;
use purser_core::{Amount, Asset, Effect, EffectKind, Expected, Quantity, Refusal, Rule, Terms};

use crate::simulation::{Movement, Simulated};
use crate::{EvmChain, payee};

impl EvmChain {
    /// `terms` has all that the simulation adds. `account` makes the call.
    pub(crate) fn check_expected(
        &self,
        expected: &Expected,
        terms: &Terms,
        simulated: Option<&Simulated>,
        account: Address,
    ) -> Result<(), Refusal> {
        let is_decoded = terms.via.call().is_some_and(|call| call.decoded.is_some());
        let gains = Vec::from_iter(expected.receive_min.iter().flatten());
        if simulated.is_none() && !(is_decoded && gains.is_empty()) {
            return Err(Rule::Intent.because(
                "the intent cannot be checked, because the provider did not run eth_simulateV1",
            ));
        }
        for effect in terms.outlays() {
            let of_kind = terms.outlays().filter(|other| {
                (other.kind, &other.asset) == (effect.kind, &effect.asset)
                    && (effect.kind == EffectKind::Spend || other.payee == effect.payee)
            });
            let amount = of_kind.map(|effect| effect.amount).sum();
            if self.most_expected(expected, effect)? < amount {
                return Err(breach(self.catalog.describe(&Effect { amount, ..effect.clone() })));
            }
        }
        if let Some(recipients) = &expected.recipients {
            let spends = terms.outlays().filter(|effect| effect.kind == EffectKind::Spend);
            let named = spends
                .filter(|effect| effect.allowance.is_none())
                .filter_map(|effect| effect.payee.clone());
            let shown = simulated.iter().flat_map(|simulated| self.outflows(simulated));
            let mut paid = named.chain(shown.map(|moved| payee(moved.to)));
            if let Some(stranger) = paid.find(|paid| !recipients.contains(paid)) {
                return Err(breach(format!("pay {stranger}")));
            }
        }
        for (token, &Quantity(least)) in gains {
            let asset = self.named_asset(token)?;
            let moved = |counts: &dyn Fn(&Movement) -> bool| -> Amount {
                let transfers = simulated.iter().flat_map(|simulated| &simulated.transfers);
                let transfers = transfers.filter(|moved| self.asset_at(moved.token) == asset);
                transfers.filter(|moved| counts(moved)).map(|moved| moved.amount).sum()
            };
            let gain =
                moved(&|moved| moved.to == account).minus(moved(&|moved| moved.from == account));
            if gain < least {
                return Err(breach(format!(
                    "bring in only {}",
                    self.catalog.display(gain, &asset)
                )));
            }
        }
        Ok(())
    }

    /// What an intent does not mention is not allowed.
    fn most_expected(&self, expected: &Expected, effect: &Effect) -> Result<Amount, Refusal> {
        let bounds: Vec<_> = match effect.kind {
            EffectKind::Grant => (expected.approvals.iter().flatten())
                .filter(|approval| effect.payee.as_ref() == Some(&approval.spender))
                .map(|approval| (&approval.token, &approval.amount))
                .collect(),
            _ => expected.spend.iter().flatten().collect(),
        };
        for (token, &Quantity(most)) in bounds {
            if self.named_asset(token)? == effect.asset {
                return Ok(most);
            }
        }
        Ok(Amount::ZERO)
    }

    fn named_asset(&self, token: &str) -> Result<Asset, Refusal> {
        match token.parse::<Address>() {
            Ok(address) if !address.is_zero() => Ok(self.asset_at(address)),
            Err(_) if !token.eq_ignore_ascii_case("native") => Err(Rule::BadRequest.because(
                format!("in the intent, {} is not an address or \"native\"", quoted(token)),
            )),
            _ => Ok(self.network().coin()),
        }
    }
}

fn breach(what: String) -> Refusal {
    Rule::Intent.because(format!("the call would {what}, which its intent does not allow"))
}
