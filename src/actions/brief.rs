//! The brief: all that a worker needs to know about its attempt, and what went wrong with the last.

use std::fmt::Display;

use super::reader::RunReader;
use crate::ledger::{Attempt, Run, named};
use crate::plan::Check;

const MOST_INPUTS: usize = 30;

/// `number` is the attempt's, counted from 1. The attempt need not be on record yet.
pub(super) fn brief(reader: &RunReader, run: &Run, index: usize, number: usize, private: bool) -> String {
    let task = run.task(index);
    let mut brief =
        format!("# Task {} of run {}, attempt {number}\n\n{}\n", task.id, run.id, task.objective.trim_end());
    add_list(&mut brief, "The result must satisfy", &task.acceptance);

    let shared = task.shared.iter().map(|path| format!("{path} (shared with other tasks)"));
    add_list(&mut brief, "Write only these paths", task.scope.iter().map(ToString::to_string).chain(shared));
    if private {
        brief.push_str(
            "\nYou are in a private copy of the project. Anything written elsewhere in it, commits too, is dropped.\n",
        );
    } else {
        brief.push_str("\nA change to a tracked file anywhere else stops the work from being accepted.\n");
    }
    add_list(&mut brief, "These files must exist when you finish", &task.artifacts);

    let dependencies = run.plan.graph().dependencies(index);
    let inputs = dependencies.iter().flat_map(|&dependency| &run.task(dependency).artifacts);
    add_list(&mut brief, "Earlier tasks produced", inputs.take(MOST_INPUTS));
    add_list(&mut brief, "nexus will run these checks, and each must exit 0", task.checks.iter().map(describe_check));
    add_list(&mut brief, "You are authorized to", &task.authorizations);
    add_feedback(&mut brief, reader, &run.tasks[index].attempts[..number - 1]);
    brief
}

fn describe_check(check: &Check) -> String {
    let line = format!("{}: {}", check.id, check.invocation().command_line());
    if check.cwd.is_root() { line } else { format!("{line} (in {})", check.cwd) }
}

fn add_feedback(brief: &mut String, reader: &RunReader, earlier: &[Attempt]) {
    let notes = earlier.iter().flat_map(|attempt| &attempt.rejections).map(|note| &note.text);
    add_list(brief, "A person sent the work back", notes);

    // An interruption says nothing about the work, so the attempt before it is the one to learn from.
    let Some(last) = earlier.iter().rfind(|attempt| attempt.refund.is_none()).or(earlier.last()) else { return };
    if let Some(failure) = reader.failure(last) {
        brief.push_str(&format!("\n## The last attempt did not pass\n\n{}\n", failure.reason));
        if !failure.output.is_empty() {
            brief.push_str("\nIts output ended with:\n\n");
        }
        for line in failure.output.lines() {
            brief.push_str(&format!("    {line}\n"));
        }
    }
    let dropped = last.receipt().map(|receipt| reader.lines(&receipt.dropped)).unwrap_or_default();
    if !dropped.is_empty() {
        brief
            .push_str(&format!("\nThese writes were outside the task's paths and were dropped: {}\n", named(&dropped)));
    }
}

/// A list without items gets no heading either.
fn add_list(brief: &mut String, heading: &str, items: impl IntoIterator<Item = impl Display>) {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            brief.push_str(&format!("\n## {heading}\n\n"));
        }
        brief.push_str(&format!("- {item}\n"));
    }
}
