//! x402-rs's facilitator and seller on one loopback port, selling for USDC on chain 84532.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use alloy_primitives::Address;
use axum::{Router, routing::get};
use serde_json::json;
use x402_axum::X402Middleware;
use x402_chain_eip155::chain::config::Eip155ChainConfig;
use x402_chain_eip155::chain::{Eip155ChainProvider, Eip155ChainReference};
use x402_chain_eip155::{KnownNetworkEip155, V1Eip155Exact, V2Eip155Exact};
use x402_facilitator_local::{FacilitatorLocal, handlers};
use x402_types::chain::{ChainRegistry, FromConfig};
use x402_types::networks::USDC;
use x402_types::scheme::{
    SchemeBlueprints, SchemeRegistry, X402SchemeFacilitator, X402SchemeFacilitatorBuilder,
    X402SchemeId,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [rpc, key, pay_to] = args.as_slice() else {
        return Err("usage: x402-rs-peer RPC_URL FACILITATOR_KEY PAY_TO".into());
    };
    let pay_to: Address = pay_to.parse()?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);

    let x402 = X402Middleware::new(&format!("{url}/facilitator/"));
    let price = || USDC::base_sepolia().parse("0.01");
    let goods = || get(async || "sold by x402-rs");
    let v1 = x402.with_price_tag(V1Eip155Exact::price_tag(pay_to, price()?));
    let v2 = x402.with_price_tag(V2Eip155Exact::price_tag(pay_to, price()?));
    let app = Router::new()
        .nest("/facilitator", facilitator(rpc, key).await?)
        .route("/v1", goods().layer(v1))
        .route("/v2", goods().layer(v2));

    println!("{url}");
    Ok(axum::serve(listener, app).await?)
}

async fn facilitator(rpc: &str, key: &str) -> Result<Router, Box<dyn Error>> {
    let config = Eip155ChainConfig {
        chain_reference: Eip155ChainReference::new(84532),
        inner: serde_json::from_value(json!({ "signers": [key], "rpc": [{ "http": rpc }] }))?,
    };
    let provider = Arc::new(Eip155ChainProvider::from_config(&config).await?);
    let schemes = SchemeRegistry::build(
        ChainRegistry::new(HashMap::from([(config.chain_id(), provider)])),
        SchemeBlueprints::new()
            .and_register(ByReference(V1Eip155Exact))
            .and_register(ByReference(V2Eip155Exact)),
        &serde_json::from_value(json!([
            { "id": V1Eip155Exact.id(), "chains": "eip155:*" },
            { "id": V2Eip155Exact.id(), "chains": "eip155:*" },
        ]))?,
    );
    Ok(handlers::routes().with_state(Arc::new(FacilitatorLocal::new(schemes))))
}

type Provider = Arc<Eip155ChainProvider>;

/// The registry lends its provider, while the schemes want to own theirs.
struct ByReference<S>(S);

impl<S: X402SchemeId> X402SchemeId for ByReference<S> {
    fn x402_version(&self) -> u8 {
        self.0.x402_version()
    }

    fn namespace(&self) -> &str {
        self.0.namespace()
    }

    fn scheme(&self) -> &str {
        self.0.scheme()
    }
}

impl<S: X402SchemeFacilitatorBuilder<Provider>> X402SchemeFacilitatorBuilder<&Provider>
    for ByReference<S>
{
    fn build(
        &self,
        provider: &Provider,
        config: Option<serde_json::Value>,
    ) -> Result<Box<dyn X402SchemeFacilitator>, Box<dyn Error>> {
        self.0.build(provider.clone(), config)
    }
}
