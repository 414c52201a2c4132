//! A first policy, from one network and one figure.

use anyhow::{Result, anyhow, ensure};
use purser_core::text::quoted;
use purser_core::{Amount, Asset, Catalog};
use serde_json::json;

pub const NETWORK: &str = "base";
pub const DAILY_CAP: &str = "5";

pub struct Limits {
    pub catalog: Catalog,
    pub usdc: Asset,
    pub daily: Amount,
}

impl Limits {
    pub fn for_practice() -> Result<Self> {
        let catalog = Catalog::builtin();
        let usdc = usdc_on(&catalog, "base-sepolia")?;
        Ok(Self { daily: daily_cap(&catalog, &usdc, DAILY_CAP)?, catalog, usdc })
    }

    /// In the proportions of the starter policy.
    pub fn policy(&self) -> String {
        let part = |parts: u64| {
            let amount = Amount(self.daily.0.div_ceil(Amount::from(parts).0));
            json!({ self.catalog.label(&self.usdc): self.catalog.display(amount, &self.usdc) })
        };
        let policy = json!({
            "wallet": { "dailyMax": part(1) },
            "agents": { "default": {
                "perTxMax": part(5),
                "dailyMax": part(1),
                "approvalAbove": part(20),
                "maxPerHour": 60,
                "allowedPayees": ["*"],
                "allowedResources": ["*"],
            } },
        });
        format!("{policy:#}\n")
    }
}

pub fn networks(catalog: &Catalog) -> String {
    let with_usdc = catalog.tokens().filter(|token| token.symbol == "USDC");
    Vec::from_iter(with_usdc.map(|token| catalog.network_name(token.asset.network()))).join(", ")
}

pub fn usdc_on(catalog: &Catalog, network: &str) -> Result<Asset> {
    let network = network.split_whitespace().collect::<Vec<_>>().join("-");
    catalog.network(&network)?;
    catalog
        .asset(&format!("USDC@{network}"))
        .map_err(|_| anyhow!("no USDC is known on {network}; choose from {}", networks(catalog)))
}

/// Whole dollars, as people type them. Bare digits are never the smallest unit here.
pub fn daily_cap(catalog: &Catalog, usdc: &Asset, typed: &str) -> Result<Amount> {
    let upper = typed.trim().to_uppercase();
    let number =
        upper.trim_start_matches('$').trim_end_matches("USDC").trim_end_matches("USD").trim();
    let amount = catalog.amount(&format!("{number} USDC"), usdc).map_err(|_| {
        anyhow!(
            "{} is not a number of USDC for a daily cap; write it like 20 or 1200.50",
            quoted(typed)
        )
    })?;
    ensure!(!amount.is_zero(), "the daily cap must be above zero");
    Ok(amount)
}
