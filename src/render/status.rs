//! `status` as text.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::style::{BOLD, colour, next_line, painted, state_word, verdict_word};
use super::{counted, duration, safe, word};
use crate::actions::{GateSummary, RunSummary, StatusReport, TaskDetail, TaskStatus};
use crate::ledger::State;
use crate::ledger::named;

pub fn state_name(state: State) -> String {
    if state == State::Approval { "awaiting approval".into() } else { word(state) }
}

fn counts(counts: &BTreeMap<State, usize>) -> String {
    let one = |(&state, count): (&State, &usize)| painted(colour(state), format_args!("{count} {}", state_name(state)));
    counts.iter().rev().map(one).collect::<Vec<_>>().join(", ")
}

/// The counts without colour.
pub fn counts_in_words(of: &BTreeMap<State, usize>) -> String {
    safe::line(&counts(of))
}

pub fn last_gate(gate: &GateSummary, verdict: String) -> String {
    let failed =
        if gate.failed.is_empty() { String::new() } else { format!("; checks failed for {}", named(&gate.failed)) };
    format!("Last gate: {verdict} at {}{failed}", gate.at)
}

pub fn report(report: &StatusReport) -> String {
    let mut text =
        format!("{BOLD}{}{BOLD:#}: {}; {}\n", report.run_id, counted(report.total, "task"), counts(&report.counts));
    let width = report.tasks.iter().map(|task| task.task_id.as_str().len()).max().unwrap_or(0).min(24);
    for TaskStatus { task_id, state, advice } in &report.tasks {
        let label = painted(colour(*state), format_args!("{:8}", word(state)));
        let _ = writeln!(text, "  {label} {task_id:width$}  {}", safe::line(&advice.why));
        let pressing = *state <= State::Approval && advice.next != report.next;
        if pressing && let Some(next) = &advice.next {
            let whose = if next.for_person { "For a person: " } else { "" };
            let _ = writeln!(text, "  {:8} {:width$}  {whose}{}", "", "", safe::line(&next.to_string()));
        }
    }
    if report.omitted > 0 {
        let _ = writeln!(text, "  and {} more; nexus status {} --all lists them", report.omitted, report.run_id);
    }
    if let Some(gate) = &report.gate {
        let _ = writeln!(text, "{}", last_gate(gate, verdict_word(gate.verdict)));
    }
    text + &next_line(report.next.as_ref())
}

pub fn overview(runs: &[RunSummary]) -> String {
    let line = |run: &RunSummary| {
        format!(
            "{BOLD}{}{BOLD:#}: {}\n",
            run.run_id,
            run.error.as_deref().map_or_else(|| counts(&run.counts), safe::line)
        )
    };
    match runs {
        [] => "There are no runs here.\nNext: nexus init, or nexus create --plan FILE\n".into(),
        _ => runs.iter().map(line).collect::<String>() + "Next: nexus status RUN\n",
    }
}

/// A task's state and the reason for it, which does not repeat the state.
pub fn headline(TaskStatus { task_id, state, advice }: &TaskStatus) -> String {
    let (why, name) = (safe::line(&advice.why), word(state));
    let rest = match why.split_at_checked(name.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(&name) => rest.to_owned(),
        _ => format!(". {why}"),
    };
    format!("{BOLD}{task_id}{BOLD:#}: {}{rest}\n", state_word(*state))
}

pub fn task(detail: &TaskDetail) -> String {
    let mut text = headline(&detail.status);
    let _ = writeln!(
        text,
        "  Objective: {}\n  Scope: {}",
        safe::line(&detail.objective),
        safe::line(&named(&detail.scope))
    );
    for (index, attempt) in detail.attempts.iter().enumerate() {
        let (id, execution, by) = (attempt.id, word(attempt.execution), safe::line(&attempt.by));
        let _ = writeln!(text, "  Attempt {} ({id}): {execution}, by {by}, from {}", index + 1, attempt.started_at);
        attempt.summary.iter().for_each(|summary| _ = writeln!(text, "    {}", safe::line(summary)));
        for verification in &attempt.verifications {
            let (status, fingerprint) = (word(verification.status), verification.fingerprint.to_string());
            let _ = writeln!(
                text,
                "    Verification {status} at {}, fingerprint {fingerprint:.12}",
                verification.started_at
            );
            for check in &verification.checks {
                let _ = writeln!(
                    text,
                    "      {} {} ({})",
                    check.id,
                    safe::line(&check.program.ending),
                    duration(check.program.duration_ms)
                );
            }
            verification.problem.iter().for_each(|problem| _ = writeln!(text, "      {}", safe::line(problem)));
        }
        attempt.rejections.iter().for_each(|note| _ = writeln!(text, "    Sent back: {}", safe::line(note)));
    }
    text.extend(detail.failure.as_ref().map(super::replies::failure));
    text + &next_line(detail.status.advice.next.as_ref())
}
