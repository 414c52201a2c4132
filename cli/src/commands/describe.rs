//! What the operator is asked to agree to, in words.

use std::fmt::Display;

use purser_api::PaymentDetail;
use purser_core::{Asset, Catalog};
use purser_guard::{Allowed, Policy};

pub fn payment(detail: &PaymentDetail) -> Vec<String> {
    fn or_none(value: Option<impl Display>) -> String {
        value.map_or("none".to_owned(), |value| value.to_string())
    }
    let PaymentDetail { payment, agent, url, reason, why, .. } = detail;
    // The agent's and the seller's words come first, so that the facts are what stays on screen.
    vec![
        format!("Payment {}", payment.id),
        format!("  Reason:   {reason:?} (the agent's claim)"),
        format!("  URL:      {}", or_none(url.as_ref())),
        format!("  Agent:    {agent}"),
        format!("  Amount:   {} ({})", payment.display, payment.asset),
        format!("  Payee:    {}", or_none(payment.pay_to.as_ref())),
        format!("  Asked as: {}", or_none(why.as_ref())),
        format!("  Expires:  {}", or_none(payment.expires_at.as_ref())),
        String::new(),
    ]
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
pub fn config(catalog: &Catalog) -> Vec<String> {
    let builtin = Catalog::builtin();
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
    networks.chain(tokens).collect()
}
