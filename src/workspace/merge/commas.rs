//! Joining two insertions at the end of a list whose last item has no comma.

use std::borrow::Cow;
use std::ops::Range;

use super::Sides;
use super::insertions::{self, TextKind};
use super::line::{self, Line};

/// How many lines of comments and blanks may lie between an insertion and the code that is taken for its neighbour.
const MOST_SKIPPED_LINES: usize = 50;

/// Combines two insertions of code, with the comma that the upper one needs if they end a list.
pub fn combine(lines: Sides<&[Line]>, ranges: &Sides<Range<usize>>) -> Option<Vec<u8>> {
    let first = &lines.first[ranges.first.clone()];
    let second = &lines.second[ranges.second.clone()];
    let as_they_are = || line::join(insertions::combine(first, second, TextKind::Code)?);
    let (Some(first_end), Some(second_end)) = (last_of_items(first), last_of_items(second)) else {
        return as_they_are();
    };
    if first_end.ends_with(b",") && second_end.ends_with(b",") {
        return as_they_are();
    }

    let above_in_base = nearest_code(lines.base[..ranges.base.start].iter().rev());
    let above_first = nearest_code(lines.first[..ranges.first.start].iter().rev());
    let above_second = nearest_code(lines.second[..ranges.second.start].iter().rev());
    let is_before_bracket = is_closing(nearest_code(lines.base[ranges.base.end..].iter()));
    // One side began a new item, while the other went on with the last one.
    if above_first.ends_with(b",") != above_second.ends_with(b",") {
        return None;
    }
    // An empty list does not show what separates its items.
    if is_before_bracket && opens_list(above_first) && !first_end.ends_with(b";") && !first_end.ends_with(b",") {
        return None;
    }
    let is_end_of_list = above_first.ends_with(b",") && (is_before_bracket || !above_in_base.ends_with(b","));
    if !is_end_of_list {
        return as_they_are();
    }
    if closes_list(first) || closes_list(second) {
        return None;
    }

    let closed = [first, second].map(with_last_comma);
    let [first, second] = closed.each_ref().map(|lines| Vec::from_iter(lines.iter().map(AsRef::as_ref)));
    let mut combined = insertions::combine(&first, &second, TextKind::Code)?;
    let last = last_code_line(&combined)?;
    let (code, comment) = split_comment(combined[last]);
    let without_comma = [code.strip_suffix(b",")?, comment].concat();
    if !second_end.ends_with(b",") {
        combined[last] = &without_comma;
    }
    line::join(combined)
}

/// The last code of an insertion that may be whole items, rather than the end of one and the start of another.
fn last_of_items<'a>(lines: &[Line<'a>]) -> Option<&'a [u8]> {
    let last = last_code_line(lines)?;
    let is_partial = is_closing(nearest_code(lines.iter())) || line::ends_with_attribute(&lines[..=last]);
    if is_partial { None } else { Some(split_comment(lines[last]).0) }
}

fn with_last_comma<'a>(lines: &[Line<'a>]) -> Vec<Cow<'a, [u8]>> {
    let mut changed = Vec::from_iter(lines.iter().copied().map(Cow::Borrowed));
    if let Some(last) = last_code_line(lines) {
        let (code, comment) = split_comment(lines[last]);
        if !code.ends_with(b",") {
            changed[last] = Cow::Owned([code, b",", comment].concat());
        }
    }
    changed
}

/// Whether the code ends with a bracket that begins a list or an object, rather than a block of statements.
fn opens_list(code: &[u8]) -> bool {
    let Some(before) = code.strip_suffix(b"{").map(<[u8]>::trim_ascii) else {
        return code.ends_with(b"[") || code.ends_with(b"(");
    };
    let is_enum = before.split(|&byte| byte == b' ').any(|word| word == b"enum");
    let starts = ["=", "(", "[", ":", ",", "import", "export", "default", "return"];
    is_enum || starts.iter().any(|start| before.ends_with(start.as_bytes()))
}

/// Whether the lines hold the list's closing bracket or semicolon, so that no item can follow them.
fn closes_list(lines: &[Line]) -> bool {
    let code = || lines.iter().map(|line| split_comment(line).0).filter(|code| !code.is_empty());
    let count = |brackets: &[u8]| code().flat_map(line::outside_quotes).filter(|(_, it)| brackets.contains(it)).count();
    count(b"([{") != count(b")]}") || code().next_back().is_some_and(|last| last.ends_with(b";"))
}

fn is_closing(code: &[u8]) -> bool {
    matches!(code.trim_ascii_start(), [b')' | b']' | b'}', ..])
}

/// The first code in these lines, which is empty if there is none nearby.
fn nearest_code<'s, 'a: 's>(lines: impl Iterator<Item = &'s Line<'a>>) -> &'a [u8] {
    lines.take(MOST_SKIPPED_LINES).map(|line| split_comment(line).0).find(|code| !code.is_empty()).unwrap_or_default()
}

fn last_code_line(lines: &[Line]) -> Option<usize> {
    lines.iter().rposition(|line| !split_comment(line).0.is_empty())
}

/// Cuts a line after its code. The second part has any comment, and the line's end.
fn split_comment(line: Line<'_>) -> (&[u8], &[u8]) {
    let indentation = line::indentation(line);
    let starts_comment = |index: usize| match &line[index..] {
        [b'#', ..] | [b'*', b' ' | b'/' | b'\n', ..] if index == indentation => true,
        [b'/', b'/', ..] | [b'#', b' ', ..] | [b'-', b'-', b' ', ..] => true,
        [b'/', b'*', ..] => index == indentation || line.trim_ascii_end().ends_with(b"*/"),
        _ => false,
    };
    let comment = line::outside_quotes(line).map(|(index, _)| index).find(|&index| starts_comment(index));
    line.split_at(line[..comment.unwrap_or(line.len())].trim_ascii_end().len())
}
