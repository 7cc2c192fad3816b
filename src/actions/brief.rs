//! The brief: all that a worker needs to know about its attempt, and what went wrong with the last.

use std::fmt::{Display, Write};

use serde::Serialize;

use super::OpenRun;
use crate::ledger::{Attempt, Blob, Ending, Outcome, Run, named};
use crate::runner::tail;

/// Of each stream. The end of a failing run is where test runners say what failed.
const FEEDBACK_BYTES: usize = 4000;

/// Why an attempt did not pass.
#[derive(Clone, Serialize)]
pub struct Failure {
    pub reason: String,
    /// The end of what the failing program printed.
    pub output: String,
}

impl OpenRun<'_> {
    /// A blob's text, or a notice in its place.
    pub fn text(&self, blob: &Blob) -> String {
        self.project.store.text(&self.id, blob).unwrap_or_else(|error| {
            self.project.note(&error);
            format!("[{error}]")
        })
    }

    pub fn lines(&self, blob: &Blob) -> Vec<String> {
        self.text(blob).lines().map(str::to_owned).collect()
    }

    pub fn failure(&self, attempt: &Attempt) -> Option<Failure> {
        let last =
            attempt.verifications().next_back().filter(|_| attempt.verification.is_some() || !attempt.is_complete());
        // An interrupted check in the history is not why the attempt ended.
        let last = last.filter(|last| {
            attempt.verification.is_some() || !last.failed_check().is_some_and(|check| check.ending.blameless())
        });
        if let Some((verification, reason)) = last.and_then(|last| Some((last, last.failure()?))) {
            let output = verification.failed_check().map(|check| output_of(&check.ending, |blob| self.text(blob)));
            return Some(Failure { reason, output: output.unwrap_or_default() });
        }
        if let Some(receipt) = attempt.receipt().filter(|receipt| receipt.outcome != Outcome::Completed) {
            // An agent's standard output is its event stream, which has been read already.
            let stdout = if receipt.agent.is_some() { Default::default() } else { receipt.ending.stdout.clone() };
            let output = output_of(&Ending { stdout, ..receipt.ending.clone() }, |blob| self.text(blob));
            return Some(Failure { reason: receipt.describe(), output });
        }
        let ended_badly = matches!(attempt.execution, Outcome::Failed | Outcome::Cancelled);
        attempt
            .last_summary()
            .filter(|_| ended_badly)
            .map(|summary| Failure { reason: summary.to_owned(), output: String::new() })
    }

    /// `number` is the attempt's, from 1. It need not be on record yet.
    pub fn brief(&self, run: &Run, index: usize, number: usize, private: bool) -> String {
        let task = run.task(index);
        let mut brief =
            format!("# Task {} of run {}, attempt {number}\n\n{}\n", task.id, run.id, task.objective.trim_end());
        let checks = task.checks.iter().map(|check| match check.cwd.is_root() {
            true => format!("{}: {}", check.id, check.invocation().command_line()),
            false => format!("{}: {} (in {})", check.id, check.invocation().command_line(), check.cwd),
        });
        let inputs =
            run.plan.graph().dependencies(index).iter().flat_map(|&dependency| &run.task(dependency).artifacts);
        let shared = task.shared.iter().map(|path| format!("{path} (shared with other tasks)"));
        section(&mut brief, "The result must satisfy", &task.acceptance);
        section(&mut brief, "Write only these paths", task.scope.iter().map(ToString::to_string).chain(shared));
        brief.push_str(match private {
            true => "\nYou are in a private copy of the project. Anything written elsewhere in it, commits too, is dropped.\n",
            false => "\nA change to a tracked file anywhere else stops the work from being accepted.\n",
        });
        section(&mut brief, "These files must exist when you finish", &task.artifacts);
        section(&mut brief, "Earlier tasks produced", inputs.take(30));
        section(&mut brief, "nexus will run these checks, and each must exit 0", checks);
        section(&mut brief, "You are authorized to", &task.authorizations);
        self.feedback(&mut brief, &run.tasks[index].attempts[..number - 1]);
        brief
    }

    fn feedback(&self, brief: &mut String, earlier: &[Attempt]) {
        let notes = earlier.iter().flat_map(|attempt| &attempt.rejections).map(|note| &note.text);
        section(brief, "A person sent the work back", notes);
        // An interruption says nothing about the work, so the attempt before it is the one to learn from.
        let Some(last) = earlier.iter().rfind(|attempt| !attempt.refunded).or(earlier.last()) else { return };
        if let Some(Failure { reason, output }) = self.failure(last) {
            let _ = write!(brief, "\n## The last attempt did not pass\n\n{reason}\n");
            if !output.is_empty() {
                brief.push_str("\nIts output ended with:\n\n");
                output.lines().for_each(|line| brief.extend(["    ", line, "\n"]));
            }
        }
        let dropped = last.receipt().map(|receipt| self.lines(&receipt.dropped)).unwrap_or_default();
        if !dropped.is_empty() {
            let _ =
                writeln!(brief, "\nThese writes were outside the task's paths and were dropped: {}", named(&dropped));
        }
    }
}

/// The ends of both streams.
pub(super) fn output_of(ending: &Ending, text: impl Fn(&Blob) -> String) -> String {
    let streams = [&ending.stdout, &ending.stderr].map(|captured| text(&captured.text));
    let tails = streams.iter().map(|text| tail(text.trim_end(), FEEDBACK_BYTES)).filter(|text| !text.is_empty());
    tails.collect::<Vec<_>>().join("\n")
}

fn section(brief: &mut String, title: &str, items: impl IntoIterator<Item = impl Display>) {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            let _ = write!(brief, "\n## {title}\n\n");
        }
        let _ = writeln!(brief, "- {item}");
    }
}
