//! Saying what a change did to the tests, or to the code.

use gix_imara_diff::{Algorithm, Diff, InternedInput};

use super::split::{Content, Read, Version};

/// How many edits are named.
const SHOWN: usize = 3;
const MAX_LINE_BYTES: usize = 100;

/// What was taken away says most, so it is named first.
#[derive(Default)]
struct Edits {
    losses: Vec<String>,
    additions: Vec<String>,
    /// A file that is new may be a runner's configuration, so it is worth naming when there is nothing else.
    new_files: Vec<String>,
}

/// The first few edits that lead from a mixed tree to the new one, as a clause. Line numbers are those of the new files.
pub fn describe_edits(paths: &[&str], mixture: &[Content], read: Read) -> String {
    let mut edits = Edits::default();
    for (&path, content) in paths.iter().zip(mixture) {
        if edits.losses.len() > SHOWN {
            break;
        }
        let before = match content {
            Content::Of(Version::New) => continue,
            Content::Of(Version::Old) => read(path, Version::Old),
            Content::Spliced(bytes) => Some(bytes.clone()),
        };
        match (before, read(path, Version::New)) {
            (Some(before), Some(after)) => edits.compare(path, &before, &after),
            (Some(_), None) => edits.losses.push(format!("{path} was deleted")),
            (None, Some(_)) => edits.new_files.push(format!("{path} is new")),
            (None, None) => edits.losses.push(format!("{path} was changed")),
        }
    }
    let mut all = [edits.losses, edits.additions, edits.new_files].concat();
    if all.len() > SHOWN {
        all.truncate(SHOWN);
        all.push("and more".into());
    }
    all.join("; ")
}

impl Edits {
    fn compare(&mut self, path: &str, before: &[u8], after: &[u8]) {
        if before.contains(&0) || after.contains(&0) {
            return self.losses.push(format!("{path} was changed"));
        }
        let before = String::from_utf8_lossy(before);
        let after = String::from_utf8_lossy(after);
        let old_lines: Vec<_> = before.lines().map(str::trim).collect();
        let new_lines: Vec<_> = after.lines().map(str::trim).collect();
        let mut input = InternedInput::default();
        input.update_before(old_lines.iter().copied());
        input.update_after(new_lines.iter().copied());
        let mut diff = Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_no_heuristic(&input);

        let mut is_described = false;
        for hunk in diff.hunks() {
            let lost = first_telling(&old_lines[hunk.before.start as usize..hunk.before.end as usize]);
            let gained = first_telling(&new_lines[hunk.after.start as usize..hunk.after.end as usize]);
            let number = hunk.after.start as usize + gained.map_or(0, |(offset, _line)| offset) + 1;
            match (lost, gained) {
                (Some((_, old)), Some((_, new))) => {
                    let start = start_of_difference(old, new);
                    self.losses.push(format!("{path}:{number} has {} for {}", quote(new, start), quote(old, start)));
                }
                (Some((_, old)), None) => self.losses.push(format!("{path}:{number} lost {}", quote(old, 0))),
                (None, Some((_, new))) => self.additions.push(format!("{path}:{number} gained {}", quote(new, 0))),
                (None, None) => continue,
            }
            is_described = true;
        }
        if !is_described {
            self.additions.push(format!("{path} was changed"));
        }
    }
}

/// The first of these lines that says something, and its position. `#[test]` and `}` say little.
fn first_telling<'a>(lines: &[&'a str]) -> Option<(usize, &'a str)> {
    let has_words = |line: &&str| line.contains(char::is_alphanumeric);
    let telling = lines.iter().position(|line| has_words(line) && !matches!(*line, "#[test]" | "#[cfg(test)]"));
    let position = telling.or_else(|| lines.iter().position(has_words))?;
    Some((position, lines[position]))
}

/// Where to start quoting two long lines, so that their first difference is seen.
fn start_of_difference(old: &str, new: &str) -> usize {
    let common = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    if old.len().max(new.len()) <= MAX_LINE_BYTES { 0 } else { common.saturating_sub(MAX_LINE_BYTES / 2) }
}

fn quote(line: &str, start: usize) -> String {
    let start = line.floor_char_boundary(start);
    let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
    let opening = if start > 0 { "..." } else { "" };
    let closing = if end < line.len() { "..." } else { "" };
    format!("`{opening}{}{closing}`", &line[start..end])
}
