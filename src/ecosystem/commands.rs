//! The commands that test a project and that rebuild its dependencies, from the files at its root.

use serde_json::Value;

use super::file_name;
use super::known::{ECOSYSTEMS, Ecosystem, Installer, NO_TEST_SCRIPT, Sign};

/// A project's files, by their paths from its root.
pub trait ProjectFiles {
    fn has(&self, file: &str) -> bool;
    fn text(&self, file: &str) -> Option<String>;
    /// The paths of what lies directly in a folder.
    fn list(&self, folder: &str) -> Vec<String>;
}

/// What rebuilds ignored dependencies from the manifests, and regenerates a stale lock file.
#[derive(Debug, PartialEq)]
pub struct Setup {
    pub command: Vec<String>,
    /// The manifests and lock files. `**/NAME` is a file of that name in any folder.
    pub when: Vec<String>,
}

pub fn is_lock_file(path: &str) -> bool {
    ECOSYSTEMS.iter().any(|ecosystem| ecosystem.lock_files.contains(&file_name(path)))
}

/// Whether the folder at `path` has a name that dependencies are installed under.
pub fn is_dependency_folder(path: &str) -> bool {
    let name = file_name(path.trim_end_matches('/'));
    ECOSYSTEMS.iter().any(|ecosystem| ecosystem.dependency_folders.contains(&name))
}

pub fn test_command(files: &dyn ProjectFiles) -> Option<Vec<String>> {
    let mut candidates = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.test_commands);
    let found = candidates.find(|candidate| candidate.signs.iter().all(|sign| sign.shows_in(files)))?;
    Some(words(found.command))
}

/// `has_file` is asked about paths from the project's root. A project of several languages gets one command for all.
pub fn setup_for(has_file: impl Fn(&str) -> bool) -> Option<Setup> {
    setup_among(ECOSYSTEMS.iter(), has_file)
}

/// The same, but only for the languages that install into a folder with this one's name.
pub fn setup_for_folder(folder: &str, has_file: impl Fn(&str) -> bool) -> Option<Setup> {
    setup_among(ECOSYSTEMS.iter().filter(|it| it.dependency_folders.contains(&file_name(folder))), has_file)
}

fn setup_among<'a>(ecosystems: impl Iterator<Item = &'a Ecosystem>, has_file: impl Fn(&str) -> bool) -> Option<Setup> {
    let mut installers: Vec<&Installer> = Vec::new();
    for ecosystem in ecosystems {
        installers.extend(ecosystem.installers.iter().find(|it| it.files.iter().all(|file| has_file(file))));
    }
    // Beside another language, a `package.json` with nothing locked usually serves a formatter or a site.
    if installers.len() > 1 {
        installers.retain(|installer| installer.files != ["package.json"]);
    }
    let commands: Vec<&str> = installers.iter().flat_map(|installer| installer.commands).copied().collect();
    let command = match commands[..] {
        [] => return None,
        [only] => words(only),
        _ => in_a_shell(commands.join(" && ")),
    };
    let when = installers.iter().flat_map(|installer| installer.inputs).map(|&path| path.to_owned()).collect();
    Some(Setup { command, when })
}

fn words(command: &str) -> Vec<String> {
    command.split(' ').map(String::from).collect()
}

fn in_a_shell(script: String) -> Vec<String> {
    let mut command = words(if cfg!(windows) { "cmd /c" } else { "sh -c" });
    command.push(script);
    command
}

impl Sign {
    fn shows_in(&self, files: &dyn ProjectFiles) -> bool {
        let says = |file: &str, words: &str| files.text(file).is_some_and(|text| text.contains(words));
        match self {
            Self::File(file) => files.has(file),
            Self::AnyFile(names) => names.iter().any(|file| files.has(file)),
            Self::TestScript => files.text("package.json").is_some_and(|text| has_test_script(&text)),
            Self::TestTarget => {
                files.text("Makefile").is_some_and(|text| text.lines().any(|line| line.starts_with("test:")))
            }
            Self::UnittestUnless(settings) => {
                let asks_for_pytest = files.has("conftest.py") || settings.iter().any(|file| says(file, "pytest"));
                !asks_for_pytest && files.list("tests").iter().any(|test| says(test, "import unittest"))
            }
        }
    }
}

fn has_test_script(package_json: &str) -> bool {
    let package: Value = serde_json::from_str(package_json).unwrap_or_default();
    package["scripts"]["test"].as_str().is_some_and(|script| !script.contains(NO_TEST_SCRIPT))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setup(files: &[&str]) -> Option<Setup> {
        setup_for(|file| files.contains(&file))
    }

    #[test]
    fn the_lock_file_chooses_the_installer() {
        let projects: [(&[&str], &str); 5] = [
            (&["package.json", "package-lock.json"], "npm install --no-audit --no-fund"),
            (&["package.json"], "npm install --no-audit --no-fund --no-package-lock"),
            (&["package.json", "yarn.lock", ".yarnrc.yml"], "yarn install --no-immutable"),
            (&["pyproject.toml", "uv.lock", "package.json"], "uv sync --inexact"),
            (&["Cargo.toml", "Cargo.lock"], "cargo fetch"),
        ];
        for (files, command) in projects {
            assert_eq!(setup(files).unwrap().command.join(" "), command);
        }
    }

    #[test]
    fn nothing_is_installed_outside_the_project() {
        assert_eq!(setup(&["pyproject.toml", "requirements.txt"]), None);
    }

    #[test]
    fn two_languages_share_one_command() {
        let both = setup(&["Cargo.toml", "Cargo.lock", "package.json", "bun.lock"]).unwrap();
        assert_eq!(both.command[2], "cargo fetch && bun install");
        assert_eq!(both.when, ["**/Cargo.toml", "Cargo.lock", "**/package.json", "bun.lock"]);
    }

    #[test]
    fn lock_files_and_dependency_folders_are_known_by_their_whole_names() {
        assert!(is_lock_file("web/package-lock.json") && is_lock_file("go.sum"));
        assert!(!is_lock_file("src/writer.lock") && !is_lock_file("Cargo.lock/notes"));
        assert!(is_dependency_folder("web/node_modules/") && is_dependency_folder(".venv"));
        assert!(!is_dependency_folder("src/vendors"));
    }
}
