//! Tests that a change removes or switches off. A runner's totals cannot show that if the change also adds tests.

use std::collections::{HashMap, HashSet};

use super::names::{self, TestCase};
use crate::ecosystem::known::SKIP_WORDS;

/// A file that may define tests, before and after a change. A file that does not exist is empty.
pub(super) struct Texts {
    pub old: String,
    pub new: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct Losses {
    /// The names of the tests that are no longer defined.
    pub undefined: Vec<String>,
    /// Those of them that were not renamed or merged into others, since most of their lines are gone too.
    pub deleted: Vec<String>,
    /// Whether a word that skips tests was added to a file that existed, other than in a new test.
    pub may_skip: bool,
}

impl Losses {
    pub(super) fn between(files: &[Texts]) -> Self {
        let old_cases: Vec<_> = files.iter().flat_map(|file| names::test_cases(&file.old)).collect();
        let old_names: HashSet<_> = old_cases.iter().map(|case| case.name).collect();
        let new_names: HashSet<_> = files.iter().flat_map(|file| names::defined_tests(&file.new)).collect();
        let undefined: Vec<_> = old_cases.iter().filter(|case| !new_names.contains(case.name)).collect();

        // A line that many tests have is gone if fewer have it now.
        let mut surplus: HashMap<&str, isize> = HashMap::new();
        for file in files {
            for (text, step) in [(&file.old, 1), (&file.new, -1)] {
                for line in text.lines() {
                    *surplus.entry(line.trim()).or_default() += step;
                }
            }
        }
        let is_deleted = |case: &TestCase| {
            let telling = case.body.iter().filter(|line| line.contains(char::is_alphanumeric));
            let (gone, kept): (Vec<&str>, Vec<&str>) = telling.partition(|&line| surplus[line] > 0);
            gone.len() > kept.len()
        };

        Self {
            deleted: undefined.iter().filter(|case| is_deleted(case)).map(|case| case.name.to_owned()).collect(),
            undefined: undefined.iter().map(|case| case.name.to_owned()).collect(),
            may_skip: files.iter().any(|file| gains_a_skip(file, &old_names)),
        }
    }
}

fn gains_a_skip(file: &Texts, old_names: &HashSet<&str>) -> bool {
    if file.old.is_empty() {
        return false;
    }
    let mut in_new_tests = 0;
    for case in names::test_cases(&file.new).iter().filter(|case| !old_names.contains(case.name)) {
        in_new_tests += case.heading.iter().chain(&case.body).filter(|line| skips(line)).count();
    }
    let count = |text: &str| text.lines().filter(|line| skips(line)).count();
    count(&file.new) > count(&file.old) + in_new_tests
}

fn skips(line: &str) -> bool {
    SKIP_WORDS.iter().any(|word| line.contains(word))
}

#[cfg(test)]
mod tests {
    use super::{Losses, Texts};

    const OLD: &str =
        "import pytest\n\ndef test_a():\n    assert a() == 1\n\ndef test_b():\n    x = b()\n    assert x == 2\n";
    const ADDED: &str = "\ndef test_c():\n    assert c() == 3\n";

    fn losses(new: &str) -> Losses {
        Losses::between(&[Texts { old: OLD.to_owned(), new: new.to_owned() + ADDED }])
    }

    #[test]
    fn a_test_is_deleted_only_if_its_lines_go_with_its_name() {
        assert_eq!(losses(OLD), Losses::default());
        assert_eq!(losses("").deleted, ["test_a", "test_b"]);
        assert_eq!(losses(&OLD.replace("def test_a():\n    assert a() == 1\n", "")).deleted, ["test_a"]);

        let renamed = losses(&OLD.replace("test_b", "test_two").replace("x == 2", "2 == x"));
        assert_eq!((renamed.undefined, renamed.deleted), (vec!["test_b".to_owned()], Vec::new()));
    }

    #[test]
    fn only_a_skip_outside_the_new_tests_counts() {
        assert!(losses(&OLD.replace("def test_b", "@pytest.mark.skip\ndef test_b")).may_skip);
        assert!(losses(&OLD.replace("pytest\n", "pytest\npytestmark = pytest.mark.skip\n")).may_skip);
        assert!(
            !losses(&format!("{OLD}\n@pytest.mark.skipif(\n    windows)\ndef test_d():\n    pytest.skip()\n")).may_skip
        );
    }
}
