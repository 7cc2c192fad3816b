//! The events of `nexus run` as lines of text.

use super::style::{colour, next_line, painted};
use super::words::{self, counted, duration, word};
use super::{findings, replies, safe};
use crate::actions::{Blamed, FailureText};
use crate::ledger::{Outcome, State, Status, named};
use crate::plan::{Policy, TaskId};
use crate::supervisor::{Event, Summary};
use crate::sys;

/// How much of a failing program's output goes in the stream. `nexus logs` has the rest.
const OUTPUT_LINES: usize = 12;

/// One line for the event, then any detail, indented. The text is empty where there is nothing to say.
pub fn text(event: &Event) -> String {
    match event {
        Event::Queued => "Another nexus run has this run; waiting for it to end.\n".into(),
        Event::Started { run_id, tasks, accepted, jobs } => {
            format!("Running {run_id}: {}, {accepted} accepted, up to {jobs} at once.\n", counted(tasks, "task"))
        }
        Event::NotIsolated { why } => {
            format!("Private trees are unavailable ({}), so workers edit the project itself.\n", safe::line(why))
        }
        Event::Launched { task_id, attempt, isolated, fallback } => {
            let with = fallback.as_ref().map(|agent| format!(", with {agent}")).unwrap_or_default();
            let place = if *isolated { ", in a private tree" } else { "" };
            task_line(task_id, State::Running, "launched", &format!(", attempt {attempt}{place}{with}"))
        }
        Event::WorkerEnded { task_id, outcome, failure, dropped, denied_tools, .. } => {
            let mut text = if *outcome == Outcome::Completed {
                task_line(task_id, State::Running, "worker completed", "")
            } else {
                failure_lines(task_id, &format!("worker {}", word(outcome)), failure.as_ref(), "")
            };
            text += &findings::left_out(dropped);
            if !denied_tools.is_empty() {
                text += &format!("  Denied, as not in allowedTools: {}\n", safe::line(&named(denied_tools)));
            }
            text
        }
        Event::Verifying { task_id } => task_line(task_id, State::Running, "verifying", ""),
        Event::Verified { task_id, status, failure, repeat, new_files, flaky, doubts, proof } => {
            let text = if !doubts.is_empty() {
                task_line(task_id, State::Approval, "doubted", ", although its checks passed")
                    + &findings::doubts(doubts)
            } else if *status == Status::Passed {
                let proof = proof.map(|proof| format!(" ({})", word(proof))).unwrap_or_default();
                task_line(task_id, State::Accepted, "checks passed", &proof)
            } else {
                let remark = if *repeat { " Other tasks were at work, so it gets a free repeat." } else { "" };
                failure_lines(task_id, &format!("checks {}", word(status)), failure.as_ref(), remark)
            };
            text + &findings::flaky(flaky.as_ref()) + &findings::new_files(new_files)
        }
        Event::Conflicted { task_id, conflict } => {
            task_line(task_id, State::Stale, "conflict", &format!(". {conflict}"))
        }
        Event::Blamed(Blamed { task_id, broke, sent_back }) => {
            let remedy = if *sent_back { ", so it is sent back" } else { "" };
            task_line(
                task_id,
                State::Failed,
                "broke the gate",
                &format!(". The checks of {} first fail with its work{remedy}.", named(broke)),
            )
        }
        Event::Settled { task_id, summary } => task_line(task_id, State::Stale, "settled", &format!(". {summary}")),
        Event::Accepted { task_id, accepted, tasks } => {
            task_line(task_id, State::Accepted, "accepted", &format!(" ({accepted} of {tasks})"))
        }
        Event::Checkpoint { policy: Policy::Auto, .. } => String::new(),
        Event::Checkpoint { task_id, name, .. } => {
            task_line(task_id, State::Approval, "checkpoint", &format!(" {name} reached; going on"))
        }
        Event::Paused { task_id, advice } => {
            task_line(task_id, State::Blocked, "paused", &format!(". {}", advice.sentence()))
        }
        Event::Escalated { task_id, advice } => {
            task_line(task_id, State::Blocked, "needs a person", &format!(". {}", advice.sentence()))
        }
        Event::Working { .. } => String::new(),
        Event::TurnedAway { why, until: Some(until) } => {
            format!("{} It is tried again at {}.\n", safe::line(why), sys::local_time(*until))
        }
        Event::TurnedAway { why, until: None } => format!("{} Other workers go on.\n", safe::line(why)),
        Event::Stopped { error } => format!("Stopped by an error: {}\n", safe::line(error)),
        Event::Halted { why } => format!("Launching no more workers. {}\n", safe::line(why)),
        Event::Interrupted { next, .. } => {
            format!("Interrupted; the workers have been stopped. {}", next_line(next.as_ref()))
        }
        Event::GateStarted => "Running the gate.\n".into(),
        Event::Finished(summary) => closing(summary),
    }
}

/// The task's id, `what` in the colour of `state`, and then `rest`.
fn task_line(task: &TaskId, state: State, what: &str, rest: &str) -> String {
    let rest = safe::text(rest).replace('\n', " ");
    format!("{task}: {}{rest}\n", painted(colour(state), what))
}

/// A line with the failure's reason and then `remark`, and below it the end of the program's output.
fn failure_lines(task: &TaskId, what: &str, failure: Option<&FailureText>, remark: &str) -> String {
    let reason = failure.map_or("", |failure| &failure.reason);
    let output = failure.map_or("", |failure| &failure.output);
    let lines: Vec<_> = output.lines().collect();
    let last_lines = &lines[lines.len().saturating_sub(OUTPUT_LINES)..];
    task_line(task, State::Failed, what, &format!(". {reason}{remark}")) + &safe::indented(&last_lines.join("\n"))
}

fn closing(summary: &Summary) -> String {
    let Summary { gate, duration_ms, usage, dropped, human_acceptance, commit } = summary;
    let mut text = String::new();
    if let Some(result) = human_acceptance {
        text += &format!("{}\n", safe::line(result));
    }
    for (task, paths) in dropped {
        text += &findings::unpublished_edits(task, paths);
    }
    text += &replies::gate(gate);
    text += &format!("Took {}; {} in all", duration(*duration_ms), counted(usage.attempts, "attempt"));
    for part in words::usage(usage) {
        text += &format!("; {part}");
    }
    text + ".\n" + &next_line(commit.as_ref())
}
