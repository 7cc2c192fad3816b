//! Seeing that a change has the same tests reported in another form.

use crate::ecosystem::known::{REPORTER_OPTIONS, VERBOSITY_FLAGS};

#[derive(PartialEq)]
pub(super) enum TestEdit {
    /// Only the options differ that say how results are shown.
    Reporter,
    /// No line was changed or removed.
    Addition,
    Other,
}

pub(super) fn kind_of_edit(old: &str, new: &str) -> TestEdit {
    let old_words = Words::of(old);
    let new_words = Words::of(new);
    if old_words.about_reporter != new_words.about_reporter {
        return if old_words.others == new_words.others { TestEdit::Reporter } else { TestEdit::Other };
    }
    let mut new_lines = new.lines();
    if old.lines().all(|line| new_lines.any(|kept| kept == line)) { TestEdit::Addition } else { TestEdit::Other }
}

#[derive(Default)]
struct Words<'a> {
    about_reporter: Vec<&'a str>,
    others: Vec<&'a str>,
}

impl<'a> Words<'a> {
    /// Punctuation is dropped, so that a command line and a file of settings read alike.
    fn of(text: &'a str) -> Self {
        let mut sorted = Self::default();
        let is_separator = |letter: char| letter.is_whitespace() || "\"',:={}[]".contains(letter);
        let mut words = text.split(is_separator).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            if REPORTER_OPTIONS.contains(&word) {
                sorted.about_reporter.extend(words.next());
            } else if VERBOSITY_FLAGS.contains(&word) {
                sorted.about_reporter.push(word);
            } else {
                sorted.others.push(word);
            }
        }
        sorted
    }
}
