//! One request and its answer, on a connection of either transport.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use purser_core::{Refusal, Rule};
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::sse::Stream;
use super::{Remote, message};
use crate::web::{End, Events, Response};

pub const STATELESS: &str = "2026-07-28";
const SESSION: &str = "mcp-session-id";
const TIME_TO_CANCEL: Duration = Duration::from_secs(2);

pub struct Link {
    pub is_stateless: bool,
    /// As last listed.
    pub tools: Mutex<Option<Vec<Value>>>,
    /// The revision and the session.
    headers: HeaderMap,
    /// Where the answers come, on the older transport.
    stream: Option<Stream>,
    last_id: AtomicU64,
}

pub struct Ask {
    pub method: &'static str,
    pub params: Value,
    pub meta: Map<String, Value>,
    pub headers: HeaderMap,
    pub progress: Option<mpsc::Sender<Value>>,
}

/// The response's body is the JSON-RPC answer, however that came. `message` is null if it is none.
pub struct Heard {
    pub response: Response,
    pub message: Value,
}

/// Where the messages about one request come from.
enum Source {
    Own(Events),
    Shared(mpsc::Receiver<Value>),
}

impl Ask {
    pub fn new(method: &'static str, params: Value) -> Self {
        Self { method, params, meta: Map::new(), headers: HeaderMap::new(), progress: None }
    }
}

pub fn client_info() -> Value {
    json!({ "name": "purser", "version": env!("CARGO_PKG_VERSION") })
}

impl Link {
    pub fn new(stream: Option<Stream>) -> Self {
        let headers = HeaderMap::from_iter([(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        )]);
        Self {
            is_stateless: false,
            tools: Mutex::default(),
            headers,
            stream,
            last_id: AtomicU64::new(1),
        }
    }

    pub fn stateless() -> Self {
        let mut link = Self { is_stateless: true, ..Self::new(None) };
        link.agree_on(STATELESS, None);
        link
    }

