//! `claude -p --output-format stream-json`.

use serde::Deserialize;

use super::{Outlook, option};
use crate::ledger::{AgentReport, Obstacle};
use crate::plan::Execution;

/// Claude Code retries a refused key ten times, for minutes. An expired login is renewed by the first retry.
const MOST_KEY_RETRIES: u32 = 3;

pub fn arguments(execution: &Execution) -> Vec<String> {
    let stream = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"];
    // A project's hooks and MCP servers would run unprompted, and a worker may have written them.
    let trust = ["--setting-sources", "user", "--strict-mcp-config"];
    (stream.into_iter().chain(trust).map(str::to_owned))
        .chain(option("--model", execution.model.as_ref()))
        .chain(option("--max-turns", execution.max_turns))
        .chain(option("--max-budget-usd", execution.max_budget_usd))
        .chain(execution.allowed_tools.first().map(|_| "--allowedTools".to_owned()))
        .chain(execution.allowed_tools.iter().cloned())
        .collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    subtype: Option<String>,
    session_id: Option<String>,
    is_error: Option<bool>,
    result: Option<String>,
    errors: Vec<String>,
    api_error_status: Option<u32>,
    api_error: Option<String>,
    /// These two belong to `api_retry`.
    attempt: u32,
    error_status: Option<u32>,
    total_cost_usd: Option<f64>,
    #[serde(rename = "modelUsage")]
    model_usage: std::collections::HashMap<String, Usage>,
    permission_denials: Vec<Denial>,
}

/// By model. The top-level `usage` is zero when the budget stops the agent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    input_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
    output_tokens: u64,
}

#[derive(Deserialize)]
struct Denial {
    tool_name: String,
}

pub(super) fn read_event(line: &[u8], report: &mut AgentReport) -> Outlook {
    let Ok(mut event) = serde_json::from_slice::<Event>(line) else { return Outlook::Open };
    report.thread_id = event.session_id.take().or(report.thread_id.take());
    let retries_key = event.subtype.as_deref() == Some("api_retry") && event.error_status == Some(401);
    if retries_key && event.attempt >= MOST_KEY_RETRIES {
        report.error = Some(format!("Its key was refused {} times (401).", event.attempt));
        report.obstacle = Some(Obstacle::Authentication);
        return Outlook::Futile;
    }
    if event.r#type == "result" {
        read_result(event, report);
    }
    Outlook::Open
}

/// Only this event tells the truth: the exit code and `subtype` each say success for some failures.
fn read_result(event: Event, report: &mut AgentReport) {
    let usages = || event.model_usage.values();
    let input = usages()
        .flat_map(|usage| [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens]);
    report.input_tokens = input.fold(0, u64::saturating_add);
    report.output_tokens = usages().map(|usage| usage.output_tokens).fold(0, u64::saturating_add);
    report.cost_usd = event.total_cost_usd;
    report.denied_tools = event.permission_denials.into_iter().map(|denial| denial.tool_name).collect();
    report.completed = event.is_error == Some(false) && event.subtype.as_deref() == Some("success");
    if report.completed {
        (report.last_message, report.error, report.obstacle) = (event.result, None, None);
        return;
    }
    let error = event.result.or(event.errors.into_iter().next()).or(event.subtype).unwrap_or_default();
    report.obstacle = match event.api_error_status {
        Some(401 | 403) => Some(Obstacle::Authentication),
        Some(402) => Some(Obstacle::Quota),
        Some(429) => Some(Obstacle::RateLimit),
        _ if event.api_error.as_deref() == Some("no_credential") => Some(Obstacle::Authentication),
        _ => error.to_lowercase().contains("credit balance is too low").then_some(Obstacle::Quota).or(report.obstacle),
    };
    report.error = Some(error);
}
