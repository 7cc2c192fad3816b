//! The reasons for which a pass may be doubted. A task's `allow` names those that are intended.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DoubtKind {
    /// The work changes nothing.
    NoChange,
    /// The checks fail on the new code with the tests as they were.
    ChangedTests,
    /// Fewer tests pass than before, or one fails although the check passed.
    LostTests,
    /// The work throws away a person's uncommitted edits.
    DiscardsEdits,
    /// The task's reviewer objects.
    Review,
}

impl fmt::Display for DoubtKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoChange => "no-change",
            Self::ChangedTests => "changed-tests",
            Self::LostTests => "lost-tests",
            Self::DiscardsEdits => "discards-edits",
            Self::Review => "review",
        })
    }
}
