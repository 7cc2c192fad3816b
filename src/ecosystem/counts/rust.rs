//! `cargo test` and nextest.

use super::TestRunner;
use super::tally::{Reader, Tally};

/// nextest indents what it quotes of a test's own output, so this reader does not count that again.
#[derive(Default)]
pub(super) struct CargoTest(Tally);

impl CargoTest {
    /// `test result: ok. 1 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s`
    fn summary(line: &str) -> Option<Tally> {
        let (_verdict, list) = line.strip_prefix("test result: ")?.split_once(". ")?;
        Tally::of_list(list.split("; finished in ").next()?, "; ")
    }

    fn failing(line: &str) -> Option<&str> {
        let when_quiet = line.strip_suffix(" --- FAILED");
        when_quiet.or_else(|| line.strip_prefix("test ")?.strip_suffix(" ... FAILED"))
    }
}

impl Reader for CargoTest {
    fn keywords(&self) -> &'static [&'static str] {
        &["pass", "FAIL"]
    }

    fn read(&mut self, line: &str) {
        if let Some(summary) = Self::summary(line) {
            self.0.add(summary);
        } else if let Some(name) = Self::failing(line) {
            self.0.name_failing(name);
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::CargoTest, self.0)
    }
}

#[derive(Default)]
pub(super) struct Nextest(Tally);

impl Nextest {
    /// `Summary [   0.046s] 3 tests run: 2 passed (1 flaky), 1 failed, 1 skipped`
    fn summary(line: &str) -> Option<Tally> {
        let (_total, list) = line.strip_prefix("Summary [")?.split_once(" run: ")?;
        Tally::of_list(list, ", ")
    }

    /// `TRY 2 FAIL [   0.032s] (3/3) sum::it wrong`
    fn failing(line: &str) -> Option<&str> {
        let (status, rest) = line.split_once(" [")?;
        let status = status.rsplit(' ').next()?;
        if !matches!(status, "FAIL" | "TIMEOUT" | "ABORT") && !status.starts_with("SIG") {
            return None;
        }
        let (_duration, test) = rest.split_once("s] ")?;
        match test.strip_prefix('(') {
            Some(numbered) => Some(numbered.split_once(") ")?.1),
            None => Some(test),
        }
    }
}

impl Reader for Nextest {
    fn keywords(&self) -> &'static [&'static str] {
        &["pass", "FAIL", "TIMEOUT", "ABORT", "SIG"]
    }

    fn read(&mut self, line: &str) {
        let line = line.trim_start();
        if let Some(summary) = Self::summary(line) {
            self.0.add(summary);
        } else if self.0.reported
            // The tests that failed in the end are listed after the summary.
            && let Some(name) = Self::failing(line)
        {
            self.0.name_failing(name);
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Nextest, self.0)
    }
}
