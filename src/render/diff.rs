//! A diff for a terminal, as a table of counts, or as JSON.

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::style::{BOLD, painted};
use super::words::counted;
use super::{findings, safe};
use crate::actions::Diff;
use crate::ledger::{Kind, named};
use crate::workspace::FileDiff;

const ADDED: Style = AnsiColor::Green.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
/// A longer name pushes its own line of the table to the right.
const WIDEST_NAME_COLUMN: usize = 60;
const LONGEST_BAR: usize = 30;

/// One file's part of `--json`, and its line of `--stat`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileSummary {
    path: String,
    before: Option<Kind>,
    after: Option<Kind>,
    /// The old and new text, unless one is not UTF-8, too large or lost.
    texts: Option<(String, String)>,
    base_moved: bool,
    /// Lines are not counted in a binary file.
    added: Option<usize>,
    removed: Option<usize>,
    #[serde(skip)]
    why_uncounted: &'static str,
}

impl FileSummary {
    pub fn without_texts(file: &FileDiff) -> Self {
        let hunks = file.hunks();
        Self {
            path: file.path.clone(),
            before: file.before,
            after: file.after,
            texts: None,
            base_moved: file.base_moved,
            added: hunks.as_ref().map(|hunks| hunks.added),
            removed: hunks.as_ref().map(|hunks| hunks.removed),
            why_uncounted: file.contents.why_no_lines(),
        }
    }

    pub fn with_texts(file: &FileDiff) -> Self {
        let texts = file.texts().map(|(old, new)| (old.to_owned(), new.to_owned()));
        Self { texts, ..Self::without_texts(file) }
    }

    fn changed_lines(&self) -> usize {
        self.added.unwrap_or(0) + self.removed.unwrap_or(0)
    }
}

/// A line for each file, and the totals. It is empty if there are no files.
pub fn stat(files: &[FileSummary]) -> String {
    let Some(most_lines) = files.iter().map(FileSummary::changed_lines).max() else { return String::new() };
    let name_width = files.iter().map(|file| file.path.chars().count()).max().unwrap_or(0).min(WIDEST_NAME_COLUMN);
    let count_width = most_lines.to_string().len();
    let bar = |sign: &str, lines: usize| sign.repeat((lines * LONGEST_BAR).div_ceil(most_lines.max(LONGEST_BAR)));

    let mut text = String::new();
    for file in files {
        text += &format!(" {:name_width$} | ", safe::line(&file.path));
        text += &match file.added.zip(file.removed) {
            Some((0, 0)) => format!("{:count_width$}\n", 0),
            Some((added, removed)) => {
                let bars = painted(ADDED, bar("+", added)) + &painted(REMOVED, bar("-", removed));
                format!("{:count_width$} {bars}\n", added + removed)
            }
            None => format!("{}\n", file.why_uncounted),
        };
    }
    let added: usize = files.iter().filter_map(|file| file.added).sum();
    let removed: usize = files.iter().filter_map(|file| file.removed).sum();
    let changed = counted(files.len(), "file");
    text + &format!(" {changed} changed, {}(+), {}(-)\n", counted(added, "insertion"), counted(removed, "deletion"))
}

/// One file's patch in colour, with nothing in it that a terminal would obey.
pub fn for_terminal(file: &FileDiff) -> String {
    let mut text = String::new();
    let mut is_header = true;
    for line in visible(&file.readable_patch(&file.top_path)).lines() {
        if line.starts_with("diff ") {
            is_header = true;
        }
        let style = match line.chars().next() {
            Some('@') => {
                is_header = false;
                AnsiColor::Cyan.on_default()
            }
            _ if is_header => BOLD,
            Some('+') => ADDED,
            Some('-') => REMOVED,
            _ => Style::new(),
        };
        text += &painted(style, line);
        text.push('\n');
    }
    text
}

/// Puts a sign in the place of each control character of a patch. Removing them would hide a part of the change.
pub fn visible(patch: &str) -> String {
    // Where a file has CRLF throughout, a sign on every line would tell nothing.
    let mut lines = patch.split_inclusive('\n').skip_while(|line| !line.starts_with('@'));
    let is_all_crlf = lines.all(|line| line.ends_with("\r\n") || line.starts_with(['@', '\\']));
    let patch = if is_all_crlf { patch.replace("\r\n", "\n") } else { patch.to_owned() };

    let mut shown = String::with_capacity(patch.len());
    for letter in patch.chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            // Unicode has a picture of each of these, in the same order.
            '\0'..='\x1f' => shown.extend(char::from_u32('␀' as u32 + letter as u32)),
            _ if letter.is_control() || safe::is_deceptive(letter) => shown += &format!("<U+{:04X}>", letter as u32),
            _ => shown.push(letter),
        }
    }
    shown
}

/// What a reader must know besides the files, a sentence at a time.
pub fn remarks(diff: &Diff) -> Vec<String> {
    let Diff { files, remarks } = diff;
    let mut lines = Vec::new();
    let moved: Vec<_> = files.iter().filter(|file| file.base_moved).map(|file| &file.path).collect();
    if !moved.is_empty() {
        lines.push(format!("Changed in the project since the work began: {}", named(&moved)));
    }
    let repeated = files.chunk_by(|file, next| file.path == next.path).filter(|steps| steps.len() > 1);
    let repeated: Vec<_> = repeated.map(|steps| &steps[0].path).collect();
    if !repeated.is_empty() {
        lines.push(format!("Shown in steps, because the work builds on edits made in between: {}", named(&repeated)));
    }
    if !remarks.left_out.is_empty() {
        lines.push(format!("Outside the task's scope, so kept out of the project: {}", named(&remarks.left_out)));
    }
    if !remarks.later_edits.is_empty() {
        lines.push(findings::later_edits(&remarks.later_edits).trim().to_owned());
    }
    for file in &remarks.later_contents {
        lines.push(format!("The later {} is kept as {}", file.path, file.kept.display()));
    }
    if remarks.ignored > 0 {
        lines.push(format!("Not shown: {}.", counted(remarks.ignored, "ignored file")));
    }
    if !remarks.unpublished.is_empty() {
        let tasks = named(&remarks.unpublished);
        lines.push(format!("Not shown, as it is not in the project: the work of {tasks}. Name a task to see its own."));
    }
    if remarks.squashed {
        lines.push("This is the whole of a commit that has other tasks' work too.".into());
    }
    if remarks.undone {
        lines.push("The task has been undone, so this work is not in the project.".into());
    }
    lines
}
