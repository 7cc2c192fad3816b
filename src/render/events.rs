//! The events of `nexus run` as lines of text.

use std::fmt::Write;

use super::style::{colour, next_line, painted};
use super::{counted, duration, replies, safe, word};
use crate::actions::FailureText;
use crate::ledger::State;
use crate::ledger::{Outcome, Status, named};
use crate::plan::Policy;
use crate::supervisor::{Event, Summary};

/// How much of a failing program's output goes in the stream. `nexus logs` has the rest.
const OUTPUT_LINES: usize = 12;

/// One line for the event, then any detail, indented. Empty where there is nothing to say.
pub fn text(event: &Event) -> String {
    let about = |task, state, what: &str, rest: &str| {
        format!("{task}: {}{}\n", painted(colour(state), what), safe::text(rest).replace('\n', " "))
    };
    let failed = |task, what: &str, failure: &Option<FailureText>, more: &str| {
        let (reason, output) = failure.as_ref().map_or(("", ""), |failure| (&failure.reason, &failure.output));
        let lines: Vec<_> = output.lines().collect();
        let output = safe::indented(&lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n"));
        about(task, State::Failed, what, &format!(". {reason}{more}")) + &output
    };
    match event {
        Event::Queued => "Another nexus run has this run; waiting for it to end.\n".into(),
        Event::Started { run_id, tasks, accepted, jobs } => {
            format!("Running {run_id}: {}, {accepted} accepted, up to {jobs} at once.\n", counted(tasks, "task"))
        }
        Event::NotIsolated { why } => {
            format!("Private views are unavailable ({}), so workers edit the project itself.\n", safe::line(why))
        }
        Event::Launched { task_id, attempt, isolated } => about(
            task_id,
            State::Running,
            "launched",
            &format!(", attempt {attempt}{}", if *isolated { ", in a private view" } else { "" }),
        ),
        Event::WorkerEnded { task_id, outcome, failure, dropped, dropped_ignored, denied_tools } => {
            let mut ended = match outcome {
                Outcome::Completed => about(task_id, State::Running, "worker completed", ""),
                _ => failed(task_id, &format!("worker {}", word(outcome)), failure, ""),
            };
            let ignored = (*dropped_ignored > 0).then(|| counted(dropped_ignored, "ignored file"));
            let all: Vec<_> = (!dropped.is_empty()).then(|| named(dropped)).into_iter().chain(ignored).collect();
            if !all.is_empty() {
                let _ = writeln!(ended, "  Dropped outside its scope: {}", safe::line(&all.join("; ")));
            }
            if !denied_tools.is_empty() {
                let _ = writeln!(ended, "  Denied, as not in allowedTools: {}", safe::line(&named(denied_tools)));
            }
            ended
        }
        Event::Verifying { task_id } => about(task_id, State::Running, "verifying", ""),
        Event::Verified { task_id, status, failure, repeat, new_files } => {
            let more = if *repeat { " Other tasks were using the project, so it gets a free repeat." } else { "" };
            let verified = match status {
                Status::Passed => about(task_id, State::Accepted, "checks passed", ""),
                _ => failed(task_id, &format!("checks {}", word(status)), failure, more),
            };
            verified + &replies::new_files(new_files)
        }
        Event::Settled { task_id, summary } => about(task_id, State::Stale, "settled", &format!(". {summary}")),
        Event::Accepted { task_id, accepted, tasks } => {
            about(task_id, State::Accepted, "accepted", &format!(" ({accepted} of {tasks})"))
        }
        Event::Checkpoint { policy: Policy::Auto, .. } => String::new(),
        Event::Checkpoint { task_id, name, .. } => {
            about(task_id, State::Approval, "checkpoint", &format!(" {name} reached; going on"))
        }
        Event::Paused { task_id, advice } => {
            about(task_id, State::Blocked, "paused", &format!(". {}", advice.sentence()))
        }
        Event::Escalated { task_id, advice } => {
            about(task_id, State::Blocked, "needs a person", &format!(". {}", advice.sentence()))
        }
        Event::Halted { why } => format!("Launching no more workers. {}\n", safe::line(why)),
        Event::Interrupted { next, .. } => {
            format!("Interrupted; the workers have been stopped. {}", next_line(next.as_ref()))
        }
        Event::GateStarted => "Running the gate.\n".into(),
        Event::Finished(summary) => closing(summary),
    }
}

fn closing(summary: &Summary) -> String {
    let Summary { gate, duration_ms, usage, dropped, human_acceptance } = summary;
    let mut text: String = human_acceptance.iter().map(|result| safe::line(result) + "\n").collect();
    for (task, paths) in dropped {
        let _ = writeln!(text, "{task}: writes outside its scope were dropped: {}", safe::line(&named(paths)));
    }
    let _ = write!(
        text,
        "{}Took {}; {} in all",
        replies::gate(gate),
        duration(*duration_ms),
        counted(usage.attempts, "attempt")
    );
    if usage.input_tokens > 0 || usage.output_tokens > 0 {
        let _ = write!(text, "; {} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    }
    text.extend(usage.cost_usd.map(|cost| format!("; ${cost:.4}")));
    text + ".\n"
}
