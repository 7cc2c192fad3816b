//! Which paths hold tests or their configuration, by the conventions of the common ecosystems.

/// Everything in a folder of one of these names.
const FOLDERS: [&str; 11] = [
    "test",
    "tests",
    "testing",
    "testdata",
    "spec",
    "specs",
    "e2e",
    "fixtures",
    "__tests__",
    "__mocks__",
    "__snapshots__",
];

/// A file with one of these among the words of its name, as in `test_api.py`, `api.spec.ts` or `jest.config.js`.
const WORDS: [&str; 15] = [
    "test", "tests", "spec", "snap", "conftest", "pytest", "tox", "noxfile", "jest", "vitest", "mocharc", "karma",
    "nextest", "phpunit", "rspec",
];

/// A file whose name, without its extension, ends like one of these, as in `ParserTest.java`.
const ENDINGS: [&str; 4] = ["Test", "Tests", "Spec", "IT"];

/// Build files that hold a project's dependencies, and may also say which tests run.
const SETTINGS: [&str; 16] = [
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "package.json",
    "cargo.toml",
    "makefile",
    "gnumakefile",
    "justfile",
    "cmakelists.txt",
    "meson.build",
    "build.gradle",
    "build.gradle.kts",
    "pom.xml",
    "mix.exs",
    "rakefile",
    "composer.json",
];

/// Whether this file is no test, but could switch tests off.
pub fn may_configure_tests(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    SETTINGS.contains(&name.to_lowercase().as_str())
}

/// Whether a change to this file could change what a test expects. It goes by the name alone.
pub fn is_test_file(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or(name);
    folders.split('/').any(|folder| FOLDERS.contains(&folder.to_lowercase().as_str()))
        || name.to_lowercase().split(['.', '_', '-']).any(|word| WORDS.contains(&word))
        || ENDINGS.iter().any(|ending| stem.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::is_test_file;

    #[test]
    fn tests_are_told_from_code_by_their_names() {
        let tests =
            ["tests/t.sh", "pkg/api_test.go", "src/a.spec.ts", "conftest.py", ".mocharc.yml", "a/ParserTest.java"];
        assert_eq!(tests.map(is_test_file), [true; 6]);
        let code = ["src/contest.py", "latest/index.js", "README.md", "package.json", "src/inspect.rs"];
        assert_eq!(code.map(is_test_file), [false; 5]);
    }
}
