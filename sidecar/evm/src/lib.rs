//! Builds and prices EVM payments, and finds out what became of them. Sees neither key nor ledger.

mod clock;
mod eip3009;
mod evidence;
mod facts;
mod rpc;
mod token;

use std::sync::Arc;

pub use alloy_primitives::Address;
use async_trait::async_trait;
use purser_core::{
    Amount, Asset, Catalog, Chain, Draft, Evidence, Intent, Network, NetworkInfo, Payable, Refusal,
    Rule, Signature, Terms, Timestamp, Unsigned,
};

use crate::eip3009::{Authorization, Price};
use crate::facts::Facts;
use crate::rpc::Providers;

pub struct EvmChain {
    chain_id: u64,
    payer: Address,
    catalog: Arc<Catalog>,
    providers: Providers,
    facts: Facts,
}

impl EvmChain {
    /// `None` for a network that is not EVM. Contacts nobody.
    pub fn new(info: &NetworkInfo, payer: Address, catalog: Arc<Catalog>) -> Option<Self> {
        let Network::Evm(chain_id) = info.network else { return None };
        let providers = Providers::new(&info.name, chain_id, &info.rpc);
        Some(Self { chain_id, payer, catalog, providers, facts: Facts::default() })
    }
}

#[async_trait]
impl Chain for EvmChain {
    fn quote(&self, Intent::X402(offer): &Intent) -> Result<Terms, Refusal> {
        Price::of(offer)?.terms(self.chain_id)
    }

    async fn build(&self, Intent::X402(offer): &Intent, now: Timestamp) -> Result<Draft, Refusal> {
        let price = Price::of(offer)?;
        let (token, time) = self.facts_for(&price, now).await?;
        let domain = token.domain(self.chain_id, price.token, &offer.extra)?;
        let bytes =
            Authorization::new(self.chain_id, self.payer, &price, offer, domain, time)?.encode();
        // Terms and digest both come from the bytes, so that what is judged is what is signed.
        let authorization = Authorization::decode(&bytes)?;
        let terms = authorization.price().terms(authorization.chain_id())?;
        Ok(Draft { terms, unsigned: authorization.unsigned(), moment: time.moment })
    }

    fn assemble(&self, unsigned: &Unsigned, signature: Signature) -> Result<Payable, Refusal> {
        let authorization = Authorization::decode(&unsigned.bytes)?;
        if authorization.unsigned() != *unsigned {
            return Err(Rule::WalletUnavailable.because("the stored bytes are not what was signed"));
        }
        Ok(authorization.payload(&signature))
    }

    async fn evidence(&self, legs: &[Unsigned]) -> Result<Vec<Option<Evidence>>, Refusal> {
        let legs = legs.iter().map(|leg| Authorization::decode(&leg.bytes));
        self.find_evidence(&legs.collect::<Result<Vec<_>, _>>()?).await
    }

    async fn balance(&self, asset: &Asset) -> Result<Amount, Refusal> {
        let token = asset.id().parse().ok();
        self.providers.first(|provider| token::balance(provider, token, self.payer)).await
    }
}
