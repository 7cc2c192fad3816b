//! How many tests a check ran, read from what its runner printed or from a JUnit file.
//!
//! `stream.rs` cuts output into lines, and a module for each language reads its runners' lines.
//! `fixtures/runners` has a recording of each real runner.

mod go;
mod java;
mod javascript;
mod junit;
mod python;
mod rust;
mod stream;
mod tally;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use junit::{is_default_report, report_folders, reuses_reports, writes_reports};
pub use stream::TestCounter;

/// The most names of failing tests that are kept.
const MAX_NAMES: usize = 20;
const MAX_NAME_BYTES: usize = 200;

/// The sum of every summary that a check printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestCounts {
    pub passed: u64,
    /// Errors and time-outs are among these, and so is a suite that could not be loaded.
    pub failed: u64,
    /// Tests that are marked as expected to fail, or as still to do, are among these.
    pub skipped: u64,
    /// Sorted, with each runner once.
    pub runners: Vec<TestRunner>,
    /// The names of the first few tests that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestRunner {
    Pytest,
    Unittest,
    CargoTest,
    Nextest,
    GoTest,
    /// `go test` without `-v` or `-json`, which reports whole packages.
    GoPackages,
    Jest,
    Vitest,
    Mocha,
    NodeTest,
    BunTest,
    Maven,
    Gradle,
    /// Any runner, through its JUnit file.
    Junit,
}

impl TestRunner {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::CargoTest => "cargo test",
            Self::Nextest => "nextest",
            Self::GoTest => "go test -v",
            Self::GoPackages => "go test",
            Self::Jest => "jest",
            Self::Vitest => "vitest",
            Self::Mocha => "mocha",
            Self::NodeTest => "node --test",
            Self::BunTest => "bun test",
            Self::Maven => "Maven",
            Self::Gradle => "Gradle",
            Self::Junit => "a JUnit report",
        }
    }
}

impl TestCounts {
    /// What was counted, in the plural.
    pub fn unit(&self) -> &'static str {
        if self.runners == [TestRunner::GoPackages] {
            "packages"
        } else if self.runners.contains(&TestRunner::GoPackages) {
            "tests and packages"
        } else {
            "tests"
        }
    }

    /// Whether that runner reported, perhaps in more detail. `go test -v` reports only packages if none of them builds,
    /// and Gradle prints counts only when a test fails.
    pub fn has_report_from(&self, runner: TestRunner) -> bool {
        let in_detail = [(TestRunner::GoPackages, TestRunner::GoTest), (TestRunner::Gradle, TestRunner::Junit)];
        self.runners.iter().any(|&own| own == runner || in_detail.contains(&(runner, own)))
    }

    /// Adds the counts of another report or check.
    pub fn add(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.runners.extend(other.runners);
        self.runners.sort();
        self.runners.dedup();
        self.failing.extend(other.failing);
        self.failing.truncate(MAX_NAMES);
    }
}
