//! The rules, in the order in which they are checked. The first that fires decides.

use std::collections::BTreeMap;

use purser_core::text::quoted;
use purser_core::{AgentId, Amount, Asset, Effect, Network, Refusal, Rule, Terms, Timestamp, Via};
use url::Url;

use crate::{AgentPolicy, Policy};

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub agent: &'a AgentId,
    pub reason: &'a str,
    /// The URL that asked for the payment, as the caller reports it.
    pub resource: Option<&'a Url>,
    pub terms: &'a Terms,
    /// The operator has approved these very terms. That lifts `approval_above` and nothing else.
    pub approved: bool,
}

/// What the ledger knows at the moment of the decision, for the assets of the request.
#[derive(Debug, Default, Clone)]
pub struct Usage {
    pub frozen: Option<String>,
    /// Set after a repair: every daily budget counts as spent until then.
    pub spent_until: Option<Timestamp>,
    pub agent_day: BTreeMap<Asset, Amount>,
    pub wallet_day: BTreeMap<Asset, Amount>,
    pub payments_last_hour: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    Allow,
    Ask(Refusal),
    Refuse(Refusal),
}

pub fn decide(policy: &Policy, request: Request, usage: &Usage) -> Verdict {
    if let Some(why) = &usage.frozen {
        return Verdict::Refuse(Rule::Frozen.because(why));
    }
    let limits = match policy.limits_of(request.agent) {
        Ok(limits) => limits,
        Err(unknown) => return Verdict::Refuse(unknown),
    };
    let case = Case { policy, limits, request, usage };
    match (case.check(), case.approval_above()) {
        (Err(refusal), _) => Verdict::Refuse(refusal),
        (Ok(()), Err(question)) if !request.approved => Verdict::Ask(question),
        (Ok(()), _) => Verdict::Allow,
    }
}

struct Case<'a> {
    policy: &'a Policy,
    limits: &'a AgentPolicy,
    request: Request<'a>,
    usage: &'a Usage,
}

type Check = Result<(), Refusal>;

fn require(holds: bool, rule: Rule, detail: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(rule.because(detail())) }
}

