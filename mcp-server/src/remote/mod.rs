//! Other MCP servers, over streamable HTTP and the older SSE transport. The client is our own, so
//! that every request meets the private-address rule and a 402 or a receipt is never lost in a library.

mod connect;
mod headers;
mod link;
pub mod message;
mod sse;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use purser_core::{Digest, Refusal, Rule};
use reqwest::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, mpsc};

pub use self::link::Heard;
use self::link::{Ask, Link};
use crate::web::{Reach, Request, Response, Web};

const MOST_LINKS: usize = 32;
const MOST_PAGES: usize = 100;
const MOST_TOOLS: usize = 1000;
const MOST_LIST_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Transport {
    Http,
    Sse,
}

/// Part of a purchase's notes, so a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Value,
    pub transport: Option<Transport>,
}

/// How a payment travels.
#[derive(Clone)]
pub enum Tender {
    Header(HeaderName, HeaderValue),
    Meta(Value),
}

/// Connections, by server, headers and transport.
#[derive(Default)]
pub struct Links(Mutex<HashMap<Digest, Arc<OnceCell<Link>>>>);

/// One server, for the length of one of our own tool calls.
pub struct Remote<'a> {
    pub web: &'a Web,
    pub links: &'a Links,
    pub reach: Reach,
    /// Its URL, and the caller's headers.
    pub server: &'a Request,
    pub transport: Option<Transport>,
    pub patience: Duration,
}

impl Remote<'_> {
    pub async fn tools(&self) -> Result<Vec<Value>, Refusal> {
        let (mut tools, mut cursor, mut bytes) = (Vec::new(), Value::Null, 0);
        for pages in 1.. {
            let params = crate::results::merged([json!({ "cursor": cursor })]);
            let Heard { response, mut message } =
                self.ask(Ask::new("tools/list", params), std::future::pending()).await?;
            let Some(Value::Array(page)) = message.pointer_mut("/result/tools").map(Value::take)
            else {
                return Err(failure("list its tools", &response, &message));
            };
            bytes += response.body.len();
            if pages > MOST_PAGES
                || bytes > MOST_LIST_BYTES
                || tools.len() + page.len() > MOST_TOOLS
            {
                return Err(Rule::SellerUnreachable
                    .because("the MCP server lists over 1000 tools, 100 pages or 4 MiB"));
            }
            tools.extend(page);
            cursor = message
                .pointer("/result/nextCursor")
                .filter(|next| next.is_string())
                .cloned()
                .unwrap_or_default();
            if cursor.is_null() {
                break;
            }
        }
        self.slot().get().inspect(|link| *link.tools.lock() = Some(tools.clone()));
        Ok(tools)
    }

    /// As last listed on this connection. A server that lists nothing may still run it.
    async fn description_of(&self, name: &str) -> Option<Value> {
        let find = |tools: &Vec<Value>| {
            tools.iter().find(|tool| tool.get("name") == Some(&json!(name))).cloned()
        };
        let known = self.slot().get().and_then(|link| link.tools.lock().as_ref().and_then(find));
        if known.is_some() { known } else { find(&self.tools().await.ok()?) }
    }

    /// Tells the server if `cancelled` completes first.
    pub async fn call(
        &self,
        call: &ToolCall,
        tender: Option<Tender>,
        progress: Option<mpsc::Sender<Value>>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Heard, Refusal> {
        let mut ask =
            Ask::new("tools/call", json!({ "name": call.name, "arguments": call.arguments }));
        let slot = self.slot();
        if slot.get_or_try_init(|| self.connect()).await?.is_stateless {
            ask.headers = headers::of_call(call, self.description_of(&call.name).await.as_ref());
        }
        match tender {
            Some(Tender::Header(name, value)) => ask.headers.extend([(name, value)]),
            Some(Tender::Meta(payment)) => ask.meta.extend([("x402/payment".to_owned(), payment)]),
            None => {}
        }
        self.ask(Ask { progress, ..ask }, cancelled).await
    }

    async fn ask(&self, ask: Ask, cancelled: impl Future<Output = ()>) -> Result<Heard, Refusal> {
        let (mut cancelled, mut may_renew) = (std::pin::pin!(cancelled), true);
        loop {
            let slot = self.slot();
            let link = slot.get_or_try_init(|| self.connect()).await?;
            let heard = link.ask(self, &ask, &mut cancelled).await;
            let is_forgotten = heard.as_ref().is_ok_and(|heard| link.is_forgotten_by(heard));
            if is_forgotten || heard.as_ref().is_err_and(|why| why.rule == Rule::SellerUnreachable)
            {
                self.links.0.lock().retain(|_, other| !Arc::ptr_eq(other, &slot));
            }
            // A server that does not know the session has run nothing.
            if !(is_forgotten && std::mem::take(&mut may_renew)) {
                return heard;
            }
        }
    }

    fn slot(&self) -> Arc<OnceCell<Link>> {
        let key = Digest::of(json!([self.server, self.transport]).to_string());
        let mut links = self.links.0.lock();
        links.retain(|_, slot| !slot.get().is_some_and(Link::is_closed));
        if links.len() >= MOST_LINKS && !links.contains_key(&key) {
            // A call in flight keeps its own.
            links.clear();
        }
        links.entry(key).or_default().clone()
    }
}

fn failure(task: &str, response: &Response, message: &Value) -> Refusal {
    let said =
        message.pointer("/error/message").and_then(Value::as_str).map(purser_core::text::quoted);
    let hint = match (response.status, response.redirect()) {
        (_, Some(to)) => {
            format!("; it redirects to {}, so try that", purser_core::text::quoted(to.as_str()))
        }
        (401 | 403, _) => "; it may need `headers`".to_owned(),
        _ => said.map(|said| format!(", saying {said}")).unwrap_or_default(),
    };
    Rule::SellerUnreachable
        .because(format!("the MCP server did not {task} (status {}){hint}", response.status))
}
