//! The message of a commit, from the objectives of its tasks and what their workers said.

use super::done::NO_SUMMARY;
use super::reader::RunReader;
use crate::ledger::{Attempt, Run};

const LONGEST_SUBJECT: usize = 72;
/// An objective or a summary is cut off after this many bytes.
const LONGEST_PARAGRAPH: usize = 2000;

/// Abbreviations whose full stop ends no sentence.
const ABBREVIATIONS: [&str; 7] = ["e.g", "i.e", "vs", "cf", "incl", "approx", "no"];

pub(super) fn of(reader: &RunReader, run: &Run, tasks: &[usize]) -> String {
    let paragraphs = if let &[task] = tasks {
        let (subject, rest) = subject_and_rest(&run.task(task).objective);
        let summary = run.attempt(task).map(|attempt| summary_without_folders(reader, attempt)).unwrap_or_default();
        [subject, shortened(rest), shortened(summary.trim())]
    } else {
        let items = tasks.iter().map(|&task| format!("- {}", subject_of(&run.task(task).objective)));
        let counted = format!("Complete {} tasks of {}", tasks.len(), run.id);
        // A goal speaks for the work only if none of that has been undone.
        let goal = if (0..run.tasks.len()).any(|task| run.is_undone(task)) { None } else { run.plan.goal() };
        let (subject, rest) = subject_and_rest(goal.unwrap_or(&counted));
        [subject, shortened(rest), Vec::from_iter(items).join("\n")]
    };
    let paragraphs: Vec<_> = paragraphs.into_iter().filter(|text| !text.is_empty()).collect();
    // git refuses a NUL, and other control characters would reach the terminal of whoever reads the log.
    paragraphs.join("\n\n").replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "") + "\n"
}

/// Agents name files by their whole paths, which mean nothing on another machine.
fn summary_without_folders(reader: &RunReader, attempt: &Attempt) -> String {
    let workspace = &reader.project.workspace;
    let mut folders = Vec::from_iter(workspace.work(attempt.work_id()).directory().ok().flatten());
    folders.extend(attempt.receipt().map(|receipt| receipt.folder.clone().into()));
    folders.push(workspace.root().to_owned());
    let mut text = summary(attempt).unwrap_or_default().to_owned();
    for folder in folders.iter().filter(|folder| folder.parent().is_some()) {
        text = text.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), "");
    }
    text
}

pub fn subject_of(objective: &str) -> String {
    subject_and_rest(objective).0
}

fn first_sentence(line: &str) -> &str {
    for (end, _) in line.match_indices(". ") {
        let last_word = line[..end].rsplit([' ', '(']).next().unwrap_or_default().to_lowercase();
        let is_number = last_word.len() == end && last_word.bytes().all(|byte| byte.is_ascii_digit());
        if !ABBREVIATIONS.contains(&last_word.as_str()) && !is_number {
            return &line[..end];
        }
    }
    line
}

/// The objective's first sentence, and what is left to say. A sentence that is too long is said again in full.
fn subject_and_rest(objective: &str) -> (String, &str) {
    let objective = objective.trim();
    let first_line = objective.lines().next().unwrap_or_default();
    let sentence = first_sentence(first_line);
    let without_heading_marks = sentence.trim_start_matches('#').strip_prefix(' ').unwrap_or(sentence);
    let subject = without_heading_marks.trim_start().trim_end_matches(['.', ' ', '\r']);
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
        assert_eq!(subject_and_rest("Add flags, e.g. -q vs. -v. More.").0, "Add flags, e.g. -q vs. -v");
        assert_eq!(subject_and_rest("#12 is fixed").0, "#12 is fixed");
        let long = "word ".repeat(30);
        let (subject, rest) = subject_and_rest(&long);
        assert!(subject.len() <= 72 && subject.ends_with("word...") && rest == long.trim());
    }
}
