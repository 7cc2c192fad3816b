//! The rules for names and text that definitions, units and answers share. An `Err` says which rule is broken.

use std::collections::HashSet;
use std::fmt::Display;

const MAX_NAME_LENGTH: usize = 32;

pub(super) fn require(holds: bool, otherwise: impl Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_string()) }
}

/// The first item that comes a second time.
pub(super) fn first_repeated<'a>(items: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    items.into_iter().find(|item| !seen.insert(*item))
}

/// The length in UTF-16 units, so that a file is valid here exactly when it is for `bmad-plus`.
pub(super) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Whether `text` is not blank, has no NUL, and is not too long.
pub(super) fn is_text(text: &str, max_length: usize) -> bool {
    !text.trim().is_empty() && !text.contains('\0') && length(text) <= max_length
}

/// Whether `text` is lowercase letters, digits and `separators`, and does not start with a separator.
pub(super) fn is_slug(text: &str, separators: &str, max_length: usize) -> bool {
    let is_letter_or_digit = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.len() <= max_length
        && text.starts_with(is_letter_or_digit)
        && text.chars().all(|character| is_letter_or_digit(character) || separators.contains(character))
}

/// Requires the name of a field or a context. `what` tells the user where it stands.
pub(super) fn require_name(what: &str, name: &str, separators: &str) -> Result<(), String> {
    require(
        is_slug(name, separators, MAX_NAME_LENGTH) && name.starts_with(char::is_alphabetic),
        format_args!("{what} \"{name:.80}\" must be a lowercase letter, then at most 31 of a-z, 0-9 and {separators}"),
    )
}

/// Requires that the list under `key` is not too long, and has no item twice.
pub(super) fn require_distinct(key: &str, items: &[String], max_items: usize) -> Result<(), String> {
    require(items.len() <= max_items, format_args!("{key} must list at most {max_items} items"))?;
    match first_repeated(items.iter().map(String::as_str)) {
        Some(item) => Err(format!("{key} lists \"{item:.80}\" twice")),
        None => Ok(()),
    }
}
