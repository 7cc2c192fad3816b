//! jest, vitest, mocha, `node --test` and `bun test`.

use super::TestRunner;
use super::tally::{Outcome, Reader, Tally, before_last_bracket, number_and_words};

/// The two lines that end a run of jest or vitest: one counts files, and the next counts tests.
#[derive(Default)]
struct FilesAndTests {
    tally: Tally,
    failed_files: u64,
}

impl FilesAndTests {
    fn read_files(&mut self, files: Option<Tally>) {
        self.failed_files = files.map_or(0, |files| files.failed);
    }

    fn read_tests(&mut self, tests: Option<Tally>) {
        let Some(mut tests) = tests else { return };
        // A file that cannot be loaded fails with no failing test.
        tests.failed = tests.failed.max(std::mem::take(&mut self.failed_files));
        self.tally.add(tests);
    }
}

#[derive(Default)]
pub(super) struct Jest(FilesAndTests);

impl Reader for Jest {
    fn keywords(&self) -> &'static [&'static str] {
        &["total", "●"]
    }

    fn read(&mut self, line: &str) {
        if let Some(list) = line.strip_prefix("Test Suites: ") {
            self.0.read_files(Tally::of_list(list, ", "));
        } else if let Some(list) = line.strip_prefix("Tests: ")
            && list.ends_with(" total")
        {
            self.0.read_tests(Tally::of_list(list, ", "));
        } else if let Some(name) = line.strip_prefix("  ● ")
            && name != "Console"
        {
            self.0.tally.name_failing(name);
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Jest, self.0.tally)
    }
}

#[derive(Default)]
pub(super) struct Vitest(FilesAndTests);

impl Reader for Vitest {
    fn keywords(&self) -> &'static [&'static str] {
        &["pass", "fail", "skip", "todo", "no test", "FAIL"]
    }

    fn read(&mut self, line: &str) {
        if let Some(list) = line.strip_prefix(" Test Files  ") {
            self.0.read_files(Tally::of_list(list, " | "));
        } else if let Some(list) = line.strip_prefix("      Tests  ") {
            self.0.read_tests(Tally::of_list(if list == "no tests" { "0 passed" } else { list }, " | "));
        } else if let Some(failure) = line.strip_prefix(" FAIL  ") {
            // A file that cannot be loaded is named twice: `a.test.js [ a.test.js ]`.
            self.0.tally.name_failing(failure.split_once(" [ ").map_or(failure, |(file, _again)| file));
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Vitest, self.0.tally)
    }
}

#[derive(Default)]
pub(super) struct Mocha {
    tally: Tally,
    /// After the summary the failures are listed, numbered from 1. These numbers are still to come.
    unnamed: std::ops::Range<u64>,
    /// The titles so far of a failure. It has a line for each of its suites, then its own, which ends with a colon.
    titles: Vec<String>,
}

impl Mocha {
    /// Suites are not nested deeper than this, so a longer run of lines is not a name.
    const MAX_TITLES: usize = 16;

    fn read_title(&mut self, title: &str) {
        self.titles.push(title.strip_suffix(':').unwrap_or(title).to_owned());
        if title.ends_with(':') {
            self.tally.name_failing(&self.titles.join(" "));
            self.titles.clear();
        } else if self.titles.len() == Self::MAX_TITLES {
            self.titles.clear();
        }
    }
}

impl Reader for Mocha {
    fn keywords(&self) -> &'static [&'static str] {
        &["pass", "pending", "fail"]
    }

    fn read(&mut self, line: &str) {
        let Some(line) = line.strip_prefix("  ") else { return };
        if let Some((number, words)) = number_and_words(line) {
            // `2 passing (9ms)` comes first, and always.
            if before_last_bracket(words) == Some("passing") {
                return self.tally.count(Outcome::Passed, number);
            }
            if self.tally.reported && matches!(words, "pending" | "failing") {
                if words == "failing" {
                    self.unnamed = 1..number.saturating_add(1);
                }
                return self.tally.count(Outcome::of(words), number);
            }
        }
        if !self.titles.is_empty() {
            self.read_title(line.trim_start());
        } else if !self.unnamed.is_empty()
            && let Some(title) = line.strip_prefix(&format!("{}) ", self.unnamed.start))
        {
            self.unnamed.start += 1;
            self.read_title(title);
        }
    }

    fn wants_next_line(&self) -> bool {
        !self.unnamed.is_empty() || !self.titles.is_empty()
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Mocha, self.tally)
    }
}

/// Both of Node's reporters end with the same lines, such as `# pass 2` in TAP and `ℹ pass 2` in `spec`.
#[derive(Default)]
pub(super) struct NodeTest(Tally);

impl NodeTest {
    fn count(line: &str) -> Option<(&str, u64)> {
        let (word, number) = line.strip_prefix("# ").or(line.strip_prefix("ℹ "))?.split_once(' ')?;
        Some((word, number.trim_start().parse().ok()?))
    }

    /// `not ok 3 - wrong` or `✖ wrong (8.4ms)`. A suite with a failing test is named too.
    fn failing(line: &str) -> Option<&str> {
        let line = line.trim_start();
        if let Some(numbered) = line.strip_prefix("not ok ") {
            let (_number, name) = numbered.split_once(" - ")?;
            return if name.contains(" # TODO") { None } else { Some(name) };
        }
        before_last_bracket(line.strip_prefix("✖ ")?)
    }
}

impl Reader for NodeTest {
    fn keywords(&self) -> &'static [&'static str] {
        &["# tests", "ℹ tests", "pass", "fail", "cancelled", "skip", "todo", "not ok", "✖"]
    }

    fn read(&mut self, line: &str) {
        if let Some((word, number)) = Self::count(line) {
            // The total comes first. Before it, such a line is a comment or a test's own output.
            if word == "tests" || self.0.reported {
                self.0.count(Outcome::of(word), number);
            }
        } else if let Some(name) = Self::failing(line) {
            self.0.name_failing(name);
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::NodeTest, self.0)
    }
}

#[derive(Default)]
pub(super) struct BunTest {
    tally: Tally,
    /// Lines such as ` 2 pass`, which count only once `Ran 4 tests across 1 file` has followed them.
    summary: Tally,
}

impl Reader for BunTest {
    fn keywords(&self) -> &'static [&'static str] {
        &["pass", "fail", "skip", "todo", "Ran "]
    }

    fn read(&mut self, line: &str) {
        if let Some((number, word @ ("pass" | "fail" | "skip" | "todo"))) = number_and_words(line) {
            self.summary.count(Outcome::of(word), number);
        } else if line.starts_with("Ran ") && line.contains(" across ") {
            self.tally.add(std::mem::take(&mut self.summary));
        } else if let Some(failure) = line.strip_prefix("(fail) ") {
            self.tally.name_failing(failure.rsplit_once(" [").map_or(failure, |(name, _duration)| name));
        }
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::BunTest, self.tally)
    }
}
