//! An x402 seller on the play chain, and that chain's RPC endpoint.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U256, address};
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::chain::{CHAIN_ID, PlayChain, TOKEN, TOKEN_NAME, TransferWithAuthorization};

pub const SELLER: Address = address!("5e11e70000000000000000000000000000000000");

/// Path, price in the smallest unit, and goods.
const GOODS: [(&str, u64, &str); 3] = [
    ("/weather", 10_000, "Sunny, 21 degrees, light wind."),
    ("/report", 500_000, "Play-money markets closed flat."),
    ("/yacht", 25_000_000, "One imaginary yacht."),
];

pub type Shared = Arc<Mutex<PlayChain>>;

pub fn router(chain: Shared) -> Router {
    let rpc = async |State(chain): State<Shared>, Json(request): Json<Value>| {
        Json(chain.lock().answer(&request))
    };
    let mut router = Router::new().route("/rpc", post(rpc));
    for (path, price, goods) in GOODS {
        let shop = async move |State(chain): State<Shared>, headers: HeaderMap| {
            sell(&chain, &headers, price, goods)
        };
        router = router.route(path, get(shop));
    }
    router.with_state(chain)
}

fn sell(chain: &Shared, headers: &HeaderMap, price: u64, goods: &'static str) -> Response {
    let network = format!("eip155:{CHAIN_ID}");
    let encoded = |value: Value| BASE64_STANDARD.encode(value.to_string());
    match headers
        .get("payment-signature")
        .ok_or("payment_required")
        .and_then(|sent| settle(chain, sent, price))
    {
        Ok(hash) => {
            let receipt = json!({ "success": true, "transaction": hash, "network": network });
            ([("payment-response", encoded(receipt))], goods).into_response()
        }
        Err(error) => {
            let offer = json!({
                "scheme": "exact",
                "network": network,
                "amount": price.to_string(),
                "asset": TOKEN,
                "payTo": SELLER,
                "maxTimeoutSeconds": 60,
                "extra": { "name": TOKEN_NAME, "version": "1" },
            });
            let challenge = json!({ "x402Version": 2, "error": error, "accepts": [offer] });
            (StatusCode::PAYMENT_REQUIRED, [("payment-required", encoded(challenge))])
                .into_response()
        }
    }
}

fn settle(chain: &Shared, sent: &HeaderValue, price: u64) -> Result<B256, &'static str> {
    #[derive(Deserialize)]
    struct Payment {
        payload: Payload,
    }
    #[derive(Deserialize)]
    struct Payload {
        authorization: TransferWithAuthorization,
        signature: Bytes,
    }
    let payment =
        BASE64_STANDARD.decode(sent).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let Payment { payload: Payload { authorization, signature } } =
        payment.ok_or("invalid_payload")?;
    if authorization.to != SELLER || authorization.value != U256::from(price) {
        return Err("not_the_price_asked");
    }
    chain.lock().transfer(&authorization, &signature)
}
