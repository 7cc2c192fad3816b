//! Codex, run as `codex exec --json`.

mod provider;
mod sandbox;

use std::io;

use serde::Deserialize;

use super::obstacles::{obstacle_in, reset_in};
use super::{Agent, Outlook, push_option};
use crate::ledger::{AgentReport, Obstacle};
use crate::plan::{Execution, Sandbox};
use crate::runner::Job;
use crate::runner::confine::{OwnSandbox, Place};
use crate::runner::mask::Mask;

pub struct Codex;

impl Agent for Codex {
    fn arguments(&self, execution: &Execution) -> Vec<String> {
        let sandbox = match execution.sandbox {
            Some(Sandbox::WorkspaceWrite) => "workspace-write",
            Some(Sandbox::ReadOnly) | None => "read-only",
        };
        let mut args = Vec::new();
        for (key, value) in execution.flat_config() {
            // The plan's reader has refused what TOML cannot hold.
            if let Ok(value) = toml::Value::try_from(value) {
                args.extend(["-c".to_owned(), format!("{key}={value}")]);
            }
        }
        // Newer versions ignore `-a never`, and older ones drop every `-c` if one follows `exec`.
        args.extend(["-a", "never", "-c", "approval_policy=\"never\""].map(String::from));
        args.extend(["exec", "--json", "--color", "never", "--sandbox", sandbox].map(String::from));
        args.extend(["--skip-git-repo-check", "--ignore-user-config"].map(String::from));
        push_option(&mut args, "--model", execution.model.as_ref());
        // This stands for the prompt on standard input.
        args.push("-".to_owned());
        args
    }

    fn login_variables(&self, _: &Execution) -> Vec<&'static str> {
        vec!["CODEX_HOME", "CODEX_API_KEY", "CODEX_CA_CERTIFICATE"]
    }

    fn key_variable(&self) -> &'static str {
        "CODEX_API_KEY"
    }

    fn read_event(&self, line: &[u8], report: &mut AgentReport) -> Outlook {
        let Ok(event) = serde_json::from_slice::<Event>(line) else { return Outlook::Open };
        match event.r#type.as_str() {
            "thread.started" => report.thread_id = event.thread_id.filter(|id| !id.is_empty()),
            "item.started" | "item.completed" => read_item(event, report),
            "turn.completed" => {
                read_completion(event, report);
                return Outlook::Finished;
            }
            "turn.failed" => {
                read_failure(event, report);
                return Outlook::Finished;
            }
            "error" => {
                let was_waiting = is_waiting_for_network(report);
                read_failure(event, report);
                // It would go on like this for ever, holding its slot and telling nobody.
                if was_waiting && is_waiting_for_network(report) {
                    return Outlook::Futile;
                }
            }
            _ => {}
        }
        Outlook::Open
    }

    fn resume(&self, args: &mut Vec<String>, session: &str) {
        // The last argument stands for the prompt.
        let prompt = args.pop();
        args.extend(["resume".to_owned(), session.to_owned()]);
        args.extend(prompt);
    }

    fn reports_whole_session(&self) -> bool {
        true
    }

    fn state(&self) -> &'static [Place] {
        &[Place {
            program: None,
            variables: &["CODEX_HOME"],
            default: Some(".codex"),
            writable: &["./", ".tmp/", "log/", "sessions/", "shell_snapshots/", "tmp/"],
            renewed_login: None,
            settings: &["config.toml", "AGENTS.md", "hooks.json", "rules", "prompts", "packages"],
        }]
    }

    fn own_sandbox(&self) -> Option<&'static OwnSandbox> {
        Some(&sandbox::OWN_SANDBOX)
    }

    fn add_user_settings(&self, job: &mut Job, mask: &mut Mask) -> io::Result<()> {
        provider::carry_over(job, mask)
    }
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
    command: Option<String>,
    #[serde(default)]
    changes: Vec<FileChange>,
}

#[derive(Deserialize)]
struct FileChange {
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

fn read_item(event: Event, report: &mut AgentReport) {
    let Some(item) = event.item else { return };
    match item.r#type.as_deref().unwrap_or_default() {
        "agent_message" if item.text.is_some() => report.last_message = item.text,
        "agent_message" | "reasoning" | "error" | "todo_list" => {}
        // Some calls are reported as they start, and again as they end.
        kind => {
            let edited = item.changes.first().map(|change| format!("Edit {}", change.path));
            let action = item.command.or(edited).unwrap_or_else(|| kind.to_owned());
            if event.r#type == "item.started" || report.last_action.as_ref() != Some(&action) {
                report.note_tool_call(action);
            }
            // An error that it has got past no longer speaks for it.
            if report.obstacle != Some(Obstacle::Approval) {
                report.error = None;
                report.obstacle = None;
            }
        }
    }
}

fn is_waiting_for_network(report: &AgentReport) -> bool {
    report.error.as_ref().is_some_and(|error| error.contains("waiting for network"))
}

fn read_completion(event: Event, report: &mut AgentReport) {
    let usage = event.usage.unwrap_or_default();
    report.input_tokens = report.input_tokens.saturating_add(usage.input_tokens);
    report.output_tokens = report.output_tokens.saturating_add(usage.output_tokens);
    report.completed = report.thread_id.is_some();
    // An error that the turn outlives was a dropped connection that Codex retried.
    report.error = None;
    report.obstacle = None;
}

fn read_failure(event: Event, report: &mut AgentReport) {
    let failure = event.error.unwrap_or(Failure { message: event.message, code: event.code });
    let wants_approval = failure.code.as_deref() == Some("approval_required");
    let message = failure.message.or(failure.code).unwrap_or_else(|| "no reason given".into());
    if wants_approval {
        report.obstacle = Some(Obstacle::Approval);
    } else if report.obstacle != Some(Obstacle::Approval) {
        report.obstacle = obstacle_in(&message);
        report.resets_at = reset_in(&message, &jiff::ZonedDateTime::now());
    }
    report.completed = false;
    report.error = Some(message);
}
