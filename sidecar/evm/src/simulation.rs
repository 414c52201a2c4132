//! What `eth_simulateV1` shows. It may raise a price and never vouches for one: a contract can
//! behave otherwise once the transaction is real.

use std::collections::BTreeMap;

use alloy_primitives::{Address, U64, U256, address};
use alloy_sol_types::{SolEvent, sol};
use purser_core::{Amount, Asset, Effect, EffectKind, Terms};
use serde::Deserialize;
use serde_json::json;

use crate::rpc::{Log, Provider, RpcError};
use crate::transaction::Envelope;
use crate::{EvmChain, allowance, payee};

/// Where a simulation logs transfers of the network's coin.
pub const COIN: Address = address!("eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee");

sol! {
    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed owner, address indexed spender, uint256 amount);
}

pub struct Simulated {
    pub transfers: Vec<Movement>,
    approvals: Vec<Movement>,
}

/// A transfer, or an approval from an owner to a spender.
pub struct Movement {
    pub token: Address,
    pub from: Address,
    pub to: Address,
    pub amount: Amount,
}

/// `None` if the provider cannot simulate, or the call fails there.
pub async fn run(provider: &Provider, outer: &Envelope) -> Result<Option<Simulated>, RpcError> {
    #[derive(Deserialize)]
    struct Block {
        calls: [Outcome; 1],
    }
    #[derive(Deserialize)]
    struct Outcome {
        status: U64,
        logs: Vec<Log>,
    }
    let params =
        json!([{ "blockStateCalls": [{ "calls": [outer] }], "traceTransfers": true }, "latest"]);
    let logs = match provider.request::<[Block; 1]>("eth_simulateV1", params).await {
        Ok([Block { calls: [Outcome { status, logs }] }]) if status == U64::ONE => logs,
        Err(error @ RpcError::Unreachable(_)) => return Err(error),
        _ => return Ok(None),
    };
    let of_kind = |event| {
        let logs = logs.iter().filter(|log| log.topics.first() == Some(&event));
        logs.filter_map(movement).collect()
    };
    let (transfers, approvals) = (Transfer::SIGNATURE_HASH, Approval::SIGNATURE_HASH);
    Ok(Some(Simulated { transfers: of_kind(transfers), approvals: of_kind(approvals) }))
}

fn movement(log: &Log) -> Option<Movement> {
    let (from, to, amount) = match log.topics.as_slice() {
        [_, from, to] => (from, to, U256::try_from_be_slice(&log.data)?),
        // One NFT.
        [_, from, to, _] => (from, to, U256::ONE),
        _ => return None,
    };
    let [from, to] = [from, to].map(|word| Address::from_word(*word));
    Some(Movement { token: log.address, from, to, amount: Amount(amount) })
}

impl EvmChain {
    pub(crate) fn asset_at(&self, token: Address) -> Asset {
        if token == COIN { self.network().coin() } else { self.token(token) }
    }

    /// The transfers from the wallet's accounts to anybody else.
    pub(crate) fn outflows<'a>(
        &self,
        simulated: &'a Simulated,
    ) -> impl Iterator<Item = &'a Movement> {
        let accounts = self.accounts;
        let transfers = simulated.transfers.iter();
        transfers.filter(move |moved| accounts.includes(moved.from) && !accounts.includes(moved.to))
    }

    /// What leaves beyond the `known` effects. The contract that is called counts as its payee,
    /// wherever it passes the money on to, unless it is the token itself.
    pub(crate) fn beyond(
        &self,
        known: &Terms,
        simulated: &Simulated,
        target: Address,
    ) -> Vec<Effect> {
        let mut unexplained = BTreeMap::<(Address, Address, Address), Amount>::new();
        let mut explained = BTreeMap::<Asset, Amount>::new();
        for &Movement { token, from, to, amount } in self.outflows(simulated) {
            let left = explained.entry(self.asset_at(token)).or_insert_with_key(|asset| {
                let spends = known.outlays().filter(|effect| effect.kind == EffectKind::Spend);
                spends.filter(|effect| effect.asset == *asset).map(|effect| effect.amount).sum()
            });
            let paid = if token == target && !to.is_zero() { to } else { target };
            let total = unexplained.entry((token, from, paid)).or_default();
            (*total, *left) = (total.plus(amount.minus(*left)), left.minus(amount));
        }
        let spends = unexplained.iter().filter(|(_, amount)| !amount.is_zero());
        let spends = spends.map(|(&(token, owner, paid), &amount)| Effect {
            allowance: (token != COIN).then(|| allowance::of_token(owner, target)),
            ..Effect::spend(self.asset_at(token), amount, payee(paid))
        });
        // Many tokens log what is left of an allowance each time that it is used. An unknown function
        // of the token itself may both approve and transfer.
        let is_unknown = known.via.call().is_some_and(|call| call.decoded.is_none());
        let is_new = |approval: &&Movement| {
            let is_used =
                |moved: &Movement| (moved.token, moved.from) == (approval.token, approval.from);
            self.accounts.includes(approval.from)
                && !approval.amount.is_zero()
                && approval.token != allowance::PERMIT2
                && ((is_unknown && approval.token == target)
                    || !simulated.transfers.iter().any(is_used))
        };
        let grants = simulated.approvals.iter().filter(is_new).map(|approval| {
            let allowance = allowance::of_token(approval.from, approval.to);
            Effect::grant(self.token(approval.token), approval.amount, allowance)
        });
        let is_known = |grant: &Effect| {
            known
                .outlays()
                .any(|own| (&own.asset, &own.allowance) == (&grant.asset, &grant.allowance))
        };
        spends.chain(grants.filter(|grant| !is_known(grant))).collect()
    }
}
