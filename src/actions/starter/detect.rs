//! What a project's files say about how it is tested and where its code is.

use std::path::Path;

use serde_json::Value;

use crate::plan::{enclosing, json};
use crate::sys;

/// A file that marks a toolchain, and the command that it stands for. The first match counts.
type Marks = &'static [(&'static str, &'static str)];

const TOOLCHAINS: Marks = &[
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("gradlew", "./gradlew test"),
    ("mvnw", "./mvnw test"),
    ("pom.xml", "mvn test"),
    ("mix.exs", "mix test"),
];
const NODE_RUNNERS: Marks =
    &[("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test"), ("bun.lock", "bun run test")];
const PYTHON_PROJECTS: [&str; 5] = ["pyproject.toml", "pytest.ini", "setup.py", "tox.ini", "conftest.py"];
const PYTEST_SETTINGS: [&str; 6] =
    ["pyproject.toml", "pytest.ini", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"];
const PYTHON_RUNNERS: Marks = &[
    (".venv/bin/python", ".venv/bin/python -m pytest"),
    (".venv/Scripts/python.exe", ".venv/Scripts/python.exe -m pytest"),
    ("uv.lock", "uv run pytest"),
];

pub fn test_command(root: &Path) -> Option<Vec<String>> {
    let has = |file: &&str| root.join(file).is_file();
    let marked = |marks: Marks| marks.iter().find(|(file, _)| has(file)).map(|(_, command)| *command);
    let text = |file: &str| Some(json::decode(&sys::read_regular(&root.join(file), true, 1 << 20).ok()?)?.into_owned());
    let node = || {
        let package: Value = serde_json::from_str(&text("package.json")?).ok()?;
        // `npm init` writes a script that only says so.
        package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        marked(NODE_RUNNERS).or(Some("npm test"))
    };
    let python = || PYTHON_PROJECTS.iter().any(has).then(|| marked(PYTHON_RUNNERS).unwrap_or("python3 -m pytest"));
    let make = || text("Makefile")?.lines().any(|line| line.starts_with("test:")).then_some("make test");
    // The standard library's runner, if the tests are written for it and nothing asks for pytest.
    let unittest = || {
        let asks = |file| text(file).is_some_and(|text| text.contains("pytest"));
        let mut tests = std::fs::read_dir(root.join("tests")).ok()?.flatten();
        let written_for_it = tests.any(|test| {
            text(&format!("tests/{}", test.file_name().display())).is_some_and(|it| it.contains("import unittest"))
        });
        let plain = written_for_it && !PYTEST_SETTINGS.into_iter().any(asks) && !has(&"conftest.py");
        plain.then_some("python3 -m unittest discover -s tests")
    };
    let command = marked(TOOLCHAINS).or_else(node).or_else(unittest).or_else(python).or_else(make)?;
    Some(command.split(' ').map(String::from).collect())
}

/// A first scope: a usual folder for code, which holds none of the `protected` files.
pub fn source_folder(root: &Path, protected: &[String]) -> &'static str {
    let found = |folder: &str| root.join(folder).symlink_metadata().ok();
    let free = |folder: &&str| !protected.iter().flat_map(|file| enclosing(file)).any(|above| above == *folder);
    let usual = ["src", "lib", "app", "internal", "pkg", "crates", "packages"].into_iter().filter(free);
    let present = usual.clone().find(|folder| found(folder).is_some_and(|found| found.is_dir()));
    present.or_else(|| usual.clone().find(|folder| found(folder).is_none())).unwrap_or("work")
}