    pub fn agree_on(&mut self, version: &str, session: Option<HeaderValue>) {
        for (name, value) in [("mcp-protocol-version", version.parse().ok()), (SESSION, session)] {
            value.map(|value| self.headers.insert(name, value));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.stream.as_ref().is_some_and(Stream::is_closed)
    }

    /// The protocol says 404, and common servers say 400.
    pub fn is_forgotten_by(&self, Heard { response, .. }: &Heard) -> bool {
        let names_session =
            || String::from_utf8_lossy(&response.body).to_lowercase().contains("session");
        (self.stream.is_some() || self.headers.contains_key(SESSION))
            && (response.status == 404 || (response.status == 400 && names_session()))
    }

    pub async fn ask(
        &self,
        remote: &Remote<'_>,
        ask: &Ask,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Heard, Refusal> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        tokio::select! {
            heard = self.exchange(remote, id, ask) => return heard,
            () = cancelled => {}
        }
        let _ = timeout(
            TIME_TO_CANCEL,
            self.notify(remote, "notifications/cancelled", json!({ "requestId": id })),
        )
        .await;
        Err(Rule::Cancelled.because("the caller has gone"))
    }

    pub async fn notify(
        &self,
        remote: &Remote<'_>,
        method: &'static str,
        params: Value,
    ) -> Result<(), Refusal> {
        let message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        self.post(remote, &message, HeaderMap::new()).await.map(drop)
    }

    /// Once a status has arrived it is never an error, so that no receipt is lost.
    async fn exchange(&self, remote: &Remote<'_>, id: u64, ask: &Ask) -> Result<Heard, Refusal> {
        let deadline = Instant::now() + remote.patience;
        let inbox = self.stream.as_ref().map(|stream| stream.inbox(id));
        let sent = self.post(remote, &self.request(id, ask), ask.headers.clone()).await?;
        let (mut response, mut source) = match inbox {
            None if Events::are_in(&sent) => {
                (Response::head_of(&sent), Source::Own(Events::new(sent)))
            }
            Some(inbox) if sent.status().is_success() => {
                (Response::read(sent).await, Source::Shared(inbox))
            }
            _ => {
                let response = Response::read(sent).await;
                return Ok(Heard { message: message::parse(&response.body), response });
            }
        };
        let answer = timeout_at(deadline, async {
            loop {
                match self.next_from(remote, &mut source).await? {
                    message if message.get("method").is_some() => {
                        self.attend_to(remote, message, ask).await
                    }
                    message if message.get("id") == Some(&json!(id)) => return Ok(message),
                    _ => {}
                }
            }
        });
        let answer = answer.await.unwrap_or(Err(End::BrokeOff));
        (response.status, response.end) =
            (200, answer.as_ref().err().copied().unwrap_or(End::Whole));
        let message = answer.unwrap_or_default();
        response.body = message.to_string().into_bytes();
        Ok(Heard { response, message })
    }

    /// A server may close a stream that has event ids, and expect us back for the rest.
    async fn next_from(&self, remote: &Remote<'_>, source: &mut Source) -> Result<Value, End> {
        let events = match source {
            Source::Shared(inbox) => return inbox.recv().await.ok_or(End::BrokeOff),
            Source::Own(events) => events,
        };
        loop {
            let end = match events.next().await {
                Ok((_, data)) => return Ok(message::parse(data.as_bytes())),
                Err(end) => end,
            };
            let last_id = events
                .last_id
                .as_ref()
                .filter(|_| end == End::BrokeOff)
                .and_then(|id| id.parse().ok());
            let mut headers = self.headers.clone();
            headers.insert("last-event-id", last_id.ok_or(end)?);
            sleep(Duration::from_millis(events.retry.unwrap_or(1000).clamp(100, 10_000))).await;
            let resumed = remote.web.open(&remote.reach, remote.server, headers, None).await;
            let mut resumed = Events::new(resumed.ok().filter(Events::are_in).ok_or(end)?);
            (resumed.last_id, resumed.retry) = (events.last_id.take(), events.retry);
            *events = resumed;
        }
    }

    fn request(&self, id: u64, ask: &Ask) -> Value {
        let (mut meta, mut params) = (ask.meta.clone(), ask.params.clone());
        meta.extend(ask.progress.as_ref().map(|_| ("progressToken".to_owned(), json!(id))));
        if self.is_stateless {
            let own = [
                ("protocolVersion", json!(STATELESS)),
                ("clientInfo", client_info()),
                ("clientCapabilities", json!({})),
            ];
            meta.extend(
                own.map(|(name, value)| (format!("io.modelcontextprotocol/{name}"), value)),
            );
        }
        if let Some(params) = params.as_object_mut().filter(|_| !meta.is_empty()) {
            params.insert("_meta".to_owned(), meta.into());
        }
        json!({ "jsonrpc": "2.0", "id": id, "method": ask.method, "params": params })
    }

    /// A seller gets its ping answered, and nothing else that it asks of us.
    async fn attend_to(&self, remote: &Remote<'_>, mut message: Value, ask: &Ask) {
        match (message.get("method").and_then(Value::as_str), message.get("id")) {
            (Some("notifications/progress"), _) => {
                let progress = ask.progress.as_ref().zip(message.get_mut("params"));
                progress.map(|(listener, params)| listener.try_send(params.take()));
            }
            (method, Some(id)) => {
                let (key, value) = match method {
                    Some("ping") => ("result", json!({})),
                    _ => (
                        "error",
                        json!({ "code": -32601, "message": "this client offers no such method" }),
                    ),
                };
                let _ = timeout(
                    TIME_TO_CANCEL,
                    self.post(
                        remote,
                        &json!({ "jsonrpc": "2.0", "id": id, key: value }),
                        HeaderMap::new(),
                    ),
                )
                .await;
            }
            _ => {}
        }
    }

    async fn post(
        &self,
        remote: &Remote<'_>,
        message: &Value,
        mut headers: HeaderMap,
    ) -> Result<reqwest::Response, Refusal> {
        headers.extend(self.headers.clone());
        let method = message.get("method").and_then(|method| method.as_str()?.parse().ok());
        method.filter(|_| self.is_stateless).map(|method| headers.insert("mcp-method", method));
        let to = self.stream.as_ref().map_or(&remote.server.url, |stream| &stream.endpoint);
        remote
            .web
            .open(
                &remote.reach,
                &remote.server.posting(to, message),
                headers,
                Some(remote.patience),
            )
            .await
    }
}
