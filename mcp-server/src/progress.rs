//! Passing a seller's progress on to our own caller.

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// A seller that reports faster than this is read has some reports skipped.
const MOST_UNSENT: usize = 64;

/// Runs `work`, and sends the reports that it is given before its result.
pub async fn relayed<T>(
    request: &RequestContext<RoleServer>,
    is_wanted: bool,
    work: impl AsyncFnOnce(Option<mpsc::Sender<Value>>) -> T,
) -> T {
    let Some(token) = request.meta.get_progress_token().filter(|_| is_wanted) else {
        return work(None).await;
    };
    let (sender, mut reports) = mpsc::channel(MOST_UNSENT);
    let mut work = std::pin::pin!(work(Some(sender)));
    loop {
        let report: Value = tokio::select! {
            biased;
            Some(report) = reports.recv() => report,
            result = &mut work => return result,
        };
        let message = report
            .get("message")
            .and_then(Value::as_str)
            .map(|text| purser_core::text::harmless(&purser_core::text::clipped(text, 300)));
        let ours = json!({ "progressToken": token, "progress": report.get("progress"), "total": report.get("total"), "message": message });
        if let Ok(ours) = serde_json::from_value::<ProgressNotificationParam>(ours) {
            let _ = request.peer.notify_progress(ours).await;
        }
    }
}
