//! The brief: all that a worker needs to know about its attempt, and what went wrong with the last.

use std::fmt::Display;
use std::path::Path;

use super::reader::RunReader;
use crate::ledger::{Attempt, Run, named};
use crate::plan::Check;

const ONLY_THESE_PATHS: &str =
    "Only your changes to the paths above are checked and reach the project. Commits do not.";
const MOST_INPUTS: usize = 30;

/// Where the reader of a brief is to work.
pub(super) enum Workplace<'a> {
    Project,
    /// The private tree that it has been started in.
    OwnTree,
    /// A private tree that it must go to.
    TreeAt(&'a Path),
}

/// `number` is the attempt's, counted from 1. The attempt need not be on record yet.
pub(super) fn brief(reader: &RunReader, run: &Run, index: usize, number: usize, workplace: Workplace) -> String {
    let task = run.task(index);
    let mut brief =
        format!("# Task {} of run {}, attempt {number}\n\n{}\n", task.id, run.id, task.objective.trim_end());
    add_list(&mut brief, "The result must satisfy", &task.acceptance);

    let shared = task.shared.iter().map(|path| format!("{path} (shared with other tasks)"));
    add_list(&mut brief, "Write only these paths", task.scope.iter().map(ToString::to_string).chain(shared));
    match workplace {
        Workplace::Project => brief.push_str("\nLeave every other tracked file alone. The checks will not see a change to one.\n"),
        Workplace::OwnTree => brief.push_str(&format!("\nYou are in a private copy of the project. {ONLY_THESE_PATHS}\n")),
        Workplace::TreeAt(directory) => brief.push_str(&format!(
            "\n## Work in this folder\n\n{}\n\nIt is your private copy of the project, so edit and run things there and not in the \
             project itself. {ONLY_THESE_PATHS}\n",
            directory.display()
        )),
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
    let left_out = last.left_out().map(|paths| reader.lines(paths)).unwrap_or_default();
    if !left_out.is_empty() {
        brief.push_str(&format!(
            "\nThese writes were outside the task's paths and were left out: {}\n",
            named(&left_out)
        ));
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
