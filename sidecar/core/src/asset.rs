use std::fmt;
use std::str::FromStr;

use crate::Invalid;
use crate::text::quoted;

/// The kind of chain, which decides how addresses and assets are spelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Evm,
    Cardano,
}

/// A chain. Its text is the CAIP-2 id, such as `eip155:8453`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Network {
    Evm(u64),
    CardanoMainnet,
    CardanoPreprod,
    CardanoPreview,
}

impl Network {
    /// Where a raw digest is signed, which names no chain.
    pub const ANY_EVM: Self = Self::Evm(0);

    /// Its money is worthless. Only built-in ids count, since anything can be configured.
    pub fn is_for_tests(self) -> bool {
        crate::builtin::TEST_NETWORKS.contains(&self)
    }

    pub fn family(self) -> Family {
        match self {
            Self::Evm(_) => Family::Evm,
            _ => Family::Cardano,
        }
    }

    /// The coin that fees are paid in.
    pub fn coin(self) -> Asset {
        let id = match self.family() {
            Family::Evm => "native",
            Family::Cardano => "lovelace",
        };
        Asset { network: self, id: id.to_owned() }
    }
}

impl FromStr for Network {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text {
            "cardano:mainnet" | "cip34:1-764824073" => Ok(Self::CardanoMainnet),
            "cardano:preprod" | "cip34:0-1" => Ok(Self::CardanoPreprod),
            "cardano:preview" | "cip34:0-2" => Ok(Self::CardanoPreview),
            _ => (text.strip_prefix("eip155:").and_then(|id| id.parse().ok()).map(Self::Evm))
                .ok_or_else(|| Invalid(format!("{} is not a network id", quoted(text)))),
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(chain_id) => write!(f, "eip155:{chain_id}"),
            Self::CardanoMainnet => f.write_str("cardano:mainnet"),
            Self::CardanoPreprod => f.write_str("cardano:preprod"),
            Self::CardanoPreview => f.write_str("cardano:preview"),
        }
    }
}

/// One token or coin on one network, in a single spelling: `0xlowercase@eip155:8453`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Asset {
    network: Network,
    id: String,
}

impl Asset {
    /// `id` is a contract address on EVM and `policy.name` on Cardano, in either case of letters.
    pub fn new(network: Network, id: &str) -> Result<Self, Invalid> {
        let asset = Self { network, id: id.to_ascii_lowercase() };
        let (well_formed, expected) = match network.family() {
            Family::Evm => (is_evm_address(id), "0x and 40 hex digits"),
            Family::Cardano => (is_cardano_token(id), "lovelace, or policy id, dot, name in hex"),
        };
        if well_formed || asset.is_coin() {
            return Ok(asset);
        }
        Err(Invalid(format!("{} is not an asset: expected {expected}", quoted(id))))
    }

    pub fn of_contract(chain_id: u64, address: [u8; 20]) -> Self {
        Self { network: Network::Evm(chain_id), id: format!("0x{}", hex::encode(address)) }
    }

    pub fn network(&self) -> Network {
        self.network
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it is the contract at `address`.
    pub fn is_at(&self, network: Network, address: &Payee) -> bool {
        self.network == network && self.id.eq_ignore_ascii_case(&address.0)
    }

    pub fn is_coin(&self) -> bool {
        *self == self.network.coin()
    }
}

impl FromStr for Asset {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (id, network) = text.split_once('@').unwrap_or((text, ""));
        Self::new(network.parse()?, id)
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.id, self.network)
    }
}

/// An address that receives money. Keeps its spelling, and compares equal across letter case.
#[derive(Debug, Clone, Eq)]
pub struct Payee(String);

impl Payee {
    /// From an address that its own type has already checked and spelled.
    pub fn of_address(address: impl fmt::Display + AsRef<[u8; 20]>) -> Self {
        Self(address.to_string())
    }
}

impl PartialEq for Payee {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl FromStr for Payee {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if is_evm_address(text) || is_cardano_address(text) {
            return Ok(Self(text.to_owned()));
        }
        Err(Invalid(format!(
            "{} is not an address: expected 0x and 40 hex digits, or a Cardano addr1…",
            quoted(text)
        )))
    }
}

impl fmt::Display for Payee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_evm_address(text: &str) -> bool {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    digits.is_some_and(|digits| digits.len() == 40 && is_hex(digits))
}

fn is_cardano_token(text: &str) -> bool {
    text.split_once('.').is_some_and(|(policy, name)| {
        policy.len() == 56 && name.len() <= 64 && is_hex(policy) && is_hex(name)
    })
}

fn is_cardano_address(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let data = text.strip_prefix("addr1").or_else(|| text.strip_prefix("addr_test1"));
    data.is_some_and(|data| {
        (50..=120).contains(&data.len()) && data.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}
