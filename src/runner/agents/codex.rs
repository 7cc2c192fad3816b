//! `codex exec --json`.

use serde::Deserialize;

use super::Outlook;
use crate::ledger::{AgentReport, Obstacle};
use crate::plan::{Execution, Sandbox};

pub fn arguments(execution: &Execution) -> Vec<String> {
    let sandbox = if execution.sandbox == Some(Sandbox::WorkspaceWrite) { "workspace-write" } else { "read-only" };
    // Newer versions ignore `-a never`, and older ones drop every `-c` if one follows `exec`.
    let approvals = ["-a", "never", "-c", "approval_policy=\"never\""];
    let exec =
        ["exec", "--json", "--color", "never", "--sandbox", sandbox, "--skip-git-repo-check", "--ignore-user-config"];
    let fixed = approvals.into_iter().chain(exec).map(str::to_owned);
    fixed.chain(super::option("--model", execution.model.as_ref())).chain(["-".to_owned()]).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    thread_id: Option<String>,
    message: Option<String>,
    code: Option<String>,
    error: Option<Failure>,
    item: Option<Item>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
struct Failure {
    message: Option<String>,
    code: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    r#type: Option<String>,
    text: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

pub(super) fn read_event(line: &[u8], report: &mut AgentReport) -> Outlook {
    let Ok(event) = serde_json::from_slice::<Event>(line) else { return Outlook::Open };
    match event.r#type.as_str() {
        "thread.started" => report.thread_id = event.thread_id.filter(|id| !id.is_empty()),
        "item.completed" => {
            let message = event.item.filter(|item| item.r#type.as_deref() == Some("agent_message"));
            report.last_message = message.and_then(|item| item.text).or(report.last_message.take());
        }
        // An error that the turn outlives was a dropped connection that Codex retried.
        "turn.completed" => {
            let usage = event.usage.unwrap_or_default();
            report.input_tokens = report.input_tokens.saturating_add(usage.input_tokens);
            report.output_tokens = report.output_tokens.saturating_add(usage.output_tokens);
            (report.completed, report.error, report.obstacle) = (report.thread_id.is_some(), None, None);
        }
        "error" | "turn.failed" => {
            let failure = event.error.unwrap_or(Failure { message: event.message, code: event.code });
            let asks =
                failure.code.as_deref() == Some("approval_required") || report.obstacle == Some(Obstacle::Approval);
            let message = failure.message.or(failure.code).unwrap_or_else(|| "no reason given".into());
            report.obstacle = if asks { Some(Obstacle::Approval) } else { obstacle_in(&message) };
            (report.completed, report.error) = (false, Some(message));
        }
        _ => {}
    }
    Outlook::Open
}

/// Codex's errors carry nothing but their message.
fn obstacle_in(message: &str) -> Option<Obstacle> {
    let message = message.to_lowercase();
    let signs = [
        ("401 unauthorized", Obstacle::Authentication),
        ("token could not be refreshed", Obstacle::Authentication),
        ("usage limit", Obstacle::Quota),
        ("quota exceeded", Obstacle::Quota),
        ("429 too many requests", Obstacle::RateLimit),
    ];
    signs.into_iter().find(|(sign, _)| message.contains(sign)).map(|(_, obstacle)| obstacle)
}
