use serde::{Deserialize, Serialize};

use crate::{Amount, Asset, Payee};

/// What a signature would do, worked out from the bytes to be signed. The guard judges terms, and
/// an approval binds them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub via: Via,
    pub effects: Vec<Effect>,
}

/// How the money moves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Via {
    /// `method` is the policy's name for `extra.assetTransferMethod`.
    X402 { scheme: String, method: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub kind: EffectKind,
    pub asset: Asset,
    pub amount: Amount,
    #[serde(rename = "payTo", default, skip_serializing_if = "Option::is_none")]
    pub payee: Option<Payee>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    /// Money leaves for a payee.
    Spend,
    /// What it costs to move the money, in the network's coin.
    Fee,
}

impl Terms {
    /// The effects other than fees.
    pub fn outlays(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().filter(|effect| effect.kind != EffectKind::Fee)
    }

    pub fn fees(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().filter(|effect| effect.kind == EffectKind::Fee)
    }

    /// The effect that people mean by "the payment".
    pub fn price(&self) -> Option<&Effect> {
        self.outlays().next()
    }

    /// Everything that leaves in one asset, fees included.
    pub fn total(&self, asset: &Asset) -> Amount {
        total(self.effects.iter(), asset)
    }

    /// Everything that leaves in one asset, fees left out.
    pub fn outlay(&self, asset: &Asset) -> Amount {
        total(self.outlays(), asset)
    }

    /// Whether an approval of these terms allows `other`: the same in all but a lower fee.
    pub fn cover(&self, other: &Self) -> bool {
        self.via == other.via
            && self.outlays().eq(other.outlays())
            && other.fees().all(|fee| other.total(&fee.asset) <= self.total(&fee.asset))
    }
}

fn total<'a>(effects: impl Iterator<Item = &'a Effect>, asset: &Asset) -> Amount {
    effects.filter(|effect| effect.asset == *asset).map(|effect| effect.amount).sum()
}
