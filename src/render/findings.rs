//! What a worker or a verification brought to light, as the indented lines that several commands print under a task.

use super::safe;
use crate::actions::FailureText;
use crate::ledger::named;

/// The reason, and below it the output of the program that failed.
pub fn failure(failure: &FailureText) -> String {
    format!("  {}\n{}", safe::line(&failure.reason), safe::indented(&failure.output))
}

/// The text is empty if there are no paths.
pub fn new_files(paths: &[String]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    format!("  New files outside every scope: {}\n", safe::line(&named(paths)))
}
