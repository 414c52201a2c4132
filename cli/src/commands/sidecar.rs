//! The sidecar in its native profile.

use anyhow::{Context, Result, anyhow};
use purser_compat::connect;
use purser_daemon::{HomeLock, Server, Sidecar, health_route, native_routes};
use serde_json::json;

use crate::args::Common;
use crate::{output, platform};

pub async fn run(common: &Common, port: u16) -> Result<()> {
    let (home, program) = (common.wallet_home()?, std::env::current_exe()?);
    let lock = HomeLock::take(&home)?;
    let lock =
        lock.with_context(|| format!("a sidecar is already running for {}", home.dir().display()))?;
    let sidecar = Sidecar::open(home, lock, &common.unlock().await?, output::warnings())?;
    output::note(sidecar.damage().map(|damage| format!("purser: {damage}")))?;
    let stop = platform::stop_signal()?;
    let server =
        Server::bind(sidecar, port).await.map_err(|why| anyhow!("{why}; try another --port"))?;
    let app = server.app.clone();
    common
        .report(&json!({ "url": app.url }), [format!("The sidecar is listening on {}", app.url)])?;
    let for_scripts = connect::routes(app.clone(), connect::Options { program, shows_mode: false });
    server
        .serve_until(health_route(app.clone()).merge(native_routes(app)).merge(for_scripts), stop)
        .await;
    Ok(())
}
