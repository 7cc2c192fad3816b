//! `status` as text.

use std::collections::BTreeMap;

use super::style::{BOLD, colour, next_line, painted, state_word, verdict_word};
use super::words::{self, counted, duration, word};
use super::{findings, safe};
use crate::actions::{GateSummary, RunSummary, StatusReport, TaskDetail, TaskStatus};
use crate::ecosystem::TestCounts;
use crate::ledger::{Judgement, Proof, Review, ReviewVerdict, State, named};

/// A longer id pushes its own line to the right, and leaves the other lines as they are.
const WIDEST_ID_COLUMN: usize = 24;

pub fn state_name(state: State) -> String {
    if state == State::Approval { "awaiting approval".into() } else { word(state) }
}

/// How many tasks are in each state, the most pressing state last.
fn counts(counts: &BTreeMap<State, usize>) -> String {
    let mut parts = Vec::new();
    for (&state, count) in counts.iter().rev() {
        parts.push(painted(colour(state), format!("{count} {}", state_name(state))));
    }
    parts.join(", ")
}

/// The counts without colour.
pub fn counts_in_words(by_state: &BTreeMap<State, usize>) -> String {
    safe::line(&counts(by_state))
}

/// The caller puts the gate's verdict into words, with colour or without.
pub fn last_gate(gate: &GateSummary, verdict: String) -> String {
    let mut text = format!("Last gate: {verdict} at {}", gate.at);
    if !gate.failed.is_empty() {
        text += &format!("; checks failed for {}", named(&gate.failed));
    }
    text
}

pub fn report(report: &StatusReport) -> String {
    let total = counted(report.total, "task");
    let mut text = format!("{BOLD}{}{BOLD:#}: {total}; {}\n", report.run_id, counts(&report.counts));
    let longest_id = report.tasks.iter().map(|task| task.task_id.as_str().len()).max().unwrap_or(0);
    let width = longest_id.min(WIDEST_ID_COLUMN);
    for TaskStatus { task_id, state, advice, left_out, doubts, explanation, proof, activity } in &report.tasks {
        let label = painted(colour(*state), format!("{:8}", word(state)));
        let proof = match proof {
            Some(proof) if *state == State::Accepted => format!(" It is {}.", word(proof)),
            Some(_) | None => String::new(),
        };
        text += &format!("  {label} {task_id:width$}  {}{proof}\n", safe::line(&advice.why));
        if let Some(activity) = activity {
            text += &format!("  {:8} {:width$}  {}\n", "", "", words::activity(activity));
        }
        for doubt in doubts {
            text += &format!("  {:8} {:width$}  {}\n", "", "", safe::line(&doubt.to_string()));
        }
        if explanation.is_some() {
            text += &format!("  {:8} {:width$}{}", "", "", findings::explanation(explanation.as_deref()));
        }
        if !left_out.is_empty() {
            text += &format!("  {:8} {:width$}{}", "", "", findings::left_out(left_out));
        }

        // The run's own next command comes on the last line, so it is not repeated here.
        let needs_attention = *state <= State::Approval;
        if needs_attention
            && advice.next != report.next
            && let Some(next) = &advice.next
        {
            let whose = if next.for_person { "For a person: " } else { "" };
            text += &format!("  {:8} {:width$}  {whose}{}\n", "", "", safe::line(&next.to_string()));
        }
    }
    if report.omitted > 0 {
        text += &format!("  and {} more; nexus status {} --all lists them\n", report.omitted, report.run_id);
    }
    for (task, paths) in &report.left_out {
        text += &findings::unpublished_edits(task, paths);
    }
    if !report.unproved.is_empty() {
        text += &format!("Unproved, as the checks pass without the work too: {}\n", named(&report.unproved));
    }
    if let Some(bytes) = report.held_bytes {
        let megabytes = bytes / 1_000_000;
        text += &format!("The changes of this project's runs take {megabytes} MB. nexus remove RUN frees a run's.\n");
    }
    if let Some(usage) = &report.usage {
        text += &format!("Agents have used {}.\n", words::usage(usage).join("; "));
    }
    if let Some(gate) = &report.gate {
        text += &format!("{}\n", last_gate(gate, verdict_word(gate.verdict)));
    }
    if let Some(tally) = report.failed_trial {
        text += &format!("Human acceptance has failed: {tally}. nexus uat gate {} says what to do.\n", report.run_id);
    }
    if let Some(at) = report.closed_at {
        text += &format!("Committed and closed at {at}.\n");
    }
    text + &next_step(report)
}

pub fn next_step(report: &StatusReport) -> String {
    next_line(report.next.as_ref().or(report.commit.as_ref()))
}

