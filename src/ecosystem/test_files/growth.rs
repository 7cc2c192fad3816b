//! Seeing that a change only adds to the tests.

use gix_imara_diff::{Algorithm, Diff, InternedInput};

use super::moves::without_imports;
use super::names::begins_test;

/// What a change does to the tests. Each variant leaves more room to blunt an old test than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    /// It adds files that are no settings, or whole tests and their imports.
    WholeTests,
    /// It also adds lines to old tests, such as an assertion or a row of a table.
    Lines,
    /// It changes or removes something, or touches a setting, a fixture or a script that runs the tests.
    NotOnly,
}

/// Compares two versions of a file that has tests.
pub(super) fn growth_of(old: &str, new: &str) -> Growth {
    // An import may gain names, but must lose none.
    let mut new_words = words(new);
    if !words(old).all(|word| new_words.any(|kept| kept == word)) {
        return Growth::NotOnly;
    }

    let old_lines = statements(old);
    let new_lines = statements(new);
    let mut input = InternedInput::default();
    input.update_before(old_lines.iter().copied());
    input.update_after(new_lines.iter().copied());
    let has_tests = new_lines.iter().any(|line| begins_test(line));
    let mut growth = Growth::WholeTests;
    for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
        let added = &new_lines[hunk.after.start as usize..hunk.after.end as usize];
        let is_comment = added.iter().all(|line| line.starts_with("# ") || line.starts_with("// "));
        if !hunk.before.is_empty() || !(has_tests || is_comment) {
            return Growth::NotOnly;
        }
        if !added.iter().any(|line| begins_test(line)) {
            growth = Growth::Lines;
        }
    }
    growth
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The lines other than imports. Those that only close a block would make a diff ambiguous.
fn statements(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = without_imports(text).into_iter().map(str::trim).collect();
    lines.retain(|line| !line.starts_with("use ") && !line.chars().all(|letter| "})];,".contains(letter)));
    lines
}
