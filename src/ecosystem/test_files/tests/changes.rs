use super::{Content, TestFiles, Version, split, tree_with_old_tests};
use crate::ecosystem::Growth;

const TEST: &str = "from sums import add\n\ndef test_add():\n    assert add(2, 2) == 4\n";
const CODE: &str = "def add(a, b):\n    return a + b\n";

#[test]
fn new_tests_are_left_out_and_old_ones_come_back() {
    let files =
        [("sums.py", "a", "b"), ("conftest.py", "", "c"), ("pkg/test_a.py", TEST, ""), ("pkg/tests.py", "d", "e")];
    let found = split(&files);
    let [old, new] = [Version::Old, Version::New].map(Content::Of);
    assert_eq!(found.with_old_tests, [new.clone(), old.clone(), old.clone(), new.clone()]);
    assert_eq!(found.with_new_tests, [old.clone(), new.clone(), new, old]);
    assert_eq!(found.description, "pkg/test_a.py was deleted; conftest.py is new");
    assert!(found.alters_tests && found.changes_code());
}

#[test]
fn the_first_tests_of_a_project_alter_none() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let found = split(&[
        ("tests/test_a.py", "", TEST),
        ("package.json", placeholder, r#"{"scripts": {"test": "jest"}}"#),
        ("src/lib.rs", "fn a() {}\n", "fn a() {}\n#[test]\nfn b() {}\n"),
    ]);
    assert!(found.changes_tests() && !found.alters_tests && !found.changes_code());
}

#[test]
fn files_that_can_hold_no_tests_are_not_read() {
    let found = TestFiles::new(&[]).unwrap().split(&["logo.svg", "src/a.js"], &|path, _| panic!("{path} was read"));
    assert!(!found.changes_tests() && !found.brings_tests() && found.description.is_empty());
}

#[test]
fn a_new_package_keeps_its_tests() {
    let package = ("packages/b/package.json", "", r#"{"scripts": {"test": "jest"}}"#);
    assert!(!split(&[package, ("packages/b/b.test.js", "", "it()")]).changes_tests());
    assert!(split(&[package, ("packages/b/b.test.js", "it()", "it.skip()")]).alters_tests);
}

#[test]
fn a_test_may_change_its_imports_only_when_code_has_moved() {
    let repointed = TEST.replace("from sums import add", "from maths import (\n    add,\n)");
    let test = ("tests/test_a.py", TEST, repointed.as_str());
    assert!(!split(&[("sums.py", CODE, ""), ("maths.py", "", CODE), test]).changes_tests());
    assert!(split(&[("maths.py", "", CODE), test]).changes_tests());
    let weakened = repointed.replace("== 4", "> 0");
    assert!(split(&[("sums.py", CODE, ""), ("maths.py", "", CODE), ("tests/test_a.py", TEST, &weakened)]).alters_tests);
}

#[test]
fn a_test_file_moves_with_its_package_and_not_without() {
    let code = "package a\nfunc Add() {}\n";
    let test = "package a\nfunc TestAdd() { want(4) }\n";
    let moved = |new_test| {
        [("a/a.go", code, ""), ("b/a.go", "", code), ("a/a_test.go", test, ""), ("b/a_test.go", "", new_test)]
    };
    assert!(!split(&moved("package b\nfunc TestAdd() { want(4) }\n")).changes_tests());

    let weakened = moved("package a\nfunc TestAdd() {}\n");
    let tree = tree_with_old_tests(&weakened);
    assert_eq!([&tree["a/a_test.go"], &tree["b/a_test.go"]], ["", test]);
    assert!(split(&weakened).alters_tests);

    let tree = tree_with_old_tests(&moved(test)[2..]);
    assert_eq!([&tree["a/a_test.go"], &tree["b/a_test.go"]], [test, ""]);
}

#[test]
fn the_description_names_what_was_lost_first() {
    let new = TEST.replace("== 4", "== 5").replace("def ", "@skip\ndef ");
    let long = format!("{} == 4", "é".repeat(200));
    let found = split(&[("tests/a.py", TEST, &new), ("tests/b.py", TEST, "from sums import add\n")]);
    let expected = "tests/a.py:5 has `assert add(2, 2) == 5` for `assert add(2, 2) == 4`; \
        tests/b.py:2 lost `def test_add():`; tests/a.py:3 gained `@skip`";
    assert_eq!(found.description, expected);
    let found = split(&[("tests/a.txt", &long, &long.replace('4', "5")), ("tests/b.png", "\0a", "\0b")]);
    assert!(found.description.ends_with("é == 4`; tests/b.png was changed") && found.description.len() < 250);
}

#[test]
fn removed_tests_are_named_and_moved_ones_are_not() {
    let found = split(&[
        ("tests/test_a.py", TEST, ""),
        ("tests/test_b.py", "def helper(): pass\nasync def test_b(): pass\n", TEST),
        ("a_test.go", "func TestSum(t *testing.T) {}\n", ""),
        ("a.test.js", "it('says \"hi\"', () => {})\n", "it.skip('greets')"),
        ("src/lib.rs", "fn code() {}\n#[test]\n#[ignore]\nfn adds() {}\nfn more() {}\n", "fn other() {}\n"),
    ]);
    assert_eq!(found.losses.undefined, ["test_b", "TestSum", "says \"hi\"", "adds"]);
}

#[test]
fn tests_that_only_grow_are_told_from_edited_ones_and_from_settings() {
    let js = "import { a } from './a';\n\nit('a', () => {\n  expect(a()).toBe(1);\n});\n";
    let more_js = js.replace("{ a }", "{\n  a,\n  b,\n}") + "\nit('b', () => {\n  expect(b()).toBe(1);\n});\n";
    let rust = "fn a() {}\n\n#[cfg(test)]\nmod tests {\n    use super::a;\n\n    #[test]\n    fn runs() {\n        a();\n    }\n}\n";
    let more_rust = rust
        .replace("super::a", "super::{a, b}")
        .replace("    #[test]", "    #[test]\n    fn other() {\n        b();\n    }\n\n    #[test]");
    let cases = [
        (("b.test.js", "", js), Growth::WholeTests),
        (("a.test.js", js, &more_js), Growth::WholeTests),
        (("src/lib.rs", rust, &more_rust), Growth::WholeTests),
        (("src/new.rs", "", rust), Growth::WholeTests),
        (("a.test.js", js, &js.replace("  expect", "  return;\n  expect")), Growth::Lines),
        (("a.test.js", js, &more_js.replacen("toBe(1)", "not.toBe(1)", 1)), Growth::NotOnly),
        (("a.test.js", js, &more_js.replace("./a", "./stub")), Growth::NotOnly),
        (("a.test.js", js, ""), Growth::NotOnly),
        (("tests/expected.txt", "1\n", "1\n2\n"), Growth::NotOnly),
        (("tests/conftest.py", "", "import a\n"), Growth::NotOnly),
        ((".c8rc.json", "", "{}"), Growth::NotOnly),
        (("pyproject.toml", "[project]\n", "[project]\n[tool.coverage.run]\nomit = ['a.py']\n"), Growth::NotOnly),
        (
            ("setup.cfg", "[coverage:report]\nfail_under = 100\n", "[coverage:report]\nfail_under = 9\n"),
            Growth::NotOnly,
        ),
    ];
    for (file, growth) in cases {
        assert_eq!(split(&[file]).growth, growth, "{file:?}");
    }
}
