//! `/mcp/`. The sidecar holds no MCP code: it starts a keyless server for each agent that calls, and
//! passes the traffic through.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::{ACCEPT, ALLOW, AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use purser_api::client_builder;
use purser_core::text::with_causes;
use purser_core::{AgentId, Rule};
use purser_daemon::{Agent, Failure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio::sync::Mutex;
use tokio::time::timeout;
use url::Url;

use super::{SETTINGS_TOOL, Shared};
use crate::child;

const TIME_TO_START: Duration = Duration::from_secs(20);
/// As in a provisioned workspace.
const CALL_SECONDS: &str = "300";

#[derive(Default)]
pub struct Servers(Mutex<HashMap<AgentId, Server>>);

struct Server {
    /// It ends when its standard input does, however this process ends.
    child: Child,
    authorization: HeaderValue,
    url: Url,
    http: reqwest::Client,
}

pub async fn pass_through(
    Agent(_, agent): Agent,
    State(shared): State<Shared>,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Failure> {
    let failed = |error: &(dyn std::error::Error + 'static)| {
        Rule::WalletUnavailable.because(format!("the MCP server failed: {}", with_causes(error)))
    };
    let authorization = headers.get(AUTHORIZATION).cloned().unwrap_or(HeaderValue::from_static(""));
    let (http, url) =
        server_for(&shared, agent, authorization).await.map_err(|error| failed(&error))?;
    let sent = http.request(method, url).headers(of_mcp(&headers)).body(body).send().await;
    let answer = sent.map_err(|error| failed(&error))?;
    let (status, headers) = (answer.status(), of_mcp(answer.headers()));
    let chunks = stream::try_unfold(answer, async |mut answer| {
        Ok::<_, reqwest::Error>(answer.chunk().await?.map(|chunk| (chunk, answer)))
    });
    Ok((status, headers, Body::from_stream(chunks)).into_response())
}

fn of_mcp(headers: &HeaderMap) -> HeaderMap {
    let passes = |name: &HeaderName| {
        [ACCEPT, ALLOW, AUTHORIZATION, CONTENT_TYPE].contains(name)
            || name.as_str().starts_with("mcp-")
    };
    headers
        .iter()
        .filter(|(name, _)| passes(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

async fn server_for(
    shared: &Shared,
    agent: AgentId,
    authorization: HeaderValue,
) -> io::Result<(reqwest::Client, Url)> {
    let mut servers = shared.servers.0.lock().await;
    if let Some(server) = servers.get_mut(&agent)
        && server.authorization == authorization
        && server.child.try_wait()?.is_none()
    {
        return Ok((server.http.clone(), server.url.clone()));
    }
    let server = timeout(TIME_TO_START, start(shared, authorization)).await??;
    let way = (server.http.clone(), server.url.clone());
    servers.insert(agent, server);
    Ok(way)
}

/// It is given the token on standard input, and answers with its URL.
async fn start(
    Shared { app, options, .. }: &Shared,
    authorization: HeaderValue,
) -> io::Result<Server> {
    let mut child = child::command(&options.program)
        .args(["mcp", "--http", "--home"])
        .arg(app.sidecar.home.dir())
        .env("PURSER_URL", &app.url)
        .env("PURSER_CALL_SECONDS", CALL_SECONDS)
        .env(SETTINGS_TOOL, if options.shows_mode { "1" } else { "" })
        .env_remove("PURSER_TOKEN_FILE")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (input, output) =
        child.stdin.as_mut().zip(child.stdout.as_mut()).ok_or(io::ErrorKind::BrokenPipe)?;
    let token = authorization.as_bytes().strip_prefix(b"Bearer ").unwrap_or_default();
    input.write_all(&[token, b"\n"].concat()).await?;
    let mut line = String::new();
    BufReader::new(output).read_line(&mut line).await?;
    let url = line.trim().parse().ok().filter(|url: &Url| url.host_str() == Some("127.0.0.1"));
    let url = url.ok_or_else(|| io::Error::other("it did not start"))?;
    let http = client_builder(&url).build().map_err(io::Error::other)?;
    Ok(Server { child, authorization, url, http })
}
