//! Finding out how a server speaks.

use std::future::pending;

use purser_core::Refusal;
use serde_json::{Value, json};

use super::link::{Ask, Heard, Link, STATELESS, client_info};
use super::sse::Stream;
use super::{Remote, Transport, failure};

/// The newest revision that has a handshake. A server answers with an older one if it must.
const WITH_HANDSHAKE: &str = "2025-11-25";

impl Remote<'_> {
    pub(super) async fn connect(&self) -> Result<Link, Refusal> {
        if self.transport == Some(Transport::Sse) {
            return self.over_sse().await;
        }
        let stateless = Link::stateless();
        let Heard { response, message } =
            stateless.ask(self, &Ask::new("server/discover", json!({})), pending()).await?;
        let versions = message.pointer("/result/supportedVersions").and_then(Value::as_array);
        if versions.is_some_and(|versions| versions.contains(&json!(STATELESS))) {
            return Ok(stateless);
        }
        if response.redirect().is_some() {
            return Err(failure("answer", &response, &message));
        }
        match self.shake_hands(Link::new(None)).await? {
            Ok(link) => Ok(link),
            // It charges for every request, so the call itself will be asked for the price.
            Err(Heard { response, .. }) if response.status == 402 => Ok(Link::new(None)),
            Err(Heard { response, message }) => {
                let refused = failure("accept a connection", &response, &message);
                match (self.transport, response.status) {
                    (None, 400 | 404 | 405) => self.over_sse().await.map_err(|_| refused),
                    _ => Err(refused),
                }
            }
        }
    }

    async fn over_sse(&self) -> Result<Link, Refusal> {
        let link = self.shake_hands(Link::new(Some(Stream::open(self).await?))).await?;
        link.map_err(|heard| failure("accept a connection", &heard.response, &heard.message))
    }

    async fn shake_hands(&self, mut link: Link) -> Result<Result<Link, Heard>, Refusal> {
        let params = json!({ "protocolVersion": WITH_HANDSHAKE, "capabilities": {}, "clientInfo": client_info() });
        let heard = link.ask(self, &Ask::new("initialize", params), pending()).await?;
        let Some(version) =
            heard.message.pointer("/result/protocolVersion").and_then(Value::as_str)
        else {
            return Ok(Err(heard));
        };
        link.agree_on(version, heard.response.headers.get("mcp-session-id").cloned());
        link.notify(self, "notifications/initialized", json!({})).await?;
        Ok(Ok(link))
    }
}
