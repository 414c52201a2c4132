//! Prometheus text, version 0.0.4. Amounts are in each asset's smallest unit.

use std::fmt::{Display, Write};

use purser_api::{Budget, Status};

pub fn render(status: &Status, unauthorized: u64) -> String {
    let mut text = Text(String::new());
    text.plain("up", "gauge", "The sidecar is serving.", 1);
    text.plain("frozen", "gauge", "Nothing can be signed.", u8::from(status.frozen.is_some()));
    text.plain(
        "pending_approvals",
        "gauge",
        "Payments that wait for the operator.",
        status.pending,
    );
    text.plain(
        "unauthorized_requests_total",
        "counter",
        "Failed logins since the start.",
        unauthorized,
    );
    text.by_budget(status, "daily_spent", "Spent or held in the last 24 hours.", |b| b.daily_spent);
    text.by_budget(status, "daily_max", "The agent's cap for 24 hours.", |b| b.daily_max);
    text.by_budget(status, "over_budget", "A cap was lowered below what is spent.", |b| {
        u8::from(b.over_budget)
    });
    text.0
}

struct Text(String);

impl Text {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP purser_{name} {help}\n# TYPE purser_{name} {kind}");
    }

    fn plain(&mut self, name: &str, kind: &str, help: &str, value: impl Display) {
        self.family(name, kind, help);
        let _ = writeln!(self.0, "purser_{name} {value}");
    }

    /// Names of agents and assets were parsed to hold nothing that needs escaping.
    fn by_budget<T: Display>(
        &mut self,
        status: &Status,
        name: &str,
        help: &str,
        value: fn(&Budget) -> T,
    ) {
        self.family(name, "gauge", help);
        for (agent, budgets) in &status.agents {
            for (asset, budget) in &budgets.assets {
                let labels = format!("agent=\"{agent}\",asset=\"{asset}\"");
                let _ = writeln!(self.0, "purser_{name}{{{labels}}} {}", value(budget));
            }
        }
    }
}