/// A line for each run.
pub fn overview(runs: &[RunSummary]) -> String {
    if runs.is_empty() {
        return "There are no runs here.\nNext: nexus do GOAL, or nexus create --plan FILE\n".into();
    }
    let mut text = String::new();
    for run in runs {
        let summary = match &run.error {
            Some(error) => safe::line(error),
            None => counts(&run.counts),
        };
        text += &format!("{BOLD}{}{BOLD:#}: {summary}\n", run.run_id);
    }
    text + "Next: nexus status RUN\n"
}

/// A task's state and the reason for it. Where the reason begins with the state's word, that word is printed once.
pub fn headline(status: &TaskStatus) -> String {
    let why = safe::line(&status.advice.why);
    let state = word(status.state);
    let rest = match why.split_at_checked(state.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(&state) => rest.to_owned(),
        _ => format!(". {why}"),
    };
    format!("{BOLD}{}{BOLD:#}: {}{rest}\n", status.task_id, state_word(status.state))
}

fn test_counts(counts: &TestCounts) -> String {
    format!("; {}: {} passed, {} failed, {} skipped", counts.unit(), counts.passed, counts.failed, counts.skipped)
}

/// What was found out about a pass, a sentence at a time.
pub fn judgement_lines(judgement: &Judgement) -> Vec<String> {
    let mut lines: Vec<_> = judgement.doubts.iter().map(|doubt| format!("Doubt {doubt}")).collect();
    lines.extend(judgement.proof.map(|proof| proof_sentence(proof).to_owned()));
    lines.extend(judgement.review.iter().map(review_line));
    lines.extend_from_slice(&judgement.limits);
    lines
}

pub fn proof_sentence(proof: Proof) -> &'static str {
    match proof {
        Proof::Proved => "Proved: the checks fail on the old code with the new tests.",
        Proof::Unproved => "Unproved: the checks pass on the old code too.",
    }
}

fn review_line(review: &Review) -> String {
    let Review { verdict, answer, ending, agent } = review;
    let mut line =
        format!("Review {}: the reviewer {} ({})", word(verdict), ending.describe(), duration(ending.duration_ms()));
    if let Some(agent) = agent {
        line += &format!("; {} tokens in, {} out", agent.input_tokens, agent.output_tokens);
    }
    // Any other answer is quoted in its doubt.
    if *verdict == ReviewVerdict::Passed { format!("{line}. It said: {answer}") } else { line + "." }
}

/// One task, with its attempts and their evidence.
pub fn task(detail: &TaskDetail) -> String {
    let mut text = headline(&detail.status);
    if let Some(activity) = &detail.status.activity {
        text += &format!("  Worker: {}\n", words::activity(activity));
    }
    text += &format!("  Objective: {}\n", safe::line(&detail.objective));
    let scope = if detail.scope.is_empty() { "any source".to_owned() } else { named(&detail.scope) };
    text += &format!("  Scope: {}\n", safe::line(&scope));
    text += &findings::flaky(detail.flaky.as_ref());
    text += &findings::left_out(&detail.status.left_out);
    for (number, attempt) in (1..).zip(&detail.attempts) {
        let execution = word(attempt.execution);
        let by = safe::line(&attempt.by);
        text += &format!("  Attempt {number} ({}): {execution}, by {by}, from {}\n", attempt.id, attempt.started_at);
        if let Some(summary) = &attempt.summary {
            text += &format!("    {}\n", safe::line(summary));
        }
        for verification in &attempt.verifications {
            let status = word(verification.status);
            let started_at = verification.started_at;
            let fingerprint = verification.fingerprint.to_string();
            text += &format!("    Verification {status} at {started_at}, fingerprint {fingerprint:.12}\n");
            for check in &verification.checks {
                let ending = safe::line(&check.program.ending);
                let counts = check.program.tests.as_ref().map(test_counts).unwrap_or_default();
                text += &format!("      {} {ending} ({}){counts}\n", check.id, duration(check.program.duration_ms));
            }
            for line in verification.judgement.iter().flat_map(judgement_lines) {
                text += &format!("      {}\n", safe::line(&line));
            }
            if !verification.set_aside.is_empty() {
                let paths = safe::line(&named(&verification.set_aside));
                text += &format!("      Judged without others' changes to {paths}\n");
            }
            if let Some(problem) = &verification.problem {
                text += &format!("      {}\n", safe::line(problem));
            }
        }
        if let Some(conflict) = &attempt.conflict {
            text += &format!("    {}\n", safe::line(conflict));
        }
        if let Some(waiver) = &attempt.waiver {
            let note = waiver.note.as_ref().map(|note| format!(": {}", safe::line(note))).unwrap_or_default();
            text += &format!("    Approved in spite of {} at {}{note}\n", named(&waiver.doubts), waiver.at);
        }
        for note in &attempt.rejections {
            text += &format!("    Sent back: {}\n", safe::line(note));
        }
    }
    if let Some(failure) = &detail.failure {
        text += &findings::failure(failure);
    }
    text + &next_line(detail.status.advice.next.as_ref())
}
