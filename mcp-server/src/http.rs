//! The same tools over stateless streamable HTTP, for the sidecar to pass `/mcp/` through to.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::response::IntoResponse;
use purser_core::Digest;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use crate::Context;
use crate::callers::Reply;
use crate::server::Server;

/// Its port is open to the whole machine, so it serves only the holder of its own token.
pub fn router(context: Arc<Context>, token: &str) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(Server(context.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let expected = Digest::of(format!("Bearer {token}"));
    Router::new().fallback(async move |mut request: Request| {
        if request.headers().get(AUTHORIZATION).map(Digest::of) != Some(expected) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        // This future is dropped if the client hangs up.
        let reply = Reply::awaited();
        request.extensions_mut().insert(reply.caller());
        let response = service.handle(request).await;
        reply.was_written();
        response.map(Body::new)
    })
}
