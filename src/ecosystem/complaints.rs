//! Recognising the output of a check that wants code to have a test.

use super::known::{LOW_COVERAGE, UNUSED_CODE};

#[derive(Clone, Copy)]
pub enum Complaint {
    LowCoverage,
    UnusedCode,
}

impl Complaint {
    /// How many lines of `output` make this complaint.
    pub fn count_in(self, output: &str) -> usize {
        let wordings = match self {
            Self::LowCoverage => LOW_COVERAGE,
            Self::UnusedCode => UNUSED_CODE,
        };
        let makes_it = |line: &&str| wordings.iter().any(|words| words.iter().all(|word| line.contains(word)));
        output.to_lowercase().lines().filter(makes_it).count()
    }
}
