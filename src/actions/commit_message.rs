//! The message of a commit, from the objectives of its tasks and what their workers said.

use super::done::NO_SUMMARY;
use crate::ledger::{Attempt, Run};

const LONGEST_SUBJECT: usize = 72;
/// An objective or a summary is cut off after this many bytes.
const LONGEST_PARAGRAPH: usize = 2000;

pub(super) fn of(run: &Run, tasks: &[usize]) -> String {
    let &[task] = tasks else {
        let items = tasks.iter().map(|&task| format!("- {}\n", subject_and_rest(&run.task(task).objective).0));
        return format!("Complete {} tasks of {}\n\n{}", tasks.len(), run.id, String::from_iter(items));
    };
    let (subject, rest) = subject_and_rest(&run.task(task).objective);
    let summary = run.attempt(task).and_then(summary).unwrap_or_default();
    let paragraphs = [subject, shortened(rest), shortened(summary.trim())];
    let paragraphs: Vec<_> = paragraphs.into_iter().filter(|text| !text.is_empty()).collect();
    // git refuses a NUL, and other control characters would reach the terminal of whoever reads the log.
    paragraphs.join("\n\n").replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "") + "\n"
}

/// The objective's first sentence, and what is left to say. A sentence that is too long is said again in full.
fn subject_and_rest(objective: &str) -> (String, &str) {
    let objective = objective.trim();
    let first_line = objective.lines().next().unwrap_or_default();
    let sentence = first_line.split(". ").next().unwrap_or_default();
    let subject = sentence.trim_start_matches(['#', ' ']).trim_end_matches(['.', ' ', '\r']);
    if subject.chars().count() <= LONGEST_SUBJECT {
        return (subject.to_owned(), objective[sentence.len()..].trim_start_matches('.').trim());
    }
    let start: String = subject.chars().take(LONGEST_SUBJECT - "...".len()).collect();
    let whole_words = start.rsplit_once(' ').map_or(start.as_str(), |(words, _)| words);
    (format!("{whole_words}..."), objective)
}

pub(super) fn summary(attempt: &Attempt) -> Option<&str> {
    attempt.own_words().first().copied().filter(|&summary| summary != NO_SUMMARY)
}

fn shortened(text: &str) -> String {
    if text.len() <= LONGEST_PARAGRAPH {
        text.to_owned()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(LONGEST_PARAGRAPH)])
    }
}

#[cfg(test)]
mod tests {
    use super::subject_and_rest;

    #[test]
    fn the_subject_is_the_first_sentence_or_as_much_of_it_as_fits() {
        assert_eq!(subject_and_rest("Add CSV export."), ("Add CSV export".into(), ""));
        assert_eq!(subject_and_rest("# Use v1.2. Keep it\r\nsmall."), ("Use v1.2".into(), "Keep it\r\nsmall."));
        let long = "word ".repeat(30);
        let (subject, rest) = subject_and_rest(&long);
        assert!(subject.len() <= 72 && subject.ends_with("word...") && rest == long.trim());
    }
}
