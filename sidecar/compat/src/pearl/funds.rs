//! `/funds-status`, from which Pearl learns what to ask its user for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use futures_util::future::{join_all, try_join_all};
use purser_core::{Amount, Refusal};
use purser_evm::{Address, EvmChain};
use serde::Serialize;
use tokio::time::timeout;

use super::Service;
use super::env::{Holder, Need};

/// Pearl gives up after 10 seconds.
const PATIENCE: Duration = Duration::from_secs(8);
const FRESH_FOR: Duration = Duration::from_secs(30);

/// By chain.
#[derive(Default)]
pub struct Funds {
    pub read: HashMap<String, (Instant, Report)>,
    /// Where the last top-up worked.
    pub refilled: HashSet<String>,
}

/// By address in EIP-55, which Pearl compares as text, and then by asset.
type Report = BTreeMap<String, BTreeMap<String, Holding>>;

#[derive(Clone, Serialize)]
pub struct Holding {
    balance: Amount,
    deficit: Amount,
    decimals: u8,
}

/// A chain that cannot be read is left out, and the others stay.
pub async fn status(State(service): State<Arc<Service>>) -> Json<BTreeMap<String, Report>> {
    let reports = service
        .env
        .needs
        .iter()
        .map(async |(name, needs)| Some((name.clone(), service.report(name, needs).await?)));
    Json(join_all(reports).await.into_iter().flatten().collect())
}

impl Service {
    async fn report(&self, name: &str, needs: &[Need]) -> Option<Report> {
        let known =
            self.funds.lock().read.get(name).filter(|(at, _)| at.elapsed() < FRESH_FOR).cloned();
        if let Some((_, report)) = known {
            return Some(report);
        }
        let in_force = self.app.sidecar.wallet().ok()?.in_force();
        let is_refilled = self.funds.lock().refilled.contains(name);
        let report = timeout(PATIENCE, read(in_force.evm_chain(name).ok()?, needs, is_refilled))
            .await
            .ok()?
            .ok()?;
        self.funds.lock().read.insert(name.to_owned(), (Instant::now(), report.clone()));
        Some(report)
    }
}

/// While top-ups work, what the EOA lacks is asked of Pearl for the Safe, which will pay it.
async fn read(chain: &EvmChain, needs: &[Need], is_refilled: bool) -> Result<Report, Refusal> {
    let holder = |need: &Need| match need.holder {
        Holder::Agent => Some(chain.accounts().eoa),
        Holder::Safe => chain.accounts().safe,
    };
    let held = needs.iter().filter_map(|need| Some(holding(chain, need, holder(need)?)));
    let held = try_join_all(held).await?;
    let is_moved = |need: &Need| is_refilled && need.is_refilled();
    let moved =
        held.iter().filter(|(need, ..)| is_moved(need)).map(|(.., holding)| holding.deficit).sum();
    let mut report = Report::new();
    for (need, address, mut holding) in held {
        if is_moved(need) {
            holding.deficit = Amount::ZERO;
        } else if need.holder == Holder::Safe && need.token.is_none() {
            holding.deficit = need.deficit(holding.balance.minus(moved));
        }
        report.entry(address.to_string()).or_default().insert(need.asset.clone(), holding);
    }
    Ok(report)
}

async fn holding<'a>(
    chain: &EvmChain,
    need: &'a Need,
    address: Address,
) -> Result<(&'a Need, Address, Holding), Refusal> {
    let decimals = async {
        match need.token {
            Some(token) => chain.decimals(token).await,
            None => Ok(18),
        }
    };
    let (balance, decimals) = tokio::try_join!(chain.balance_of(need.token, address), decimals)?;
    Ok((need, address, Holding { balance, deficit: need.deficit(balance), decimals }))
}
