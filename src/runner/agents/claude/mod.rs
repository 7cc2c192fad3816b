//! Claude Code, run as `claude -p --output-format stream-json`.

mod anchor;
mod provider;
mod recorded;
mod restrictions;

pub use anchor::rules_missing_for_copies;
pub(super) use anchor::{pattern_for, unreadable_pattern};

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::obstacles::{obstacle_in, obstacle_of_status};
use super::{Agent, Denial, Outlook, RunFolders, push_option};
use crate::error::Result;
use crate::ledger::{AgentReport, Obstacle, Time};
use crate::plan::Execution;
use crate::runner::Job;
use crate::runner::confine::Place;
use restrictions::{RULE_LISTS, Restrictions};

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
        match event.r#type.as_str() {
            "assistant" => read_message(line, report),
            "rate_limit_event" => read_limit(event.rate_limit_info.unwrap_or_default(), report),
            "result" => {
                read_result(event, report);
                return Outlook::Finished;
            }
            _ => {}
        }
        Outlook::Open
    }

    fn resume(&self, args: &mut Vec<String>, session: &str) {
        args.extend(["--resume".to_owned(), session.to_owned()]);
    }

    fn reports_whole_session(&self) -> bool {
        true
    }

    fn reports_when_interrupted(&self) -> bool {
        true
    }

    fn state(&self) -> &'static [Place] {
        &[Place {
            program: None,
            variables: &["CLAUDE_CONFIG_DIR"],
            default: Some(".claude"),
            writable: &["./", "backups/", "projects/", "session-env/", "sessions/", "shell-snapshots/", "tasks/"],
            renewed_login: Some(".credentials.json"),
            settings: &["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "skills", "plugins", "local"],
        }]
    }

    fn temporary_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CODE_TMPDIR"]
    }

    /// Without the project's settings it skips `CLAUDE.md` too. Both ways of bringing that back obey its deny rules,
    /// for links and imports as well, which reading the files here would not.
    fn add_project_instructions(&self, job: &mut Job) {
        let has = |name: &str| job.cwd.join(name).exists();
        if ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"].into_iter().any(has) {
            job.args.push("--add-dir=.".to_owned());
            job.env.insert("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD".into(), "1".into());
        } else if has("AGENTS.md") {
            job.stdin.extend(b"\nFollow the project's instructions in @AGENTS.md\n");
        }
    }

    fn record_project_settings(&self, execution: &Execution, folders: &RunFolders) -> Result<()> {
        recorded::record(execution, folders)
    }

    fn denials(&self, execution: &Execution, folders: &RunFolders) -> Result<Vec<Denial>> {
        let cwd = execution.cwd_in(folders.project);
        let mut all = recorded::restrictions(execution, folders, &cwd, &[])?;
        // Claude Code passes over a file of the user's that it cannot read.
        all.add(Restrictions::of_user(Some(execution)).unwrap_or_default());
        Ok(RULE_LISTS.iter().flat_map(|list| all.rules(list)).map(|rule| Denial::Rule(rule.to_owned())).collect())
    }

    fn add_project_settings(
        &self,
        job: &mut Job,
        execution: &Execution,
        folders: &RunFolders,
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
    permission_denials: Vec<DeniedCall>,
    rate_limit_info: Option<Limit>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Limit {
    status: String,
    /// In seconds since 1970.
    resets_at: Option<i64>,
}

/// Other events have a `message` of another form.
#[derive(Deserialize)]
struct AssistantEvent {
    message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    content: Vec<Block>,
    usage: MessageUsage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    r#type: String,
    name: String,
    input: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageUsage {
    input_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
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
struct DeniedCall {
    tool_name: String,
}

/// Each block of a reply is an event of its own, with the usage of the whole request. Counting that for tool calls
/// gives an estimate, until the result replaces it.
fn read_message(line: &[u8], report: &mut AgentReport) {
    let Ok(AssistantEvent { message }) = serde_json::from_slice(line) else { return };
    for call in message.content.iter().filter(|block| block.r#type == "tool_use") {
        let subject =
            ["command", "file_path", "pattern", "description"].iter().find_map(|key| call.input[key].as_str());
        report.note_tool_call(format!("{} {}", call.name, subject.unwrap_or_default()).trim_end().to_owned());
        let MessageUsage { input_tokens, cache_read_input_tokens, cache_creation_input_tokens } = message.usage;
        for tokens in [input_tokens, cache_read_input_tokens, cache_creation_input_tokens] {
            report.input_tokens = report.input_tokens.saturating_add(tokens);
        }
    }
}

fn read_limit(limit: Limit, report: &mut AgentReport) {
    let is_rejected = limit.status == "rejected";
    report.obstacle = if is_rejected { Some(Obstacle::Quota) } else { None };
    report.resets_at = match limit.resets_at {
        Some(seconds) if is_rejected => Some(Time(seconds.saturating_mul(1000))),
        Some(_) | None => None,
    };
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
        report.resets_at = None;
        return;
    }
    let error = event.result.as_ref().or(event.errors.first()).or(event.subtype.as_ref());
    let error = error.cloned().unwrap_or_default();
    // A limit that is paid past is announced too, and a result of this kind has a cause of its own.
    if event.subtype.as_deref().is_some_and(|kind| kind.starts_with("error_max")) {
        report.obstacle = None;
    } else if report.obstacle != Some(Obstacle::Quota) {
        report.obstacle = obstacle_of(&event, &error).or(report.obstacle);
    }
    report.error = Some(error);
}

fn obstacle_of(result: &Event, error: &str) -> Option<Obstacle> {
    if result.api_error.as_deref() == Some("no_credential") {
        return Some(Obstacle::Authentication);
    }
    // A used-up quota has the status of a rate limit, or that of a bad request.
    match obstacle_in(error) {
        Some(Obstacle::Quota) => Some(Obstacle::Quota),
        by_message => result.api_error_status.and_then(obstacle_of_status).or(by_message),
    }
}
