//! Claude Code, run as `claude -p --output-format stream-json`.

mod anchor;
mod provider;
mod recorded;
mod restrictions;

pub use anchor::rules_missing_for_copies;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Agent, Outlook, RunFolders, push_option};
use crate::error::Result;
use crate::ledger::{AgentReport, Obstacle};
use crate::plan::Execution;
use crate::runner::Job;
use crate::runner::confine::Place;

/// Claude Code retries a refused key ten times, for minutes. An expired login is renewed by the first retry.
const MOST_KEY_RETRIES: u32 = 3;

pub struct ClaudeCode;

impl Agent for ClaudeCode {
    fn arguments(&self, execution: &Execution) -> Vec<String> {
        let mut args = Vec::new();
        args.extend(["-p", "--output-format", "stream-json", "--verbose"].map(String::from));
        args.extend(["--permission-mode", "acceptEdits"].map(String::from));
        // A project's hooks and MCP servers would run unprompted, and a worker may have written them.
        args.extend(["--setting-sources", "user", "--strict-mcp-config"].map(String::from));
        push_option(&mut args, "--model", execution.model.as_ref());
        push_option(&mut args, "--max-turns", execution.max_turns);
        push_option(&mut args, "--max-budget-usd", execution.max_budget_usd);
        if !execution.allowed_tools.is_empty() {
            args.push("--allowedTools".to_owned());
            args.extend(execution.allowed_tools.iter().cloned());
        }
        args
    }

    fn login_variables(&self, execution: &Execution) -> Vec<&'static str> {
        provider::variables(execution)
    }

    fn key_variable(&self) -> &'static str {
        "ANTHROPIC_API_KEY"
    }

    fn read_event(&self, line: &[u8], report: &mut AgentReport) -> Outlook {
        let Ok(event) = serde_json::from_slice::<Event>(line) else { return Outlook::Open };
        if event.session_id.is_some() {
            report.thread_id.clone_from(&event.session_id);
        }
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

    fn state(&self) -> &'static [Place] {
        &[Place {
            program: None,
            variables: &["CLAUDE_CONFIG_DIR"],
            default: Some(".claude"),
            writable: &["./"],
            settings: &["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "skills", "plugins", "local"],
        }]
    }

    fn temporary_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CODE_TMPDIR"]
    }

    fn record_project_settings(&self, execution: &Execution, folders: RunFolders) -> Result<()> {
        recorded::record(execution, folders)
    }

    fn add_project_settings(
        &self,
        job: &mut Job,
        execution: &Execution,
        folders: RunFolders,
        trees: &[PathBuf],
    ) -> Result<()> {
        let restrictions = recorded::restrictions(execution, folders, &job.cwd, trees)?;
        job.args.extend(restrictions.arguments());
        Ok(())
    }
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
    model_usage: HashMap<String, Usage>,
    permission_denials: Vec<Denial>,
}

/// Usage is counted by model, because the top-level `usage` is zero when the budget stops the agent.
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

/// Only this event tells the truth: the exit code and `subtype` each say success for some failures.
fn read_result(event: Event, report: &mut AgentReport) {
    report.input_tokens = 0;
    report.output_tokens = 0;
    for usage in event.model_usage.values() {
        for tokens in [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens] {
            report.input_tokens = report.input_tokens.saturating_add(tokens);
        }
        report.output_tokens = report.output_tokens.saturating_add(usage.output_tokens);
    }
    report.cost_usd = event.total_cost_usd;
    report.denied_tools = event.permission_denials.iter().map(|denial| denial.tool_name.clone()).collect();
    report.completed = event.is_error == Some(false) && event.subtype.as_deref() == Some("success");
    if report.completed {
        report.last_message = event.result;
        report.error = None;
        report.obstacle = None;
        return;
    }
    let error = event.result.as_ref().or(event.errors.first()).or(event.subtype.as_ref());
    let error = error.cloned().unwrap_or_default();
    if let Some(obstacle) = obstacle_in(&event, &error) {
        report.obstacle = Some(obstacle);
    }
    report.error = Some(error);
}

fn obstacle_in(result: &Event, error: &str) -> Option<Obstacle> {
    match result.api_error_status {
        Some(401 | 403) => Some(Obstacle::Authentication),
        Some(402) => Some(Obstacle::Quota),
        Some(429) => Some(Obstacle::RateLimit),
        _ if result.api_error.as_deref() == Some("no_credential") => Some(Obstacle::Authentication),
        _ if error.to_lowercase().contains("credit balance is too low") => Some(Obstacle::Quota),
        _ => None,
    }
}
