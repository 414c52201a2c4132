//! What the payment path asks of a chain. A new chain or scheme adds an intent and its pricing
//! here, and never a second gate.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Amount, Asset, Digest, Moment, Network, Refusal, Terms, Timestamp};

/// Something that a caller wants signed.
#[derive(Debug, Clone)]
pub enum Intent {
    X402(Offer),
}

/// One entry of a seller's `accepts`. All of it is the seller's word.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    pub scheme: String,
    pub network: String,
    pub asset: String,
    pub pay_to: String,
    pub amount: Amount,
    pub max_timeout_seconds: Option<u64>,
    #[serde(default)]
    pub extra: Value,
}

impl Offer {
    /// How long a signature for it lives: what the seller asks, within bounds of ours. Less than 30
    /// seconds cannot settle, and some sellers ask for a day.
    pub fn lifetime(&self) -> Duration {
        Duration::from_secs(self.max_timeout_seconds.unwrap_or(300).clamp(30, 600))
    }
}

/// Unsigned bytes, and the terms that were read back from them.
#[derive(Debug, Clone)]
pub struct Draft {
    pub terms: Terms,
    pub unsigned: Unsigned,
    pub moment: Moment,
}

/// All that is needed to sign, to sign the same again, and to look for the outcome on chain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unsigned {
    pub network: Network,
    /// Tells the chain's module how to read `bytes`.
    pub format: String,
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
    pub to_sign: ToSign,
    /// On the chain's clock.
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToSign {
    Secp256k1(Digest),
}

/// Has no `Debug`: whoever reads a signature can cash it, so it stays out of logs.
pub struct Signature(pub Vec<u8>);

/// What an x402 seller is sent as `payload`.
pub type Payable = Value;

/// What a finalized block proves about a signature.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "found", rename_all = "snake_case")]
pub enum Evidence {
    /// The money moved. Not every provider serves the logs that name the transaction.
    Settled { block: u64, transaction: Option<String> },
    /// The money has not moved and never can.
    Dead { block: u64 },
}

#[async_trait]
pub trait Chain: Send + Sync {
    /// The terms that `build` would give, from the intent alone and with no I/O. They may refuse a
    /// payment or rank an offer, but never allow one.
    fn quote(&self, intent: &Intent) -> Result<Terms, Refusal>;

    /// Makes the unsigned bytes and prices them. `now` is our own clock.
    async fn build(&self, intent: &Intent, now: Timestamp) -> Result<Draft, Refusal>;

    /// Checks that the stored bytes are what was signed, and puts the two together.
    fn assemble(&self, unsigned: &Unsigned, signature: Signature) -> Result<Payable, Refusal>;

    /// One answer for each of `legs`, each from a single provider. `None` proves nothing.
    async fn evidence(&self, legs: &[Unsigned]) -> Result<Vec<Option<Evidence>>, Refusal>;

    async fn balance(&self, asset: &Asset) -> Result<Amount, Refusal>;
}
