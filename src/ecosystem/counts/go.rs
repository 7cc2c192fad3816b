//! `go test`. With `-v` or `-json` it reports every test and subtest, and otherwise only whole packages.

use serde::Deserialize;

use super::TestRunner;
use super::tally::{Outcome, Reader, Tally, before_last_bracket};

#[derive(Default)]
pub(super) struct GoTest {
    tests: Tally,
    packages: Tally,
    is_verbose: bool,
}

/// A line of `go test -json`. Such lines carry all that `go test -v` would print.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    output: String,
}

impl GoTest {
    fn read_text(&mut self, line: &str) {
        if line.starts_with("=== RUN ") {
            self.is_verbose = true;
        } else if let Some((outcome, name)) = Self::test(line) {
            self.tests.count(outcome, 1);
            if outcome == Outcome::Failed {
                self.tests.name_failing(name);
            }
        } else if let Some((outcome, name)) = Self::package(line) {
            self.packages.count(outcome, 1);
            if outcome == Outcome::Failed {
                self.packages.name_failing(name);
            }
        }
    }

    /// `--- PASS: TestSum/negative (0.00s)`
    fn test(line: &str) -> Option<(Outcome, &str)> {
        let (status, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
        let outcome = match status {
            "PASS" => Outcome::Passed,
            "FAIL" => Outcome::Failed,
            "SKIP" => Outcome::Skipped,
            _ => return None,
        };
        Some((outcome, before_last_bracket(rest)?))
    }

    /// `ok  <tab>example.com/sum<tab>0.01s`, where the time may be `(cached)`.
    fn package(line: &str) -> Option<(Outcome, &str)> {
        let (status, rest) = line.split_once('\t')?;
        let outcome = match status {
            "ok  " if rest.ends_with("[no tests to run]") => Outcome::Skipped,
            "ok  " => Outcome::Passed,
            "FAIL" => Outcome::Failed,
            "?   " => Outcome::Other,
            _ => return None,
        };
        Some((outcome, rest.split(['\t', ' ']).next()?))
    }
}

impl Reader for GoTest {
    fn keywords(&self) -> &'static [&'static str] {
        &["=== RUN", "PASS", "FAIL", "SKIP", "ok  ", "no test"]
    }

    fn read(&mut self, line: &str) {
        if !line.starts_with("{\"Time\":") {
            self.read_text(line);
        } else if let Ok(event) = serde_json::from_str::<Event>(line) {
            self.read_text(event.output.trim_end());
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        let Self { mut tests, mut packages, is_verbose } = *self;
        if !is_verbose {
            if !tests.failing.is_empty() {
                packages.failing = tests.failing;
            }
            return (TestRunner::GoPackages, packages);
        }
        // A package that does not build, or that dies, fails with no failing test.
        if tests.failed == 0 {
            tests.add(Tally { passed: 0, skipped: 0, ..packages });
        }
        (TestRunner::GoTest, tests)
    }
}
