//! Maven's Surefire, and Gradle.

use super::TestRunner;
use super::tally::{Outcome, Reader, Tally, number_and_words};

#[derive(Default)]
pub(super) struct Maven(Tally);

impl Maven {
    /// `Tests run: 4, Failures: 1, Errors: 0, Skipped: 1`. The line for a single class goes on to give its time.
    fn summary(line: &str) -> Option<Tally> {
        let (total, list) = line.strip_prefix("Tests run: ")?.split_once(", ")?;
        let mut tally = Tally::default();
        for item in list.split(", ") {
            let (word, number) = item.split_once(": ")?;
            tally.count(Outcome::of(&word.to_lowercase()), number.parse().ok()?);
        }
        tally.pass_the_rest(total.parse().ok()?);
        Some(tally)
    }

    /// `wrong(SumTest)  Time elapsed: 0.007 s  <<< FAILURE!`
    fn failing(line: &str) -> Option<&str> {
        let failure = line.strip_suffix("<<< FAILURE!").or(line.strip_suffix("<<< ERROR!"))?;
        let (name, _time) = failure.split_once(" Time elapsed: ")?;
        if name.starts_with("Tests run: ") { None } else { Some(name.trim_end_matches([' ', '-'])) }
    }
}

impl Reader for Maven {
    fn keywords(&self) -> &'static [&'static str] {
        &["Tests run", "FAIL", "ERROR"]
    }

    fn read(&mut self, line: &str) {
        let levels = ["[INFO] ", "[WARNING] ", "[ERROR] "];
        let line = levels.iter().find_map(|level| line.strip_prefix(level)).unwrap_or(line);
        if let Some(summary) = Self::summary(line) {
            self.0.add(summary);
        } else if let Some(name) = Self::failing(line) {
            self.0.name_failing(name);
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Maven, self.0)
    }
}

/// Gradle prints counts only when a test has failed. Otherwise they are in its JUnit files.
#[derive(Default)]
pub(super) struct Gradle(Tally);

impl Gradle {
    /// `4 tests completed, 1 failed, 1 skipped`
    fn summary(line: &str) -> Option<Tally> {
        let (completed, list) = line.split_once(" completed, ")?;
        let (total, "test" | "tests") = number_and_words(completed)? else { return None };
        let mut tally = Tally::of_list(list, ", ")?;
        tally.pass_the_rest(total);
        Some(tally)
    }
}

impl Reader for Gradle {
    fn keywords(&self) -> &'static [&'static str] {
        &["fail", "FAIL"]
    }

    fn read(&mut self, line: &str) {
        if let Some(summary) = Self::summary(line) {
            self.0.add(summary);
        } else if let Some(name) = line.strip_suffix(" FAILED")
            && name.contains(" > ")
        {
            self.0.name_failing(name);
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Gradle, self.0)
    }
}
