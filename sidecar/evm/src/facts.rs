//! What building needs to know from the chain, remembered so that a repeat purchase asks nothing.

use std::collections::HashMap;

use alloy_primitives::Address;
use parking_lot::Mutex;
use purser_core::{Amount, Refusal, Rule, Timestamp};

use crate::EvmChain;
use crate::clock::{ChainTime, Reading};
use crate::eip3009::Price;
use crate::safe::{self, Task};
use crate::token::{self, TokenFacts};

#[derive(Default)]
pub struct Facts {
    pub clock: Mutex<Option<Reading>>,
    /// With the balance as last read, less all that was built since. It only spares a wasted
    /// signature: no limit rests on it.
    tokens: Mutex<HashMap<Address, (TokenFacts, Amount)>>,
    /// Lets a burst of first purchases share one round of questions.
    asking: tokio::sync::Mutex<()>,
}

impl Facts {
    /// A transaction may have moved anything.
    pub fn forget_funds(&self) {
        self.tokens.lock().clear();
    }

    fn recall(&self, price: &Price, now: Timestamp) -> Option<(TokenFacts, ChainTime)> {
        let time = self.clock.lock().as_ref()?.time(now)?;
        let mut tokens = self.tokens.lock();
        let (facts, funds) =
            tokens.get_mut(&price.token).filter(|(_, funds)| price.amount <= *funds)?;
        *funds = funds.minus(price.amount);
        Some((facts.clone(), time))
    }
}

impl EvmChain {
    pub(crate) async fn facts_for(
        &self,
        price: &Price,
        now: Timestamp,
    ) -> Result<(TokenFacts, ChainTime), Refusal> {
        if let Some(known) = self.facts.recall(price, now) {
            return Ok(known);
        }
        let _turn = self.facts.asking.lock().await;
        match self.facts.recall(price, now) {
            Some(known) => Ok(known),
            None => self.ask_for_facts(price, now).await,
        }
    }

    async fn ask_for_facts(
        &self,
        price: &Price,
        now: Timestamp,
    ) -> Result<(TokenFacts, ChainTime), Refusal> {
        let (payer, safe) = (self.accounts.x402_payer(), self.accounts.paying_safe());
        let ask = |provider| async move {
            tokio::try_join!(
                Reading::take(provider, now),
                TokenFacts::read(provider, price.token),
                token::balance(provider, Some(price.token), payer),
                safe::verify(provider, safe, self.accounts.eoa, Task::Sign),
            )
        };
        let (reading, facts, funds, usable) = self.providers.first(ask).await?;
        usable?;
        let asset = price.asset(self.chain_id);
        let label = self.catalog.label(&asset);
        // Limits in whole tokens were converted with the configured decimals.
        if let Some((configured, real)) = self.catalog.token(&asset).zip(facts.decimals)
            && configured.decimals != real
        {
            return Err(Rule::Asset.because(format!(
                "{label} has {real} decimals on chain, but {} in config.toml",
                configured.decimals
            )));
        }
        let time = reading.time_to_sign(now)?;
        *self.facts.clock.lock() = Some(reading);
        if funds < price.amount {
            let [has, needs] =
                [funds, price.amount].map(|amount| self.catalog.display(amount, &asset));
            return Err(Rule::InsufficientFunds.because(format!(
                "the price is {needs} and the wallet holds {has}; send {label} to {payer}"
            )));
        }
        self.facts.tokens.lock().insert(price.token, (facts.clone(), funds.minus(price.amount)));
        Ok((facts, time))
    }
}
