//! The sidecar's listener, on loopback only.

mod auth;
mod challenge;
mod routes;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use purser_api::Endpoint;
use purser_core::{Refusal, Rule};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::auth::Brake;
use self::challenge::Challenges;
use crate::Sidecar;
use crate::setup::save;

/// How long requests in flight get to finish after a stop.
const GRACE: Duration = Duration::from_secs(5);

pub struct Server {
    listener: TcpListener,
    url: String,
    app: Arc<App>,
}

struct App {
    sidecar: Sidecar,
    brake: Brake,
    challenges: Challenges,
    stopping: CancellationToken,
}

impl Server {
    /// Port 0 takes any free one. Clients find it through the home.
    pub async fn bind(sidecar: Sidecar, port: u16) -> Result<Self, Refusal> {
        let failed = |error| {
            Rule::WalletUnavailable
                .because(format!("cannot listen on port {port}: {error}; try another --port"))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let url = format!("http://{}", listener.local_addr().map_err(failed)?);
        let endpoint = Endpoint { url: url.clone(), pid: std::process::id() };
        save(&sidecar.home.endpoint(), &serde_json::json!(endpoint).to_string())?;
        let (brake, challenges) = (Brake::default(), Challenges::new()?);
        let app = Arc::new(App { sidecar, brake, challenges, stopping: CancellationToken::new() });
        Ok(Self { listener, url, app })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let Self { listener, app, .. } = self;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let stopping = app.stopping.clone().cancelled_owned();
        let serve =
            axum::serve(listener, routes::router(app.clone())).with_graceful_shutdown(stopping);
        let overdue = async {
            stop.await;
            app.stopping.cancel();
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            _ = serve => {}
            () = overdue => {}
            () = work_in_background(&app.sidecar) => {}
        }
        let _ = std::fs::remove_file(app.sidecar.home.endpoint());
        app.sidecar.close().await;
    }
}

/// Never returns.
async fn work_in_background(sidecar: &Sidecar) {
    let mut replaced = sidecar.replaced.subscribe();
    loop {
        let work = async {
            match sidecar.wallet() {
                Ok(wallet) => tokio::join!(wallet.reconcile_forever(), wallet.sweep_forever()).0,
                Err(_) => std::future::pending().await,
            }
        };
        tokio::select! {
            () = work => {}
            _ = replaced.changed() => {}
        }
    }
}
