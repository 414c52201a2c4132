//! What the operator is asked to agree to, in words.

use std::fmt::Display;

use purser_api::{CallView, EffectView, PaymentDetail};
use purser_core::{Account, Asset, Catalog, EffectKind, Refusal};
use purser_daemon::{Config, NetworkUse, read_config};
use purser_guard::{Allowed, Policy};

pub fn payment(detail: &PaymentDetail) -> Vec<String> {
    fn or_none(value: Option<impl Display>) -> String {
        value.map_or("none".to_owned(), |value| value.to_string())
    }
    let PaymentDetail { payment, agent, url, reason, why, .. } = detail;
    // The agent's and the seller's words come first, so that the facts are what stays on screen.
    let mut lines = vec![
        format!("Payment {}", payment.id),
        format!("  Reason:   {reason:?} (the agent's claim)"),
    ];
    lines.extend(url.iter().map(|url| format!("  URL:      {url}")));
    lines.push(format!("  Agent:    {agent}"));
    if payment.is_x402() {
        lines.push(format!("  Amount:   {} ({})", payment.display, payment.asset));
        lines.push(format!("  Payee:    {}", or_none(payment.pay_to.as_ref())));
    }
    lines.extend(payment.signs.iter().map(|signs| format!("  Signs:    {signs}")));
    if let Some(CallView { chain, from, to, data, decoded, .. }) = &payment.call {
        lines.push(format!("  Data:     {data}"));
        lines.push(format!("  Call:     from {from} to {to} on {chain}"));
        let unknown = "not known; it may do more than the effects below";
        lines.push(format!("  Does:     {}", decoded.as_deref().unwrap_or(unknown)));
    }
    lines.extend(payment.effects.iter().flatten().map(
        |EffectView { kind, asset, display, pay_to, .. }| {
            let payee = or_none(pay_to.as_ref());
            match kind {
                EffectKind::Spend => format!("  Spends:   {display} ({asset}) to {payee}"),
                EffectKind::Grant => {
                    format!("  Allows:   {payee} to take {display} ({asset}) later")
                }
                EffectKind::Fee => format!("  Gas:      at most {display}"),
            }
        },
    ));
    lines.push(format!("  Asked as: {}", or_none(why.as_ref())));
    lines.extend([format!("  Expires:  {}", or_none(payment.expires_at.as_ref())), String::new()]);
    lines
}

pub fn policy(policy: &Policy) -> Vec<String> {
    let (catalog, mut lines) = (&policy.catalog, Vec::new());
    for (name, agent) in &policy.agents {
        lines.push(format!("Agent {name} may make {} payments an hour:", agent.max_per_hour));
        for (asset, &most) in &agent.per_tx_max {
            let show = |amount| catalog.display(amount, asset);
            let daily = show(agent.daily_max.get(asset).copied().unwrap_or_default());
            let asks =
                agent.approval_above.get(asset).map(|&above| format!("asks above {}", show(above)));
            let asks = asks.as_deref().unwrap_or("never asks");
            lines.push(format!(
                "  {}: {} each, {daily} a day, {asks}",
                catalog.label(asset),
                show(most)
            ));
        }
        lines.push(format!("  Payees: {}", allowed(&agent.payees, "anyone")));
        lines.push(format!("  URLs: {}", allowed(&agent.resources, "any public one")));
        lines.extend(
            agent
                .contracts
                .iter()
                .map(|contract| format!("  May call {} with any data", catalog.label(contract))),
        );
        if agent.schemes != ["exact"] || agent.transfer_methods != ["default"] {
            let (schemes, methods) = (agent.schemes.join(", "), agent.transfer_methods.join(", "));
            lines.push(format!("  Schemes: {schemes}. Transfer methods: {methods}"));
        }
    }
    for (asset, &cap) in &policy.wallet_daily_max {
        let (label, cap) = (catalog.label(asset), catalog.display(cap, asset));
        lines.push(format!("All agents together, {label}: {cap} a day"));
    }
    lines.extend(policy.warnings.iter().map(|warning| format!("Warning {warning}")));
    lines
}

fn allowed<T: Display>(list: &Allowed<T>, anything: &str) -> String {
    let named = list.named.iter().map(ToString::to_string);
    list.any.then(|| anything.to_owned()).into_iter().chain(named).collect::<Vec<_>>().join(", ")
}

/// What differs from the built-in. Providers are shown by origin, since a path may hold a key.
pub fn config(text: &str) -> Result<Vec<String>, Refusal> {
    let (Config { catalog, networks: uses, bazaar, .. }, builtin) =
        (&read_config(text)?, Catalog::builtin());
    let networks = catalog.networks().skip(builtin.networks().count()).map(|info| {
        let origins: Vec<_> =
            info.rpc.iter().map(|url| url.origin().ascii_serialization()).collect();
        format!("Network {} ({}) is read from {}", info.name, info.network, origins.join(", "))
    });
    let known = |catalog: &Catalog, asset: &Asset| {
        catalog.token(asset).map(|token| (token.symbol.clone(), token.decimals))
    };
    let is_new = |asset: &Asset| match known(&builtin, asset) {
        None => !asset.is_coin(),
        built_in => built_in != known(catalog, asset),
    };
    let tokens = catalog.tokens().filter(|token| is_new(&token.asset)).map(|token| {
        format!(
            "Token {} is {}, with {} decimals",
            catalog.label(&token.asset),
            token.asset.id(),
            token.decimals
        )
    });
    let uses = uses.iter().flat_map(|(&network, &NetworkUse { safe, x402_payer, max_fee, .. })| {
        let facts = [
            safe.map(|safe| format!("the wallet acts as the Safe {safe}")),
            (x402_payer == Some(Account::Eoa)).then(|| "the EOA pays for URLs".to_owned()),
            max_fee.map(|fee| {
                format!("one transaction's gas may cost {}", catalog.display(fee, &network.coin()))
            }),
        ];
        facts
            .into_iter()
            .flatten()
            .map(move |fact| format!("On {}, {fact}", catalog.network_name(network)))
    });
    let bazaar = (*bazaar != read_config("")?.bazaar).then(|| {
        format!(
            "The catalogue of things to buy is read from {}",
            bazaar.origin().ascii_serialization()
        )
    });
    Ok(networks.chain(uses).chain(tokens).chain(bazaar).collect())
}
