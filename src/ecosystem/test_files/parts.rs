//! Exchanging the test parts of two versions of a text. Everything else in the text stays as it is written.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

/// A stretch of a file that is a test or a test setting.
pub(super) struct Part {
    /// Names the block that it lies in. It is empty at the top of the file.
    pub parent: String,
    /// With `parent`, this finds the part in another version of the file.
    pub name: String,
    pub range: Range<usize>,
}

#[derive(Default)]
pub(super) struct Outline {
    pub parts: Vec<Part>,
    /// For each block, a position from which only white space leads to its end. Parts are added there.
    pub ends: HashMap<String, usize>,
}

pub(super) struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// A text with its outline.
#[derive(Clone, Copy)]
pub(super) struct Outlined<'a> {
    pub text: &'a str,
    pub outline: &'a Outline,
}

/// The edits that give `code` the parts of `tests` in place of its own.
pub(super) fn exchange(code: Outlined, tests: Outlined) -> Vec<Edit> {
    let mut unmatched: HashMap<(&str, &str), VecDeque<&Part>> = HashMap::new();
    for part in &code.outline.parts {
        unmatched.entry((&part.parent, &part.name)).or_default().push_back(part);
    }
    let mut edits = Vec::new();
    for wanted in &tests.outline.parts {
        let counterpart = unmatched.get_mut(&(&*wanted.parent, &*wanted.name)).and_then(VecDeque::pop_front);
        if let Some(present) = counterpart {
            edits.push(Edit { range: present.range.clone(), text: tests.text[wanted.range.clone()].to_owned() });
        } else if let Some(&end) = code.outline.ends.get(&wanted.parent) {
            edits.push(insertion(code.text, end, tests.text, &wanted.range));
        }
    }
    for surplus in unmatched.into_values().flatten() {
        edits.push(removal(code.text, &surplus.range));
    }
    edits
}

/// A part comes and goes with the white space before it, so that a formatter among the checks stays content.
pub(super) fn insertion(code: &str, end: usize, tests: &str, part: &Range<usize>) -> Edit {
    let position = code[..end].trim_end().len();
    let start = tests[..part.start].trim_end().len();
    let mut text = tests[start..part.end].to_owned();
    if !tests[start..part.start].contains('\n') {
        text.insert(0, '\n');
    }
    Edit { range: position..position, text }
}

fn removal(code: &str, part: &Range<usize>) -> Edit {
    let before = code[..part.start].trim_end();
    let after = &code[part.end..];
    let is_first = before.is_empty() || before.ends_with('{');
    let ends_its_line = after.is_empty() || after.starts_with(['\r', '\n']);
    // Without a line break after it, what follows could be drawn into a comment before it.
    let range = if is_first || !ends_its_line {
        part.start..code.len() - after.trim_start().len()
    } else {
        before.len()..part.end
    };
    Edit { range, text: String::new() }
}

pub(super) fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut edited = String::new();
    let mut copied = 0;
    for edit in edits {
        // Two removals may both reach into the white space between them.
        edited.push_str(&text[copied..edit.range.start.max(copied)]);
        edited.push_str(&edit.text);
        copied = edit.range.end.max(copied);
    }
    edited + &text[copied..]
}
