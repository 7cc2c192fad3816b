//! The text of the commands that `bmad-plus nexus` does not have.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::style::{BOLD, colour, command_line, next_line, painted, verdict_word};
use super::words::{counted, duration, word};
use super::{findings, safe, status};
use crate::actions::{Amended, CheckReport, Claimed, Done, DoneOutcome, FailureText, Gate, Logs, TaskStatus, Verified};
use crate::actions::{Committed, Undone, Widened};
use crate::command::Suggestion;
use crate::ledger::{Change, State, Verdict, named};
use crate::plan::TaskId;
use crate::workflows::starter::{Started, StarterCheck};

/// A gate names at most this many tasks that only wait for others.
const MOST_WAITING: usize = 10;

/// The state that a command has left a task in, and what to do next.
pub fn task_status(task: &TaskStatus) -> String {
    status::headline(task)
        + &findings::doubts(&task.doubts)
        + &findings::explanation(task.explanation.as_deref())
        + &findings::left_out(&task.left_out)
        + &next_line(task.advice.next.as_ref())
}

pub fn claimed(claimed: &Claimed) -> String {
    match claimed {
        Claimed::Task(task) => {
            format!("{}\nWhen the work is finished: {}\n", safe::text(&task.brief), safe::line(&task.done.to_string()))
        }
        // Other tasks may be ready when the one that was asked for is not.
        Claimed::Nothing(report) if report.counts.contains_key(&State::Ready) => {
            format!("Nothing was claimed.\n{}", status::report(report))
        }
        Claimed::Nothing(report) => format!("No task is ready to claim.\n{}", status::report(report)),
        Claimed::Finished(report) => format!("Every task is accepted.\n{}", status::next_step(report)),
    }
}

pub fn done(done: &Done) -> String {
    let (state, verdict) = match done.status {
        DoneOutcome::Accepted => (State::Accepted, "accepted"),
        DoneOutcome::Failed => (State::Failed, "failed"),
        DoneOutcome::Doubted => (State::Failed, "passed, but is doubted"),
        DoneOutcome::Blocked => (State::Blocked, "blocked"),
        DoneOutcome::AwaitingApproval => (State::Approval, "passed, and waits for approval"),
    };
    let mut text = format!("{}: {}\n", done.task_id, painted(colour(state), verdict));
    if let Some(failure) = &done.failure {
        text += &findings::failure(failure);
    }
    text += &findings::doubts(&done.doubts);
    text += &findings::flaky(done.flaky.as_ref());
    text += &findings::new_files(&done.new_files);
    text += &findings::left_out(&done.left_out);
    text += &findings::later_edits(&done.later_edits);
    if let Some(brief) = &done.brief {
        text += &format!("A new attempt is open, in a new folder.\n\n{}\n", safe::text(brief));
    } else if done.status == DoneOutcome::Doubted {
        text += "A new attempt is open. Fix the work, or say in --summary why the task needs this, for a person to decide.\n";
    } else if done.next_attempt_id.is_some() {
        text += "A new attempt is open. Repair the work first.\n";
    }
    if let Some(why) = &done.why {
        text += &format!("{}\n", safe::line(why));
    }
    text + &next_line(done.next.as_ref())
}

pub fn committed(committed: &Committed) -> String {
    let mut text = String::new();
    for commit in &committed.commits {
        text += &format!("{:.12} {}\n", commit.id, safe::line(&commit.subject));
    }
    text + &format!("Made {}, and closed run {}.\n", counted(committed.commits.len(), "commit"), committed.run_id)
}

pub fn undone(undone: &Undone) -> String {
    if undone.tasks.is_empty() {
        return "That has been undone already.\n".into();
    }
    let mut text = format!("Undone: {}\n", named(&undone.tasks));
    if !undone.files.is_empty() {
        text += &format!("  Taken out of {}\n", safe::line(&named(&undone.files)));
    }
    text + &next_line(undone.next.as_ref())
}

pub fn retries_granted(tasks: &[TaskId], next: Option<&Suggestion>) -> String {
    let text = if tasks.is_empty() {
        "No task has failed.\n".into()
    } else {
        format!("May be tried again: {}\n", named(tasks))
    };
    text + &next_line(next)
}

/// The reply to `init`.
pub fn started(started: &Started) -> String {
    let mut text = String::new();
    for file in &started.written {
        text += &format!("Wrote {file}\n");
    }
    for file in &started.kept {
        text += &format!("Kept {file}, which was there already\n");
    }
    match &started.check {
        Some(StarterCheck::Command(words)) => {
            text += &format!("\nThe plan's check is: {}\n", safe::line(&words.join(" ")));
        }
        Some(StarterCheck::Placeholder) => {
            text += "\nNo test command was found, so the plan's check fails until you replace it.\n";
        }
        None => {}
    }
    let server = format!("{} mcp", started.launcher);
    text += "\nTo register the MCP server:\n";
    text += &format!("  claude mcp add --scope project nexus -- {server}\n");
    text += &format!("  codex mcp add nexus -- {server}\n");
    text += &format!("  gemini mcp add nexus {server}\n");
    text += "\nDescribe your tasks in the plan.\n";
    text + &command_line("Next:", &started.next)
}

