//! Finding the headings of a Markdown, reStructuredText or AsciiDoc document.

use std::collections::HashMap;
use std::ops::Range;

use super::line::{self, Line};

pub struct Heading<'a> {
    /// Its lines in the document, with any underline and overline.
    pub lines: Range<usize>,
    /// A heading lies under the nearest one above it that has a lower level.
    pub level: usize,
    pub title: &'a [u8],
}

/// The headings in order. A line in a fenced block of code is none.
pub fn find<'a>(lines: &[Line<'a>]) -> Vec<Heading<'a>> {
    let mut headings = Vec::new();
    // reStructuredText ranks the styles of underline as they first appear. Markdown has two, of fixed rank.
    let has_marked_headings = lines.iter().any(|line| line.starts_with(b"#") && marked(line).is_some());
    let mut styles = if has_marked_headings { vec![(b'=', 2), (b'-', 2)] } else { Vec::new() };
    let mut open_fence: Option<&[u8]> = None;
    let mut index = 0;
    while index < lines.len() {
        let start = index;
        let text = lines[start].trim_ascii();
        let begins_block = start == 0 || line::is_blank(lines[start - 1]);
        index += 1;
        if let Some(fence) = open_fence {
            if text.starts_with(fence) && text.iter().all(|&byte| byte == fence[0]) {
                open_fence = None;
            }
        } else if let Some((level, title)) = marked(lines[start]) {
            headings.push(Heading { lines: start..index, level, title });
        } else if begins_block && let Some((mark, length)) = underlined(&lines[start..]) {
            if !styles.contains(&(mark, length)) {
                styles.push((mark, length));
            }
            let level = 1 + styles.iter().take_while(|style| **style != (mark, length)).count();
            index = start + length;
            headings.push(Heading { lines: start..index, level, title: lines[index - 2].trim_ascii() });
        } else if text.starts_with(b"```") || text.starts_with(b"~~~") {
            let (fence, rest) = text.split_at(text.iter().take_while(|&&byte| byte == text[0]).count());
            if !rest.contains(&b'`') {
                open_fence = Some(fence);
            }
        }
    }
    headings
}

/// The headings that lie in a range of lines, wholly or in part.
pub fn within<'s, 'a>(headings: &'s [Heading<'a>], range: &Range<usize>) -> &'s [Heading<'a>] {
    let from_start = &headings[headings.partition_point(|heading| heading.lines.end <= range.start)..];
    &from_start[..from_start.partition_point(|heading| heading.lines.start < range.end)]
}

/// Whether a merged document has some heading more often under one parent than either side has.
pub fn is_any_doubled(merged: &[u8], first: &[u8], second: &[u8]) -> bool {
    let sides = [first, second].map(count_by_path);
    let most_on_a_side = |path: &Vec<_>| sides.iter().filter_map(|counts| counts.get(path)).fold(1, |a, &b| a.max(b));
    count_by_path(merged).iter().any(|(path, &count)| count > most_on_a_side(path))
}

/// How often each heading occurs. Its path has the levels and titles of its parents, and then its own.
fn count_by_path(text: &[u8]) -> HashMap<Vec<(usize, &[u8])>, usize> {
    let mut counts = HashMap::new();
    let mut path: Vec<(usize, &[u8])> = Vec::new();
    for heading in find(&line::split(text)) {
        path.retain(|&(level, _)| level < heading.level);
        path.push((heading.level, heading.title));
        *counts.entry(path.clone()).or_default() += 1;
    }
    counts
}

/// The level and title of a heading such as `## Title` or `== Title`.
fn marked(line: Line<'_>) -> Option<(usize, &[u8])> {
    let mark @ (b'#' | b'=') = *line.first()? else { return None };
    let level = line.iter().take_while(|&&byte| byte == mark).count();
    let title = line[level..].strip_prefix(b" ")?;
    if level <= 6 && line::has_words(title) { Some((level, title.trim_ascii())) } else { None }
}

/// If the lines begin with an underlined title, the character of the underline and the heading's number of lines.
fn underlined(lines: &[Line]) -> Option<(u8, usize)> {
    let has_overline = rule(lines[0]).is_some() && lines.get(2) == Some(&lines[0]);
    let length = if has_overline { 3 } else { 2 };
    let underline = lines.get(length - 1)?;
    let title = lines[length - 2];
    let mark = rule(underline)?;
    // Only Markdown's underlines may be shorter than their titles. Three tildes may open or close a block of code.
    let is_markdown = !has_overline && matches!(mark, b'=' | b'-');
    let is_long_enough = is_markdown || underline.len() > String::from_utf8_lossy(title.trim_ascii()).chars().count();
    let is_title = line::has_words(title) && !line::is_bullet(title) && (has_overline || line::indentation(title) == 0);
    if is_title && is_long_enough { Some((mark, length)) } else { None }
}

/// The character that a line such as `-----` repeats.
fn rule(line: Line) -> Option<u8> {
    let text = line.trim_ascii_end();
    let mark = *text.first()?;
    let is_rule = text.len() > 1 && b"=-~^+*#\"".contains(&mark) && text.iter().all(|&byte| byte == mark);
    if is_rule { Some(mark) } else { None }
}
