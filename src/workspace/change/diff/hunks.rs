//! The lines that differ between two texts, as the hunks of a unified diff. A line is whatever ends in a line feed.

use std::borrow::Cow;
use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

use crate::plan::json::decode;

/// How many unchanged lines are shown on either side of an edit.
const CONTEXT: u32 = 3;
/// Sliding edits to where they read best can take their number times the file's lines. Beyond this it is skipped.
const MOST_SLIDING_STEPS: usize = 50_000_000;

#[derive(Default)]
pub struct Hunks {
    /// Every line of it begins with `@`, a space, `+`, `-` or a backslash.
    pub text: Vec<u8>,
    pub added: usize,
    pub removed: usize,
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some()
}

/// The bytes, unless they are binary. UTF-16 is binary to git, but a person wants to see its text.
pub fn readable(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !is_binary(bytes) {
        return Some(bytes.into());
    }
    let text = decode(bytes)?;
    if text.contains('\0') { None } else { Some(text.into_owned().into_bytes().into()) }
}

impl Hunks {
    pub fn between(old: &[u8], new: &[u8]) -> Self {
        let input = InternedInput::new(old, new);
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        if diff.hunks().count().saturating_mul(input.before.len().max(input.after.len())) <= MOST_SLIDING_STEPS {
            diff.postprocess_lines(&input);
        }
        let edits: Vec<Hunk> = diff.hunks().collect();
        let mut hunks = Self::default();
        for nearby in edits.chunk_by(|edit, next| next.before.start - edit.before.end <= 2 * CONTEXT) {
            hunks.add_hunk(&input, nearby);
        }
        hunks
    }

    fn add_hunk(&mut self, input: &InternedInput<&[u8]>, edits: &[Hunk]) {
        let first = &edits[0];
        let last = &edits[edits.len() - 1];
        let leading = first.before.start.min(CONTEXT);
        let trailing = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let old = first.before.start - leading..last.before.end + trailing;
        let new = first.after.start - leading..last.after.end + trailing;
        self.text.extend(format!("@@ -{} +{} @@\n", position(&old), position(&new)).bytes());

        let mut add_lines = |sign: u8, tokens: &[Token], range: Range<u32>| {
            for &token in &tokens[range.start as usize..range.end as usize] {
                let line = input.interner[token];
                self.text.push(sign);
                self.text.extend(line);
                if !line.ends_with(b"\n") {
                    self.text.extend(b"\n\\ No newline at end of file\n");
                }
            }
        };
        let mut written = old.start;
        for edit in edits {
            add_lines(b' ', &input.before, written..edit.before.start);
            add_lines(b'-', &input.before, edit.before.clone());
            add_lines(b'+', &input.after, edit.after.clone());
            self.removed += edit.before.len();
            self.added += edit.after.len();
            written = edit.before.end;
        }
        add_lines(b' ', &input.before, written..old.end);
    }
}

/// Lines are counted from 1. A range without lines is named by the line before it.
fn position(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        count => format!("{},{count}", lines.start + 1),
    }
}
