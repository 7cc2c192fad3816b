//! What can be told from lines of text without knowing their language.

use std::collections::HashSet;

/// A line with its end.
pub type Line<'a> = &'a [u8];

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// A line without words, such as a lone brace, may be in any two blocks by chance.
pub fn has_words(line: Line) -> bool {
    line.iter().copied().any(is_word_byte)
}

pub fn is_blank(line: Line) -> bool {
    line.trim_ascii().is_empty()
}

pub fn indentation(line: Line) -> usize {
    line.len() - line.trim_ascii_start().len()
}

pub fn least_indentation(lines: &[Line]) -> usize {
    lines.iter().filter(|line| !is_blank(line)).map(|line| indentation(line)).min().unwrap_or(0)
}

pub fn is_bullet(line: Line) -> bool {
    matches!(line.trim_ascii_start(), [b'-' | b'*' | b'+', b' ', ..])
}

pub fn split(text: &[u8]) -> Vec<Line<'_>> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Joins lines, unless one that lacks its newline would run into the next.
pub fn join(lines: Vec<Line>) -> Option<Vec<u8>> {
    let are_apart = lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n"));
    if are_apart { Some(lines.concat()) } else { None }
}

/// The bytes that are no part of a quoted string, with their indexes.
pub fn outside_quotes(line: Line<'_>) -> impl Iterator<Item = (usize, u8)> {
    let mut open_quote = None;
    let mut is_escaped = false;
    line.iter().copied().enumerate().filter(move |&(_, byte)| {
        match open_quote {
            None if matches!(byte, b'"' | b'\'' | b'`') => open_quote = Some(byte),
            None => return true,
            Some(quote) if byte == quote && !is_escaped => open_quote = None,
            Some(_) => is_escaped = byte == b'\\' && !is_escaped,
        }
        false
    })
}

pub fn first_filled<'a>(lines: &[Line<'a>]) -> Option<Line<'a>> {
    lines.iter().copied().find(|line| !is_blank(line))
}

/// The lines that are not blank, without the white space at their ends.
pub fn without_blanks<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    lines.iter().filter(|line| !is_blank(line)).map(|line| line.trim_ascii_end()).collect()
}

/// Whether `lines` begin further to the right than `others` do.
pub fn is_deeper(lines: &[Line], others: &[Line]) -> bool {
    first_filled(lines).zip(first_filled(others)).is_some_and(|(line, other)| indentation(line) > indentation(other))
}

/// Whether the last line is a decorator, an attribute or the end of a doc comment, which applies to what follows.
pub fn ends_with_attribute(lines: &[Line]) -> bool {
    let Some(last) = lines.last().map(|line| line.trim_ascii()) else { return false };
    matches!(last, [b'@', ..] | [b'#', b'[', ..] | [b'/', b'/', b'/', ..] | b"*/") && !last.ends_with(b";")
}

/// How many items the two share at the front, and how many more at the back.
pub fn common_ends<T: PartialEq>(one: &[T], other: &[T]) -> (usize, usize) {
    let prefix = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let from_the_back = one[prefix..].iter().rev().zip(other[prefix..].iter().rev());
    (prefix, from_the_back.take_while(|(a, b)| a == b).count())
}

/// The longer of two texts, if it is the shorter one with a single run added.
pub fn longer_version<'s, 'a>(one: &'s [Line<'a>], other: &'s [Line<'a>]) -> Option<&'s [Line<'a>]> {
    let (shorter, longer) = if one.len() < other.len() { (one, other) } else { (other, one) };
    let (prefix, suffix) = common_ends(one, other);
    let is_contained = prefix + suffix == shorter.len() && shorter.iter().any(|line| has_words(line));
    if is_contained { Some(longer) } else { None }
}

/// The share of their words that two lines have in common, from 0 to 1.
pub fn similarity<'a>(one: Line<'a>, other: Line<'a>) -> f64 {
    // The last item of a list gains a comma when another is appended, and may be a lone bracket.
    if other.trim_ascii_end().strip_suffix(b",") == Some(one.trim_ascii_end()) {
        return 1.0;
    }
    let words = |line: Line<'a>| -> HashSet<&[u8]> {
        line.split(|&byte| byte == b'_' || !is_word_byte(byte)).filter(|word| !word.is_empty()).collect()
    };
    let one = words(one);
    let other = words(other);
    2.0 * one.intersection(&other).count() as f64 / (one.len() + other.len()).max(1) as f64
}
