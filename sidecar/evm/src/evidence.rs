//! Proof of what became of an authorization: a finalized block, and the token's state at that very
//! block, from one provider. An error proves nothing.

use alloy_primitives::{B256, U64};
use alloy_sol_types::{SolEvent, sol};
use parking_lot::Mutex;
use purser_core::{Evidence, MINUTE, Refusal, Timestamp};
use serde::Deserialize;
use serde_json::json;

use crate::EvmChain;
use crate::clock::Reading;
use crate::eip3009::Authorization;
use crate::rpc::{Block, Provider, RpcError};

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);
}

/// Within the range that public providers search, and beyond an authorization's life on any
/// built-in chain.
const MOST_LOG_BLOCKS: u64 = 9000;

impl EvmChain {
    pub(crate) async fn find_evidence(
        &self,
        legs: &[Authorization],
    ) -> Result<Vec<Option<Evidence>>, Refusal> {
        // What one provider proved stands if it then fails on another leg.
        let found = Mutex::new(vec![None; legs.len()]);
        let asked =
            self.providers.first(|provider| self.ask_for_evidence(provider, legs, &found)).await;
        let found = found.into_inner();
        match asked {
            Err(refusal) if found.iter().all(Option::is_none) => Err(refusal),
            _ => Ok(found),
        }
    }

    async fn ask_for_evidence(
        &self,
        provider: &Provider,
        legs: &[Authorization],
        found: &Mutex<Vec<Option<Evidence>>>,
    ) -> Result<(), RpcError> {
        let finalized = provider.block("finalized").await?;
        let is_due = |leg: &Authorization| {
            leg.builtAtBlock <= finalized.number || leg.expires_at() <= finalized.time
        };
        if legs.iter().any(is_due) {
            provider.check_chain().await?;
        }
        self.refresh_clock(provider, finalized).await?;
        let mut outcome = Ok(());
        for (index, leg) in legs.iter().enumerate().filter(|(_, leg)| is_due(leg)) {
            match prove(provider, finalized, leg).await {
                Ok(evidence) => {
                    if let Some(slot @ None) = found.lock().get_mut(index) {
                        *slot = evidence;
                    }
                }
                Err(error @ RpcError::Unreachable(_)) => return Err(error),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Keeps the reading fresh in the background, so that purchases need not.
    async fn refresh_clock(&self, provider: &Provider, finalized: Block) -> Result<(), RpcError> {
        let known = *self.facts.clock.lock();
        if known.is_some_and(|known| known.age() > MINUTE || known.block.time < finalized.time) {
            let reading = Reading::take(provider, Timestamp::default()).await?;
            *self.facts.clock.lock() = Some(reading);
        }
        Ok(())
    }
}

async fn prove(
    provider: &Provider,
    finalized: Block,
    leg: &Authorization,
) -> Result<Option<Evidence>, RpcError> {
    let (block, transfer) = (finalized.number, &leg.transfer);
    let state = || authorizationStateCall { authorizer: transfer.from, nonce: transfer.nonce };
    let is_used = match provider.call(leg.token, state(), Some(block)).await {
        // Many providers keep no state as old as finality. Once that has passed the expiry, no
        // later block can use the authorization, so a later one answers just as well.
        Err(error @ RpcError::Refused { .. }) if leg.expires_at() <= finalized.time => {
            let later = provider.block("latest").await?.number;
            if later <= block {
                return Err(error);
            }
            provider.call(leg.token, state(), Some(later)).await?
        }
        is_used => is_used?,
    };
    if !is_used {
        return Ok((leg.expires_at() <= finalized.time).then_some(Evidence::Dead { block }));
    }
    // Used means paid or cancelled. Purser signs no cancellation, so without a log it is paid,
    // which also keeps the budget spent.
    Ok(Some(match log_of(provider, block, leg).await {
        Some(log) if log.topics.first() == Some(&AuthorizationCanceled::SIGNATURE_HASH) => {
            Evidence::Dead { block }
        }
        log => Evidence::Settled {
            block,
            transaction: log.map(|log| log.transaction_hash.to_string()),
        },
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    topics: Vec<B256>,
    transaction_hash: B256,
}

async fn log_of(provider: &Provider, finalized: u64, leg: &Authorization) -> Option<Log> {
    let from = leg.builtAtBlock.min(finalized);
    let subject = [leg.transfer.from.into_word(), leg.transfer.nonce];
    let events = [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH];
    let filter = json!([{
        "address": leg.token,
        "fromBlock": U64::from(from),
        "toBlock": U64::from(finalized.min(from.saturating_add(MOST_LOG_BLOCKS))),
        "topics": [events, subject.first(), subject.last()],
    }]);
    let logs: Vec<Log> = provider.request("eth_getLogs", filter).await.ok()?;
    logs.into_iter().find(|log| log.topics.get(1..) == Some(&subject))
}