pub fn amended(amended: &Amended) -> String {
    if amended.changes.is_empty() {
        return format!("Run {} already has this plan and these pins.\n", amended.run_id);
    }
    let verb = if amended.dry_run { "Would amend" } else { "Amended" };
    let mut text = format!("{verb} run {}:\n", amended.run_id);
    for change in &amended.changes {
        text += &format!("  {}\n", safe::line(&change_in_words(change)));
    }
    if !amended.to_verify_again.is_empty() {
        text += &format!("To be verified again: {}\n", named(&amended.to_verify_again));
    }
    text + &next_line(amended.next.as_ref())
}

pub fn widened(widened: &Widened) -> String {
    let granted = safe::line(&named(&widened.granted));
    let Some(task) = &widened.task else {
        return format!("Would grant {granted}\n");
    };
    let mut text = format!("Granted {granted}\n{}", status::headline(task));
    if let Some(failure) = &widened.failure {
        text += &safe::indented(&failure.output);
    }
    text += &findings::doubts(&task.doubts);
    text + &findings::left_out(&task.left_out) + &next_line(widened.amended.next.as_ref())
}

fn change_in_words(change: &Change) -> String {
    match change {
        Change::Setting { field } => format!("changed {field}"),
        Change::Repinned { program } => format!("setup: pinned again {program}"),
        Change::Added { task } => format!("added task {task}"),
        Change::Removed { task } => format!("removed task {task}"),
        Change::Changed { task, fields, repinned } => {
            let mut parts = Vec::new();
            if !fields.is_empty() {
                parts.push(format!("changed {}", fields.join(", ")));
            }
            if !repinned.is_empty() {
                parts.push(format!("pinned again {}", named(repinned)));
            }
            format!("{task}: {}", parts.join("; "))
        }
    }
}

/// The reply to `check`.
pub fn checks(report: &CheckReport) -> String {
    let mut text = String::new();
    let mut printed_outputs = HashSet::new();
    for task in &report.tasks {
        let verdict = if task.passed { Verdict::Passed } else { Verdict::Failed };
        let time = duration(task.checks.iter().map(|check| check.duration_ms).sum());
        text += &format!("{}: {} ({time})\n", task.task_id, verdict_word(verdict));
        if let Some(problem) = &task.problem {
            text += &format!("  {}\n", safe::line(problem));
        }
        for check in task.checks.iter().filter(|check| !check.passed) {
            let reason = format!("Check {} {}: {}", check.id, check.ending, check.command);
            // Tasks that share their checks have the same output, which is printed once.
            let is_new = printed_outputs.insert(&check.output);
            let output = if is_new { check.output.clone() } else { String::new() };
            text += &findings::failure(&FailureText { reason, output });
        }
    }
    let passed = report.tasks.iter().filter(|task| task.passed).count();
    text + &format!("{passed} of {} passed.\n", counted(report.tasks.len(), "task"))
}

/// What `refresh` prints each time it has verified a task.
pub fn refreshed(verified: &Verified) -> String {
    let Some(verification) = verified.run.verification(verified.task) else {
        return String::new();
    };
    let task_id = &verified.run.task(verified.task).id;
    let accepted = if verified.run.is_accepted(verified.task) { ", and accepted again" } else { "" };
    let mut text = format!("{task_id}: {}{accepted}\n", word(verification.status));
    if let Some(failure) = &verified.failure {
        text += &findings::failure(failure);
    }
    text
}

pub fn gate(gate: &Gate) -> String {
    let mut not_passed: Vec<_> = gate.tasks.iter().filter(|task| task.status != Verdict::Passed).collect();
    // Tasks that someone can act on come first, and among them the worst verdict.
    not_passed.sort_by_key(|task| (task.advice.next.is_none(), Reverse(task.status)));
    let actionable = not_passed.iter().filter(|task| task.advice.next.is_some()).count();
    let most_listed = actionable + MOST_WAITING;

    let mut text = String::new();
    let mut printed_outputs = HashSet::new();
    for task in not_passed.iter().take(most_listed) {
        text += &format!("{}: {}. {}\n", task.task_id, verdict_word(task.status), safe::line(&task.advice.why));
        // Tasks that share their checks have the same output, which is printed once.
        if printed_outputs.insert(&task.output) {
            text += &safe::indented(&task.output);
        }
        if let Some(next) = &task.advice.next {
            text += &format!("  {}", next_line(Some(next)));
        }
    }
    if not_passed.len() > most_listed {
        text += &format!("{} more wait on those.\n", not_passed.len() - most_listed);
    }

    let verdict = verdict_word(gate.status);
    let passed = gate.tasks.len() - not_passed.len();
    let total = counted(gate.tasks.len(), "task");
    let grounds = if !not_passed.is_empty() {
        ""
    } else if gate.final_tree {
        ", and passing on the final tree"
    } else {
        ", on the recorded evidence"
    };
    text + &format!("Gate {verdict} for {}: {passed} of {total} accepted and current{grounds}.\n", gate.run_id)
}

pub fn logs(logs: &Logs) -> String {
    if logs.sections.is_empty() {
        return format!("Nothing has been run for attempt {} of {}.\n", logs.attempt, logs.task_id);
    }
    let mut text = String::new();
    for section in &logs.sections {
        let ending = safe::line(&section.ending);
        text += &format!("{BOLD}== attempt {}, {}: {ending}{BOLD:#}\n", logs.attempt, section.source);
        for stream in [&section.stdout, &section.stderr] {
            if !stream.is_empty() {
                text += &format!("{}\n", safe::text(stream).trim_end_matches('\n'));
            }
        }
    }
    text
}
