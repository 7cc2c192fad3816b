//! The tests that a source file defines.

use crate::ecosystem::known::{TEST_CALLS, TEST_MARKERS};

/// One test's lines, without their indentation.
pub(super) struct TestCase<'a> {
    pub name: &'a str,
    /// The line that names it, and the attributes above that.
    pub heading: Vec<&'a str>,
    /// What follows, up to the next test or to a paragraph that is no longer inside this one.
    pub body: Vec<&'a str>,
}

pub(super) fn defined_tests(text: &str) -> Vec<&str> {
    definitions(text).into_iter().map(|(_line, name)| name).collect()
}

pub(super) fn test_cases(text: &str) -> Vec<TestCase<'_>> {
    let lines: Vec<_> = text.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let trimmed = |lines: &[_]| Vec::from_iter(lines.iter().copied().map(str::trim));
    let definitions = definitions(text);
    let mut cases = Vec::new();
    let mut last_end = 0;
    for (number, &(at, name)) in definitions.iter().enumerate() {
        let next = definitions.get(number + 1).map_or(lines.len(), |&(next, _)| next);
        let leaves_test = |&line: &usize| {
            let begins_paragraph = lines[line - 1].trim().is_empty() && !lines[line].trim().is_empty();
            begins_paragraph && indent(lines[line]) <= indent(lines[at])
        };
        let end = (at + 1..next).find(leaves_test).unwrap_or(next);
        let start = (last_end..at).rfind(|&line| lines[line].trim().is_empty()).map_or(last_end, |blank| blank + 1);
        cases.push(TestCase { name, heading: trimmed(&lines[start..=at]), body: trimmed(&lines[at + 1..end]) });
        last_end = end;
    }
    cases
}

/// Each test's name, after the index of the line that has it.
fn definitions(text: &str) -> Vec<(usize, &str)> {
    let mut names = Vec::new();
    let mut is_marked = false;
    for (index, line) in text.lines().map(str::trim).enumerate() {
        is_marked |= TEST_MARKERS.iter().any(|marker| line.starts_with(marker));
        if let Some(name) = function_name(line) {
            if is_marked || name.starts_with("test") || name.starts_with("Test") {
                names.push((index, name));
            }
            is_marked = false;
        } else if let Some(title) = title(line) {
            names.push((index, title));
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
