//! JSON-RPC. A provider's URL often holds a key, so no message ever names it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use alloy_primitives::{Address, Bytes, U64};
use alloy_sol_types::SolCall;
use purser_api::{client_builder, read_bounded};
use purser_core::text::{quoted, with_causes};
use purser_core::{Refusal, Rule, Timestamp};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

const PATIENCE: Duration = Duration::from_secs(8);
const MOST_REPLY_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RpcError {
    #[error("cannot be reached ({0})")]
    Unreachable(String),
    #[error("answered {method} with the error {message}")]
    Refused { method: &'static str, message: String },
    #[error("gave no usable answer to {0}")]
    Unusable(&'static str),
    #[error("serves chain {0}")]
    WrongChain(u64),
}

pub struct Providers {
    network: String,
    all: Vec<Provider>,
}

pub struct Provider {
    url: Url,
    chain_id: u64,
    is_on_chain: AtomicBool,
    http: OnceLock<Result<reqwest::Client, String>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Block {
    pub number: u64,
    pub time: Timestamp,
}

impl Providers {
    pub fn new(network: &str, chain_id: u64, urls: &[Url]) -> Self {
        let provider = |url: &Url| Provider {
            url: url.clone(),
            chain_id,
            is_on_chain: AtomicBool::new(false),
            http: OnceLock::new(),
        };
        Self { network: network.to_owned(), all: urls.iter().map(provider).collect() }
    }

    /// Puts the whole question to each provider in turn, so that one answer never mixes two.
    pub async fn first<'a, T, F: Future<Output = Result<T, RpcError>>>(
        &'a self,
        ask: impl Fn(&'a Provider) -> F,
    ) -> Result<T, Refusal> {
        let mut failures = Vec::new();
        for provider in &self.all {
            let answer = async {
                if !provider.is_on_chain.load(Ordering::Relaxed) {
                    provider.check_chain().await?;
                }
                ask(provider).await
            };
            match answer.await {
                Ok(answer) => return Ok(answer),
                Err(error) => failures.push(format!("provider {} {error}", failures.len() + 1)),
            }
        }
        Err(self.unavailable(&failures.join("; ")))
    }

    pub fn unavailable(&self, why: &str) -> Refusal {
        let network = &self.network;
        Rule::ChainUnavailable.because(format!(
            "{network} cannot be read: {why}. Its providers are under [networks.{network}] in \
             config.toml"
        ))
    }
}

impl Provider {
    pub async fn check_chain(&self) -> Result<(), RpcError> {
        let chain_id = self.request::<U64>("eth_chainId", json!([])).await?.to();
        self.is_on_chain.store(chain_id == self.chain_id, Ordering::Relaxed);
        if chain_id == self.chain_id { Ok(()) } else { Err(RpcError::WrongChain(chain_id)) }
    }

    pub async fn block(&self, tag: &str) -> Result<Block, RpcError> {
        #[derive(Deserialize)]
        struct Header {
            number: U64,
            timestamp: U64,
        }
        let header: Header = self.request("eth_getBlockByNumber", json!([tag, false])).await?;
        Ok(Block {
            number: header.number.to(),
            time: Timestamp::from_seconds(header.timestamp.to()),
        })
    }

    /// At `block`, or else the latest. An empty or malformed result is an error, never a zero.
    pub async fn call<C: SolCall>(
        &self,
        to: Address,
        call: C,
        block: Option<u64>,
    ) -> Result<C::Return, RpcError> {
        let block = block.map_or(json!("latest"), |number| json!(U64::from(number)));
        let params = json!([{ "to": to, "data": Bytes::from(call.abi_encode()) }, block]);
        let result: Bytes = self.request("eth_call", params).await?;
        C::abi_decode_returns_validate(&result).map_err(|_| RpcError::Unusable(C::SIGNATURE))
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, RpcError> {
        #[derive(Deserialize)]
        struct Reply<T> {
            result: Option<T>,
            error: Option<Value>,
        }
        let unreachable = |error: reqwest::Error| with_causes(&error.without_url());
        let http = self.http.get_or_init(|| client_builder(&self.url).build().map_err(unreachable));
        let http = http.clone().map_err(RpcError::Unreachable)?;
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut body = Vec::new();
        let exchange = async {
            let request = http.post(self.url.clone()).json(&request).timeout(PATIENCE);
            let mut response = request.send().await?;
            read_bounded(&mut response, &mut body, MOST_REPLY_BYTES).await?;
            Ok(response.status())
        };
        let status = exchange.await.map_err(unreachable).map_err(RpcError::Unreachable)?;
        match serde_json::from_slice(&body) {
            _ if !status.is_success() => Err(RpcError::Unreachable(format!("HTTP {status}"))),
            Ok(Reply { error: Some(error), .. }) => {
                let message = error.get("message").and_then(Value::as_str).unwrap_or_default();
                Err(RpcError::Refused { method, message: quoted(&self.without_secrets(message)) })
            }
            Ok(Reply { result: Some(result), .. }) => Ok(result),
            _ => Err(RpcError::Unusable(method)),
        }
    }

    /// Some providers repeat the key in their errors.
    fn without_secrets(&self, message: &str) -> String {
        let parts = self.url.as_str().split(['/', '?', '&', '=', ':', '@']);
        let secrets = parts.filter(|part| part.len() >= 8);
        secrets.fold(message.to_owned(), |message, secret| message.replace(secret, "…"))
    }
}
