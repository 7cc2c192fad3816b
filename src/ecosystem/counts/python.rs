//! pytest and unittest.

use super::TestRunner;
use super::tally::{Outcome, Reader, Tally, before_last_bracket, number_and_words};

#[derive(Default)]
pub(super) struct Pytest {
    tally: Tally,
    /// The marks such as `..Fs` of the latest session. They are all that `pytest -qq` prints.
    progress: Tally,
    progress_is_complete: bool,
}

impl Pytest {
    /// `=== 1 failed, 2 passed in 65.03s (0:01:05) ===`
    fn summary(line: &str) -> Option<Tally> {
        let line = line.trim_matches('=').trim_matches(' ');
        let (list, duration) = before_last_bracket(line).unwrap_or(line).rsplit_once(" in ")?;
        let seconds = duration.strip_suffix(" seconds").or(duration.strip_suffix('s'))?;
        seconds.parse::<f64>().ok()?;
        if list == "no tests ran" {
            return Some(Tally { reported: true, ..Tally::default() });
        }
        // Other programs say things like `3 files in 0.2s`.
        let (_number, first) = number_and_words(list.split(',').next()?)?;
        if Outcome::of(first) == Outcome::Other && !matches!(first, "deselected" | "warning" | "warnings") {
            return None;
        }
        Tally::of_list(list, ", ")
    }

    /// `..Fs    [ 40%]`
    fn read_progress(&mut self, line: &str) {
        let Some((marks, percentage)) = line.strip_suffix("%]").and_then(|line| line.split_once(" [")) else { return };
        let marks = marks.trim_end();
        if marks.is_empty() || !marks.chars().all(|mark| ".FEsxXRu,".contains(mark)) {
            return;
        }
        self.keep_complete_progress();
        for mark in marks.chars() {
            let outcome = match mark {
                '.' | 'X' => Outcome::Passed,
                'F' | 'E' => Outcome::Failed,
                's' | 'x' => Outcome::Skipped,
                _ => Outcome::Other,
            };
            self.progress.count(outcome, 1);
        }
        self.progress_is_complete = percentage == "100";
    }

    /// Counts a session that reached its end and printed no summary.
    fn keep_complete_progress(&mut self) {
        if std::mem::take(&mut self.progress_is_complete) {
            self.tally.add(std::mem::take(&mut self.progress));
        }
    }
}

impl Reader for Pytest {
    fn keywords(&self) -> &'static [&'static str] {
        &["pass", "fail", "skip", "error", "deselected", "warning", "no test", "FAIL", "ERROR", "%]"]
    }

    fn read(&mut self, line: &str) {
        if let Some(failure) = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR ")) {
            let name = without_message(failure);
            if name.contains("::") || name.ends_with(".py") {
                self.tally.name_failing(name);
            }
        } else if let Some(summary) = Self::summary(line) {
            self.tally.add(summary);
            self.progress = Tally::default();
            self.progress_is_complete = false;
        } else {
            self.read_progress(line);
        }
    }

    fn finish(mut self: Box<Self>) -> (TestRunner, Tally) {
        self.keep_complete_progress();
        (TestRunner::Pytest, self.tally)
    }
}

/// A message follows a test's name after ` - `, which its parameters may hold too: `test_sum[1 - 2] - assert False`.
fn without_message(failure: &str) -> &str {
    for (position, _) in failure.match_indices(" - ") {
        let name = &failure[..position];
        if !name.contains('[') || name.ends_with(']') {
            return name;
        }
    }
    failure
}

#[derive(Default)]
pub(super) struct Unittest {
    tally: Tally,
    /// The number in `Ran 4 tests in 0.001s`, until the verdict that follows it.
    ran: Option<u64>,
}

impl Unittest {
    /// `OK`, or `FAILED (failures=1, skipped=1)`
    fn verdict(line: &str, ran: u64) -> Option<Tally> {
        let (verdict, details) = line.split_once(" (").unwrap_or((line, ""));
        if !matches!(verdict, "OK" | "FAILED" | "NO TESTS RAN") {
            return None;
        }
        let mut tally = Tally::default();
        for detail in details.trim_end_matches(')').split_terminator(", ") {
            let (words, number) = detail.split_once('=')?;
            tally.count(Outcome::of(words), number.parse().ok()?);
        }
        tally.pass_the_rest(ran);
        Some(tally)
    }
}

impl Reader for Unittest {
    fn keywords(&self) -> &'static [&'static str] {
        &["Ran ", "FAIL", "ERROR"]
    }

    fn read(&mut self, line: &str) {
        if let Some(ran) = self.ran.take()
            && let Some(verdict) = Self::verdict(line, ran)
        {
            self.tally.add(verdict);
        } else if let Some((number, words)) = line.strip_prefix("Ran ").and_then(number_and_words) {
            if words.starts_with("tests in ") || words.starts_with("test in ") {
                self.ran = Some(number);
            }
        } else if let Some(failure) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: "))
            && let Some((method, rest)) = failure.split_once(" (")
            && let Some((place, _subtest)) = rest.split_once(')')
            && !method.contains(' ')
        {
            // Since Python 3.11 the place ends with the method's name.
            let class = place.strip_suffix(&format!(".{method}")).unwrap_or(place);
            self.tally.name_failing(&format!("{class}.{method}"));
        }
    }

    fn wants_next_line(&self) -> bool {
        self.ran.is_some()
    }

    fn finish(self: Box<Self>) -> (TestRunner, Tally) {
        (TestRunner::Unittest, self.tally)
    }
}
