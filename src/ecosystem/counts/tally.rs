//! What the readers of all runners have in common.

use super::{MAX_NAME_BYTES, MAX_NAMES, TestCounts, TestRunner};

/// Reads the lines of one runner.
pub(super) trait Reader: Send {
    /// Each line that matters to this reader has one of these words. It is not shown lines with no reader's word.
    fn keywords(&self) -> &'static [&'static str];

    /// `line` has no colours, and no white space at its end.
    fn read(&mut self, line: &str);

    /// Whether the next line matters whatever its words are.
    fn wants_next_line(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally);
}

/// What one runner has said so far.
#[derive(Default)]
pub(super) struct Tally {
    /// Whether it has given any count. Without one, lines that looked like its own were some other program's.
    pub reported: bool,
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub failing: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Passed,
    Failed,
    Skipped,
    /// Something else that a summary counts, such as warnings.
    Other,
}

impl Outcome {
    /// The meaning of a word that stands beside a number in some runner's summary.
    pub fn of(word: &str) -> Self {
        match word {
            "passed" | "passing" | "pass" | "xpassed" => Self::Passed,
            "failed"
            | "failing"
            | "fail"
            | "failures"
            | "error"
            | "errors"
            | "exec failed"
            | "timed out"
            | "cancelled"
            | "unexpected successes" => Self::Failed,
            "skipped" | "skip" | "ignored" | "pending" | "todo" | "xfailed" | "expected fail" | "expected failures" => {
                Self::Skipped
            }
            _ => Self::Other,
        }
    }
}

impl Tally {
    pub fn count(&mut self, outcome: Outcome, number: u64) {
        self.reported = true;
        match outcome {
            Outcome::Passed => self.passed = self.passed.saturating_add(number),
            Outcome::Failed => self.failed = self.failed.saturating_add(number),
            Outcome::Skipped => self.skipped = self.skipped.saturating_add(number),
            Outcome::Other => {}
        }
    }

    /// Reads a list such as `1 failed, 2 passed (1 slow)`. It is `None` unless every item is a number and words.
    pub fn of_list(list: &str, separator: &str) -> Option<Self> {
        let mut tally = Self::default();
        for item in without_brackets(list).split(separator) {
            let (number, words) = number_and_words(item)?;
            tally.count(Outcome::of(words), number);
        }
        Some(tally)
    }

    /// Counts as passed those of `total` that did not fail and were not skipped.
    pub fn pass_the_rest(&mut self, total: u64) {
        self.count(Outcome::Passed, total.saturating_sub(self.failed).saturating_sub(self.skipped));
    }

    pub fn add(&mut self, other: Self) {
        self.reported |= other.reported;
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        for name in &other.failing {
            self.name_failing(name);
        }
    }

    pub fn name_failing(&mut self, name: &str) {
        let name = name.trim();
        if self.failing.len() < MAX_NAMES && !self.failing.iter().any(|known| known == name) {
            self.failing.push(name.to_owned());
        }
    }

    /// Names are cut short only after `mask` has seen them, since it would not know half a secret.
    pub fn into_counts(self, runner: TestRunner, mask: &dyn Fn(&str) -> String) -> TestCounts {
        let mut failing = Vec::new();
        // A test that failed and then passed on a retry has been named, but is not counted.
        if self.failed > 0 {
            for name in &self.failing {
                let mut name = mask(name);
                name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
                failing.push(name);
            }
        }
        TestCounts { passed: self.passed, failed: self.failed, skipped: self.skipped, runners: vec![runner], failing }
    }
}

/// Splits ` 3 timed out` into its number and its words.
pub(super) fn number_and_words(text: &str) -> Option<(u64, &str)> {
    let (number, words) = text.trim().split_once(' ')?;
    Some((number.parse().ok()?, words))
}

/// The text before the last ` (`, which is how runners add a duration to a name.
pub(super) fn before_last_bracket(text: &str) -> Option<&str> {
    let (before, _bracketed) = text.strip_suffix(')')?.rsplit_once(" (")?;
    Some(before)
}

fn without_brackets(text: &str) -> String {
    let mut parts = text.split(" (");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept.push_str(part.split_once(')').map_or("", |(_bracketed, after)| after));
    }
    kept
}
