mod changes;
mod doctests;
mod fixtures;
mod rust;
mod settings;

use std::collections::BTreeMap;

use super::*;

/// A path with its old and its new text. An empty text is a file that does not exist.
type Edited<'a> = (&'a str, &'a str, &'a str);

fn split(files: &[Edited]) -> Split {
    let paths: Vec<_> = files.iter().map(|file| file.0).collect();
    let read = |path: &str, version| {
        let text = text_in(*files.iter().find(|file| file.0 == path).unwrap(), &Content::Of(version));
        if text.is_empty() { None } else { Some(text.into_bytes()) }
    };
    TestFiles::new(&[]).unwrap().split(&paths, &read)
}

fn text_in((_path, old, new): Edited, content: &Content) -> String {
    match content {
        Content::Of(Version::Old) => old.to_owned(),
        Content::Of(Version::New) => new.to_owned(),
        Content::Spliced(bytes) => String::from_utf8(bytes.clone()).unwrap(),
    }
}

/// Each file of the tree that has the new code and the old tests.
fn tree_with_old_tests<'a>(files: &[Edited<'a>]) -> BTreeMap<&'a str, String> {
    let contents = split(files).with_old_tests;
    files.iter().zip(&contents).map(|(&file, content)| (file.0, text_in(file, content))).collect()
}

fn with_old_tests(path: &str, old: &str, new: &str) -> String {
    tree_with_old_tests(&[(path, old, new)]).remove(path).unwrap()
}

/// Makes an edit to the code and one to the tests, each a replacement in `old`. Each must be found without the other.
#[track_caller]
fn assert_parted(path: &str, old: &str, code: (&str, &str), tests: (&str, &str)) {
    for line_end in ["\n", "\r\n"] {
        let saved = |text: String| text.replace('\n', line_end);
        let new_code = saved(old.replace(code.0, code.1));
        let new_tests = saved(old.replace(tests.0, tests.1));
        let new = saved(old.replace(code.0, code.1).replace(tests.0, tests.1));
        let old = saved(old.to_owned());
        assert!(new != new_code && new != new_tests, "an edit does not apply");
        // TOML is written back with plain line feeds.
        let lines = |text: &str| if path.ends_with(".toml") { text.replace('\r', "") } else { text.to_owned() };

        let file = (path, old.as_str(), new.as_str());
        let both = split(&[file]);
        assert_eq!(lines(&text_in(file, &both.with_old_tests[0])), lines(&new_code), "{tests:?}");
        assert_eq!(lines(&text_in(file, &both.with_new_tests[0])), lines(&new_tests), "{tests:?}");
        let only_code = split(&[(path, &old, &new_code)]);
        assert!(!only_code.changes_tests() && !only_code.brings_tests(), "{code:?}");
    }
}

#[test]
fn tests_are_told_from_code_that_is_named_like_them() {
    let tests = "tests/t.sh test/app.js pkg/tests/data.json pkg/api_test.go pkg/testdata/a.txt src/a.spec.ts \
        packages/a/test/helper.ts src/conftest.py test_app.py pytest.py .mocharc.yml jest.config.cjs src/a/tests.rs \
        api/src/test/java/Parser.java src/__snapshots__/a.snap .config/nextest.toml scripts/test.sh spec/a_spec.rb";
    let mixed = "src/lib.rs src/test/mod.rs web/package.json Cargo.toml pyproject.toml Makefile app/build.gradle.kts \
        src/jinja2/tests.py src/click/testing.py django/test/client.py pkg/spec.py src/contest.py docs/testing.rst \
        docs/tests/index.md specs/login.md tests/requirements.txt";
    let code = "latest/index.js api.spec.yaml shop/fixtures/prices.json \
        src/main/java/org/test/AbstractTest.java internal/test/server.go package-lock.json";
    let conventions = TestFiles::new(&[]).unwrap();
    for (paths, role) in [(tests, Role::Test), (mixed, Role::Mixed), (code, Role::Code)] {
        for path in paths.split_whitespace() {
            assert_eq!(conventions.role(path), role, "{path}");
        }
    }
}

#[test]
fn a_task_can_overrule_the_conventions() {
    let own = TestFiles::new(&["golden/".into(), "*.check".into(), "!/test/product".into()]).unwrap();
    let paths = ["a/golden/b.rs", "a/b.check", "test/product/a.js", "test/a.js"];
    assert_eq!(paths.map(|path| own.role(path)), [Role::Test, Role::Test, Role::Code, Role::Test]);
    assert!(TestFiles::new(&["*.{a".into()]).is_err_and(|error| error.contains("*.{a")));
}

#[test]
fn any_piece_of_a_file_can_be_spliced_with_any_other() {
    let mut random = fastrand::Rng::with_seed(1);
    for (path, whole) in
        settings::SAMPLES.into_iter().chain([("src/lib.rs", rust::LIBRARY), ("sums.py", doctests::MODULE)])
    {
        let format = format_of(path).unwrap();
        let mut without_a_piece = || {
            let start = random.usize(..whole.len());
            let end = random.usize(start..whole.len().min(start + 30));
            [&whole.as_bytes()[..start], &whole.as_bytes()[end..]].concat()
        };
        for _ in 0..100 {
            let code = without_a_piece();
            assert!(splice::splice(format, Some(&code), Some(&without_a_piece())).is_some());
            assert_eq!(splice::splice(format, Some(&code), Some(&code)), Some(code), "{path}");
        }
    }
}
