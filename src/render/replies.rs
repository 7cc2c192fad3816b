//! The text of the commands that the original does not have.

use std::fmt::Write;

use super::status::headline;
use super::style::{BOLD, colour, command_line, next_line, painted, verdict_word};
use super::{counted, duration, safe};
use crate::actions::starter::{Started, StarterCheck};
use crate::actions::{Amended, CheckReport, Claimed, Done, DoneOutcome, FailureText, Gate, Logs, TaskStatus};
use crate::ledger::State;
use crate::ledger::{Change, Verdict, named};

/// A gate names at most this many tasks that only wait for others.
const MOST_WAITING: usize = 10;

pub fn failure(failure: &FailureText) -> String {
    format!("  {}\n{}", safe::line(&failure.reason), safe::indented(&failure.output))
}

pub fn new_files(paths: &[String]) -> String {
    if paths.is_empty() {
        String::new()
    } else {
        format!("  New files outside every scope: {}\n", safe::line(&named(paths)))
    }
}

pub fn standing(standing: &TaskStatus) -> String {
    headline(standing) + &next_line(standing.advice.next.as_ref())
}

pub fn claimed(claimed: &Claimed) -> String {
    match claimed {
        Claimed::Task(task) => {
            format!("{}\nWhen the work is finished: {}\n", safe::text(&task.brief), safe::line(&task.done.to_string()))
        }
        Claimed::Nothing(report) => format!("No host task is ready.\n{}", super::status::report(report)),
        Claimed::Finished(report) => format!("Every task is accepted.\n{}", next_line(report.next.as_ref())),
    }
}

pub fn done(done: &Done) -> String {
    let (state, verdict) = match done.status {
        DoneOutcome::Accepted => (State::Accepted, "accepted"),
        DoneOutcome::Failed => (State::Failed, "failed"),
        DoneOutcome::AwaitingApproval => (State::Approval, "passed, and waits for approval"),
    };
    let mut text = format!("{}: {}\n", done.task_id, painted(colour(state), verdict));
    text.extend(done.failure.as_ref().map(failure));
    text.push_str(&new_files(&done.new_files));
    text.extend(done.next_attempt_id.map(|_| "A new attempt is open. Repair the work first.\n"));
    text.extend(done.why.as_ref().map(|why| safe::line(why) + "\n"));
    text + &next_line(done.next.as_ref())
}

pub fn started(started: &Started) -> String {
    let mut text = String::new();
    started.written.iter().for_each(|file| _ = writeln!(text, "Wrote {file}"));
    started.kept.iter().for_each(|file| _ = writeln!(text, "Kept {file}, which was there already"));
    let _ = match &started.check {
        Some(StarterCheck::Command(words)) => writeln!(text, "\nThe plan's check is: {}", safe::line(&words.join(" "))),
        Some(StarterCheck::Placeholder) => {
            writeln!(text, "\nNo test command was found, so the plan's check fails until you replace it.")
        }
        None => Ok(()),
    };
    text.push_str(
        "\nTo register the MCP server:\n  claude mcp add --scope project nexus -- nexus mcp\n  \
         codex mcp add nexus -- nexus mcp\n  gemini mcp add nexus nexus mcp\n\nDescribe your tasks in the plan.\n",
    );
    text + &command_line("Next:", &started.next)
}

pub fn amended(amended: &Amended) -> String {
    if amended.changes.is_empty() {
        return format!("Run {} already has this plan and these pins.\n", amended.run_id);
    }
    let mut text = format!("{} run {}:\n", if amended.dry_run { "Would amend" } else { "Amended" }, amended.run_id);
    for change in &amended.changes {
        let line = match change {
            Change::Setting { field } => format!("changed {field}"),
            Change::Added { task } => format!("added task {task}"),
            Change::Removed { task } => format!("removed task {task}"),
            Change::Changed { task, fields, repinned } => {
                let fields = (!fields.is_empty()).then(|| format!("changed {}", fields.join(", ")));
                let pins = (!repinned.is_empty()).then(|| format!("pinned afresh {}", named(repinned)));
                format!("{task}: {}", fields.into_iter().chain(pins).collect::<Vec<_>>().join("; "))
            }
        };
        let _ = writeln!(text, "  {}", safe::line(&line));
    }
    if !amended.to_verify_again.is_empty() {
        let _ = writeln!(text, "To be verified again: {}", named(&amended.to_verify_again));
    }
    text + &next_line(amended.next.as_ref())
}

pub fn checks(report: &CheckReport) -> String {
    let mut text = String::new();
    let mut shown = std::collections::HashSet::new();
    for task in &report.tasks {
        let verdict = if task.passed { Verdict::Passed } else { Verdict::Failed };
        let time = duration(task.checks.iter().map(|check| check.duration_ms).sum());
        let _ = writeln!(text, "{}: {} ({time})", task.task_id, verdict_word(verdict));
        task.problem.iter().for_each(|problem| _ = writeln!(text, "  {}", safe::line(problem)));
        for check in task.checks.iter().filter(|check| !check.passed) {
            // Tasks that share a check share its output.
            let output = if shown.insert(&check.output) { check.output.clone() } else { String::new() };
            text.push_str(&failure(&FailureText {
                reason: format!("Check {} {}: {}", check.id, check.ending, check.command),
                output,
            }));
        }
    }
    let passed = report.tasks.iter().filter(|task| task.passed).count();
    text + &format!("{passed} of {} passed.\n", counted(report.tasks.len(), "task"))
}

pub fn gate(gate: &Gate) -> String {
    let mut open: Vec<_> = gate.tasks.iter().filter(|task| task.status != Verdict::Passed).collect();
    open.sort_by_key(|task| (task.advice.next.is_none(), std::cmp::Reverse(task.status)));
    let shown = open.iter().filter(|task| task.advice.next.is_some()).count() + MOST_WAITING;
    let mut text = String::new();
    let mut outputs = std::collections::HashSet::new();
    for task in open.iter().take(shown) {
        let _ = writeln!(text, "{}: {}. {}", task.task_id, verdict_word(task.status), safe::line(&task.advice.why));
        // Tasks that share their checks share the output.
        if outputs.insert(&task.output) {
            text.push_str(&safe::indented(&task.output));
        }
        text.extend(task.advice.next.as_ref().map(|next| format!("  {}", next_line(Some(next)))));
    }
    if open.len() > shown {
        let _ = writeln!(text, "{} more wait on those.", open.len() - shown);
    }
    let passed = gate.tasks.len() - open.len();
    let how = if !open.is_empty() {
        ""
    } else if gate.final_tree {
        ", and passing on the final tree"
    } else {
        ", on the recorded evidence"
    };
    let tasks = counted(gate.tasks.len(), "task");
    text + &format!(
        "Gate {} for {}: {passed} of {tasks} accepted and current{how}.\n",
        verdict_word(gate.status),
        gate.run_id
    )
}

pub fn logs(logs: &Logs) -> String {
    let mut text = String::new();
    for section in &logs.sections {
        let _ = writeln!(
            text,
            "{BOLD}== attempt {}, {}: {}{BOLD:#}",
            logs.attempt,
            section.source,
            safe::line(&section.ending)
        );
        for stream in [&section.stdout, &section.stderr].into_iter().filter(|stream| !stream.is_empty()) {
            let _ = writeln!(text, "{}", safe::text(stream).trim_end_matches('\n'));
        }
    }
    if text.is_empty() {
        format!("Nothing has been run for attempt {} of {}.\n", logs.attempt, logs.task_id)
    } else {
        text
    }
}