impl Case<'_> {
    fn check(&self) -> Check {
        let terms = self.request.terms;
        self.amount()?;
        self.reason()?;
        self.scheme()?;
        terms.outlays().try_for_each(|effect| self.asset(effect))?;
        terms.outlays().try_for_each(|effect| self.lovelace_caps(effect))?;
        terms.outlays().try_for_each(|effect| self.payee(effect))?;
        self.resource()?;
        terms.outlays().try_for_each(|effect| self.outlay_caps(&effect.asset))?;
        self.rate()?;
        terms.fees().try_for_each(|fee| self.overhead_caps(&fee.asset))?;
        terms.effects.iter().try_for_each(|effect| self.wallet_daily_max(&effect.asset))
    }

    fn amount(&self) -> Check {
        let price = self.request.terms.price().map(|price| price.amount).unwrap_or_default();
        require(!price.is_zero(), Rule::Amount, || "the amount is zero".to_owned())
    }

    fn reason(&self) -> Check {
        require(self.request.reason.trim().chars().count() >= 3, Rule::Reason, || {
            "a reason of at least 3 characters is required".to_owned()
        })
    }

    fn scheme(&self) -> Check {
        let Via::X402 { scheme, method } = &self.request.terms.via;
        require(self.limits.schemes.contains(scheme), Rule::Scheme, || {
            format!("the scheme {} is not in allowedSchemes", quoted(scheme))
        })?;
        require(self.limits.transfer_methods.contains(method), Rule::AssetTransferMethod, || {
            format!("the method {} is not in allowedAssetTransferMethods", quoted(method))
        })
    }

    fn asset(&self, Effect { asset, .. }: &Effect) -> Check {
        require(self.limits.per_tx_max.contains_key(asset), Rule::Asset, || {
            format!("{} is not in perTxMax", self.policy.catalog.label(asset))
        })
    }

    /// A Cardano token never travels without ADA, so real ADA must have a cap of its own.
    fn lovelace_caps(&self, Effect { asset, .. }: &Effect) -> Check {
        let network = asset.network();
        let capped = self.limits.per_tx_max.contains_key(&network.coin());
        require(network != Network::CardanoMainnet || capped, Rule::LovelaceCaps, || {
            "a token payment on Cardano mainnet needs a perTxMax for lovelace".to_owned()
        })
    }

    fn payee(&self, Effect { payee, .. }: &Effect) -> Check {
        let listed = self.limits.payees.admits(|listed| Some(listed) == payee.as_ref());
        require(listed, Rule::Payee, || {
            let payee = payee.as_ref().map_or("an unknown payee".to_owned(), ToString::to_string);
            format!("{payee} is not in allowedPayees")
        })
    }

    fn resource(&self) -> Check {
        let url = self.request.resource;
        let listed =
            self.limits.resources.admits(|entry| url.is_some_and(|url| entry.matches(url)));
        require(listed, Rule::Resource, || {
            let url = url.map_or("a payment with no URL".to_owned(), |url| quoted(url.as_str()));
            format!("{url} is not in allowedResources")
        })
    }

    fn outlay_caps(&self, asset: &Asset) -> Check {
        let amount = self.request.terms.outlay(asset);
        self.per_payment(Rule::PerTxMax, asset, amount, held(&self.limits.per_tx_max, asset))?;
        let (spent, cap) =
            (held(&self.usage.agent_day, asset), held(&self.limits.daily_max, asset));
        self.per_day(Rule::DailyMax, "dailyMax", asset, amount, spent, cap)
    }

    fn rate(&self) -> Check {
        let (made, most) = (self.usage.payments_last_hour, self.limits.max_per_hour);
        require(made < most, Rule::Rate, || {
            format!("{made} payments in the last hour have used up the maxPerHour of {most}")
        })
    }

    /// Fees count with whatever else leaves in the same coin.
    fn overhead_caps(&self, coin: &Asset) -> Check {
        let amount = self.request.terms.total(coin);
        if let Some(&cap) = self.limits.per_tx_max.get(coin) {
            self.per_payment(Rule::OverheadPerTxMax, coin, amount, cap)?;
        }
        let default = self.policy.catalog.info(coin.network()).map(|info| info.default_fee_cap);
        let (name, cap) = match self.limits.daily_max.get(coin) {
            Some(&cap) => ("dailyMax", cap),
            None => ("default fee cap", default.unwrap_or_default()),
        };
        let spent = held(&self.usage.agent_day, coin);
        self.per_day(Rule::OverheadDailyMax, name, coin, amount, spent, cap)
    }

    fn wallet_daily_max(&self, asset: &Asset) -> Check {
        let Some(&cap) = self.policy.wallet_daily_max.get(asset) else { return Ok(()) };
        let (amount, spent) =
            (self.request.terms.total(asset), held(&self.usage.wallet_day, asset));
        self.per_day(Rule::WalletDailyMax, "dailyMax for all agents", asset, amount, spent, cap)
    }

    fn approval_above(&self) -> Check {
        self.limits.approval_above.iter().try_for_each(|(asset, &threshold)| {
            let amount = self.request.terms.outlay(asset);
            require(amount <= threshold, Rule::ApprovalAbove, || {
                let (amount, threshold) = (self.show(amount, asset), self.show(threshold, asset));
                format!("{amount} is above the approvalAbove of {threshold}")
            })
        })
    }

    fn per_payment(&self, rule: Rule, asset: &Asset, amount: Amount, cap: Amount) -> Check {
        require(amount <= cap, rule, || {
            let (amount, cap) = (self.show(amount, asset), self.show(cap, asset));
            format!("{amount} is above the perTxMax of {cap}")
        })
    }

    fn per_day(
        &self,
        rule: Rule,
        name: &str,
        asset: &Asset,
        amount: Amount,
        spent: Amount,
        cap: Amount,
    ) -> Check {
        if let Some(until) = self.usage.spent_until {
            let detail =
                format!("the ledger was repaired, so budgets count as spent until {until}");
            return Err(rule.because(detail));
        }
        let left = cap.minus(spent);
        require(amount <= left, rule, || {
            let [amount, left, cap] = [amount, left, cap].map(|amount| self.show(amount, asset));
            format!("{amount} is more than the {left} left of the {name} of {cap} in 24 hours")
        })
    }

    fn show(&self, amount: Amount, asset: &Asset) -> String {
        self.policy.catalog.display(amount, asset)
    }
}

fn held(amounts: &BTreeMap<Asset, Amount>, asset: &Asset) -> Amount {
    amounts.get(asset).copied().unwrap_or_default()
}
