//! `/wallet`, and the relay that it names in place of each provider.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use futures_util::future::join_all;
use purser_core::{Amount, Digest, Refusal, Rule};
use purser_daemon::{App, Bearer, Failure};
use purser_evm::EvmChain;
use purser_ledger::Mode;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::Shared;

const PATIENCE: Duration = Duration::from_secs(8);
/// Clients send the relay no token, so its URL holds a key that only `/wallet` gives.
const RELAY_KEY: &str = "relay";

#[derive(Serialize)]
pub struct Summary {
    agent_eoa: String,
    actionable_chains: Vec<String>,
    chains: Map<String, Value>,
    /// Older scripts read these two.
    rpcs: Map<String, Value>,
    safes: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<Mode>,
}

#[derive(Serialize)]
struct Standing {
    rpc: String,
    safe: Option<String>,
    balances: Balances,
    actionable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_actionable_because: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Balances {
    Read {
        agent_eoa: Amount,
        #[serde(skip_serializing_if = "Option::is_none")]
        safe: Option<Amount>,
    },
    Unread {
        error: String,
    },
}

pub async fn wallet(
    Bearer(wallet, _): Bearer,
    State(Shared { app, options, .. }): State<Shared>,
) -> Json<Summary> {
    let in_force = wallet.in_force();
    let all = join_all(
        in_force.evm_chains().map(async |chain| (chain.name(), standing(&app, chain).await)),
    )
    .await;
    let by_name = |part: fn(&Standing) -> Value| {
        let parts = all.iter().map(|(name, standing)| (name.clone(), part(standing)));
        parts.filter(|(_, part)| !part.is_null()).collect()
    };
    Json(Summary {
        agent_eoa: wallet.address.to_string(),
        actionable_chains: all
            .iter()
            .filter(|(_, chain)| chain.actionable)
            .map(|(name, _)| name.clone())
            .collect(),
        chains: by_name(|chain| json!(chain)),
        rpcs: by_name(|chain| json!(chain.rpc)),
        safes: by_name(|chain| json!(chain.safe)),
        mode: in_force
            .settings
            .pearl
            .as_ref()
            .filter(|_| options.shows_mode)
            .map(|pearl| pearl.mode),
    })
}

async fn standing(app: &App, chain: &EvmChain) -> Standing {
    let safe = chain.accounts().safe;
    let balances = timeout(PATIENCE, balances(chain))
        .await
        .map_err(|_| "no provider answered in time".to_owned());
    let balances = balances
        .and_then(|read| read.map_err(|why| why.detail))
        .unwrap_or_else(|error| Balances::Unread { error });
    let obstacle = match balances {
        _ if safe.is_none() => Some("there is no Safe on this chain, so only the EOA can act"),
        Balances::Unread { .. } => Some("the chain cannot be read"),
        Balances::Read { agent_eoa, .. } => {
            agent_eoa.is_zero().then_some("the EOA has nothing to pay for gas with")
        }
    };
    Standing {
        rpc: format!("{}/rpc/{}/{}", app.url, chain.name(), app.sidecar.seal().mac(RELAY_KEY, &[])),
        safe: safe.map(|safe| safe.to_string()),
        balances,
        actionable: obstacle.is_none(),
        not_actionable_because: obstacle,
    }
}

async fn balances(chain: &EvmChain) -> Result<Balances, Refusal> {
    let accounts = chain.accounts();
    let of_safe = async {
        match accounts.safe {
            Some(safe) => chain.balance_of(None, safe).await.map(Some),
            None => Ok(None),
        }
    };
    let (agent_eoa, safe) = tokio::try_join!(chain.balance_of(None, accounts.eoa), of_safe)?;
    Ok(Balances::Read { agent_eoa, safe })
}

pub async fn relay(
    State(app): State<Arc<App>>,
    Path((chain, key)): Path<(String, Digest)>,
    body: Bytes,
) -> Result<Json<Value>, Failure> {
    if !app.sidecar.seal().verify(RELAY_KEY, &[], &key.0) {
        return Err(Rule::Unauthorized.because("this is not the URL that /wallet gives").into());
    }
    let in_force = app.sidecar.wallet()?.in_force();
    Ok(Json(in_force.evm_chain(&chain)?.relay(&body).await))
}
