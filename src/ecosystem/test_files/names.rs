//! The names of the tests that a source file defines.

use crate::ecosystem::known::{TEST_CALLS, TEST_MARKERS};

pub(super) fn defined_tests(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut is_marked = false;
    for line in text.lines().map(str::trim) {
        is_marked |= TEST_MARKERS.iter().any(|marker| line.starts_with(marker));
        if let Some(name) = function_name(line) {
            if is_marked || name.starts_with("test") || name.starts_with("Test") {
                names.push(name);
            }
            is_marked = false;
        } else {
            names.extend(title(line));
        }
    }
    names
}

/// Whether a test begins on this line.
pub(super) fn begins_test(line: &str) -> bool {
    let mut openings = TEST_MARKERS.iter().chain(TEST_CALLS);
    openings.any(|opening| line.starts_with(opening)) || !defined_tests(line).is_empty()
}

fn function_name(line: &str) -> Option<&str> {
    let (signature, _parameters) = line.split_once('(')?;
    let mut words = signature.split_whitespace().rev();
    let name = words.next()?;
    if matches!(words.next()?, "def" | "fn" | "func" | "fun" | "void") { Some(name) } else { None }
}

/// The title in `it("adds", ...)`.
fn title(line: &str) -> Option<&str> {
    let arguments = TEST_CALLS.iter().find_map(|call| line.strip_prefix(call))?;
    let quote = arguments.chars().next().filter(|quote| "\"'`".contains(*quote))?;
    let (title, _rest) = arguments[1..].split_once(quote)?;
    Some(title)
}
