//! Handing a signed transaction to a node.

use std::time::Duration;

use purser_core::{Refusal, Rule, Signed};
use serde_json::{Value, json};

use crate::EvmChain;
use crate::rpc::{Provider, RpcError};
use crate::transaction::Transaction;

const PATIENCE: Duration = Duration::from_secs(20);

impl EvmChain {
    pub(crate) async fn broadcast(&self, signed: &Signed) -> Result<(), Refusal> {
        let hash = signed.hash.as_deref();
        let send = async |provider: &Provider| {
            match provider.request::<Value>("eth_sendRawTransaction", json!([signed.payload])).await
            {
                // Every node words "I have it already" in its own way.
                Err(RpcError::Refused { .. }) if matches!(has(provider, hash).await, Ok(true)) => {
                    Ok(())
                }
                sent => sent.map(drop),
            }
        };
        let sent = tokio::time::timeout(PATIENCE, self.providers.try_each(send));
        let why = match sent.await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(failures)) => failures.to_string(),
            Err(_) => "no provider answered in time".to_owned(),
        };
        Err(Rule::Broadcast.because(format!("no provider confirmed the transaction: {why}")))
    }

    /// Whether its nonce is still free, and the provider does not have it.
    pub(crate) async fn is_missing(
        &self,
        transaction: &Transaction,
        hash: Option<&str>,
    ) -> Result<bool, Refusal> {
        let ask = async |provider: &Provider| {
            Ok(!has(provider, hash).await?
                && provider.nonce(transaction.from, json!("latest")).await? <= transaction.nonce)
        };
        self.providers.first(ask).await
    }
}

async fn has(provider: &Provider, hash: Option<&str>) -> Result<bool, RpcError> {
    let Some(hash) = hash else { return Ok(false) };
    Ok(!provider.request::<Value>("eth_getTransactionByHash", json!([hash])).await?.is_null())
}
