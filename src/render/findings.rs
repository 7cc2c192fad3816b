//! What a worker or a verification brought to light, as the indented lines that several commands print under a task.

use super::safe;
use crate::actions::FailureText;
use crate::ledger::{Doubt, named};
use crate::plan::{CheckId, TaskId};

/// The reason, and below it the output of the program that failed.
pub fn failure(failure: &FailureText) -> String {
    format!("  {}\n{}", safe::line(&failure.reason), safe::indented(&failure.output))
}

/// The text is empty if there are no paths.
pub fn left_out(paths: &[String]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    format!("  Outside its scope or protected, so kept out of the project: {}\n", safe::line(&named(paths)))
}

/// The text is empty if there are no paths.
pub fn later_edits(paths: &[String]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    format!("  Edited after the work was handed in, so neither checked nor merged: {}\n", safe::line(&named(paths)))
}

/// The same as [`left_out`], on a line that stands alone.
pub fn unpublished_edits(task: &TaskId, paths: &[String]) -> String {
    format!("{task}: edits outside its scope were kept out of the project: {}\n", safe::line(&named(paths)))
}

/// The text is empty if there are no paths.
pub fn new_files(paths: &[String]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    format!("  New files outside every scope: {}\n", safe::line(&named(paths)))
}

/// The text is empty if there is no such check.
pub fn flaky(check: Option<&CheckId>) -> String {
    check
        .map(|check| format!("  Check {check} is flaky: it failed, and then passed on the same work.\n"))
        .unwrap_or_default()
}

pub fn doubts(doubts: &[Doubt]) -> String {
    doubts.iter().map(|doubt| format!("  {}\n", safe::line(&doubt.to_string()))).collect()
}

/// The text is empty if the worker gave none.
pub fn explanation(explanation: Option<&str>) -> String {
    explanation.map(|text| format!("  Its worker says: {}\n", safe::line(text))).unwrap_or_default()
}
