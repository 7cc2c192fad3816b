//! Taking a whole change apart into its code and its tests.

mod fixtures;
mod summary;

use std::collections::{HashMap, HashSet};

use super::losses::Losses;
use super::moves::{self, Definitions, source_extension};
use super::references;
use super::rust_moves::MovedTests;
use super::splice::{edit_text, is_test, splice};
use super::{Growth, Role, TestFiles, describe_edits, format_of, rust};
use crate::ecosystem::file_name;
use crate::ecosystem::known::Format;
use fixtures::is_data;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Old,
    New,
}

/// What a changed path holds in a tree that mixes the two versions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Whatever that version has there, which may be nothing.
    Of(Version),
    /// A file that neither version has.
    Spliced(Vec<u8>),
}

/// Gives the bytes of a changed path. It is `None` if that version has no regular file there.
pub type Read<'a> = &'a dyn Fn(&str, Version) -> Option<Vec<u8>>;

/// The two trees that mix a change's versions. Each has an entry for every changed path, in the order given.
#[derive(Debug)]
pub struct Split {
    /// The new code, with the tests as they were and new ones left out.
    pub with_old_tests: Vec<Content>,
    /// The old code, with the new tests.
    pub with_new_tests: Vec<Content>,
    /// Whether a test or a test setting that existed was changed or removed, or had lines added to it.
    /// A doctest does not count, because most are never run.
    pub alters_tests: bool,
    pub growth: Growth,
    /// The first few things that were done to the tests, as a clause. It is empty if nothing was.
    pub description: String,
    pub losses: Losses,
    /// Whether the runner is to report in another form, and the tests and their settings are otherwise only added to.
    pub only_changes_reporter: bool,
    /// Whether `with_new_tests` lacks some new tests, because they are written inside code that is new.
    pub has_tests_in_new_code: bool,
}

#[cfg(test)]
impl Split {
    /// If not, `with_old_tests` is the new tree.
    pub fn changes_tests(&self) -> bool {
        self.with_old_tests.iter().any(|content| *content != Content::Of(Version::New))
    }

    /// If not, `with_new_tests` is the old tree.
    pub fn brings_tests(&self) -> bool {
        self.with_new_tests.iter().any(|content| *content != Content::Of(Version::Old))
    }

    /// If not, `with_new_tests` is the new tree.
    pub fn changes_code(&self) -> bool {
        self.with_new_tests.iter().any(|content| *content != Content::Of(Version::New))
    }
}

impl TestFiles {
    /// Whether a file of this name can hold both code and tests. A document does not count: a large one is data.
    pub fn may_take_apart(path: &str) -> bool {
        format_of(path).is_some_and(|format| !matches!(format, Format::Document))
    }

    /// `paths` are all that the change adds, edits or removes. Most code is read only if tests are changed.
    pub fn split(&self, paths: &[&str], read: Read) -> Split {
        let mut change = Change::new(self, paths, read);
        let mut with_old_tests = change.mix(Sides::OLD_TESTS);
        let mut alters_tests = change.alters_tests(&with_old_tests);
        // Tests that were only added need not be followed, and that is most changes.
        if alters_tests || change.deletes_rust_file() {
            change.find_moved_code();
            change.find_moved_files();
            with_old_tests = change.mix(Sides::OLD_TESTS);
            alters_tests = change.alters_tests(&with_old_tests);
        }
        let mut with_new_tests = change.mix(Sides::NEW_TESTS);
        change.bring_new_fixtures(&mut with_new_tests);
        Split {
            description: describe_edits(paths, &with_old_tests, read),
            losses: if alters_tests { change.losses() } else { Losses::default() },
            only_changes_reporter: change.only_changes_reporter(&with_old_tests),
            growth: change.growth(&with_old_tests),
            has_tests_in_new_code: change.has_tests_beyond(&with_new_tests),
            with_old_tests,
            with_new_tests,
            alters_tests,
        }
    }
}

/// Which version gives the code, and which the tests.
#[derive(Clone, Copy)]
struct Sides {
    code: Version,
    tests: Version,
}

impl Sides {
    const OLD_TESTS: Self = Self { code: Version::New, tests: Version::Old };
    const NEW_TESTS: Self = Self { code: Version::Old, tests: Version::New };
}

struct File<'a> {
    path: &'a str,
    role: Role,
}

struct Change<'a> {
    files: Vec<File<'a>>,
    read: Read<'a>,
    /// The extensions of the source files between which code has moved.
    moved_languages: HashSet<&'static str>,
    /// The old and the new path of each file that has moved, is no test, and that the tests have followed.
    moved_files: HashMap<&'a str, &'a str>,
}

impl<'a> Change<'a> {
    fn new(test_files: &TestFiles, paths: &[&'a str], read: Read<'a>) -> Self {
        let files = paths.iter().map(|&path| File { path, role: test_files.role(path) }).collect();
        let mut change = Self { files, read, moved_languages: HashSet::new(), moved_files: HashMap::new() };
        change.find_tests_by_content();
        change.count_new_packages_as_code();
        change
    }

    fn text(&self, path: &str, version: Version) -> String {
        String::from_utf8_lossy(&(self.read)(path, version).unwrap_or_default()).into_owned()
    }

    fn text_in(&self, path: &str, content: &Content) -> String {
        match content {
            Content::Of(version) => self.text(path, *version),
            Content::Spliced(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        }
    }

    fn exists(&self, path: &str, version: Version) -> bool {
        (self.read)(path, version).is_some()
    }

    /// Settles the files that are named like tests, and finds the Rust files that only tests use.
    fn find_tests_by_content(&mut self) {
        let read = self.read;
        let mut test_modules = HashSet::new();
        for file in self.files.iter_mut().filter(|file| file.role == Role::Mixed) {
            let versions = || [Version::Old, Version::New].map(|version| read(file.path, version));
            match format_of(file.path) {
                Some(format @ Format::TestIfItHas(_)) => {
                    let has_tests = versions().iter().any(|bytes| is_test(format, bytes.as_deref()));
                    file.role = if has_tests { Role::Test } else { Role::Code };
                }
                Some(Format::Rust) => {
                    let [old, new] = versions().map(|bytes| String::from_utf8(bytes?).ok());
                    test_modules.extend(rust::test_module_paths(file.path, old.as_deref(), new.as_deref()));
                }
                _ => {}
            }
        }
        for file in &mut self.files {
            let Some(module) = file.path.strip_suffix(".rs") else { continue };
            if file.role == Role::Mixed && folders_of(module).chain([module]).any(|it| test_modules.contains(it)) {
                file.role = Role::Test;
            }
        }
    }

    /// A package that is new to a workspace had no tests to keep, and a runner may fail if it finds none there.
    fn count_new_packages_as_code(&mut self) {
        let mut packages = HashSet::new();
        for file in self.files.iter().filter(|file| file.role == Role::Mixed) {
            if let Some((folder, "package.json" | "Cargo.toml")) = file.path.rsplit_once('/') {
                packages.insert(folder);
            }
        }
        for file in &self.files {
            let around: Vec<_> = folders_of(file.path).filter(|folder| packages.contains(folder)).collect();
            if !around.is_empty() && self.exists(file.path, Version::Old) {
                packages.retain(|package| !around.contains(package));
            }
        }
        for file in &mut self.files {
            if folders_of(file.path).any(|folder| packages.contains(folder)) {
                file.role = Role::Code;
            }
        }
    }

    /// Its tests cannot be put back without its code, so they are seen again only if they are followed.
    fn deletes_rust_file(&self) -> bool {
        self.files.iter().any(|file| file.path.ends_with(".rs") && !self.exists(file.path, Version::New))
    }

    fn find_moved_code(&mut self) {
        let mut by_language: HashMap<&'static str, Definitions> = HashMap::new();
        for file in self.files.iter().filter(|file| file.role != Role::Test) {
            let Some(language) = source_extension(file.path) else { continue };
            let [old, new] = [Version::Old, Version::New].map(|version| {
                let text = self.text(file.path, version);
                // A test that moves is not code that moves.
                if language == "rs" { rust::splice(&text, "").unwrap_or(text) } else { text }
            });
            by_language.entry(language).or_default().note(&old, &new);
        }
        by_language.retain(|_language, definitions| definitions.any_moved());
        self.moved_languages = by_language.into_keys().collect();
    }

    fn alters_tests(&self, with_old_tests: &[Content]) -> bool {
        let mut pairs = self.files.iter().zip(with_old_tests);
        pairs.any(|(file, content)| *content != Content::Of(Version::New) && self.had_tests(file, content))
    }

    fn had_tests(&self, file: &File, with_old_tests: &Content) -> bool {
        if self.moved_files.contains_key(file.path) {
            return false;
        }
        let Some(old) = (self.read)(file.path, Version::Old) else {
            // Once code has moved, a new file is spliced only to give a test that moved there its old form.
            return !self.moved_languages.is_empty() && matches!(with_old_tests, Content::Spliced(_));
        };
        match format_of(file.path) {
            Some(Format::Rust) if rust::has_examples(&String::from_utf8_lossy(&old)) => true,
            Some(format) if file.role == Role::Mixed => splice(format, Some(&old), None).as_ref() != Some(&old),
            _ => true,
        }
    }

    fn mix(&self, sides: Sides) -> Vec<Content> {
        let destinations = self.destinations(sides);
        let mut contents: Vec<_> = self.files.iter().map(|file| self.content(file, sides, &destinations)).collect();
        if self.moved_languages.contains("rs") {
            self.follow_rust_tests(sides, &mut contents);
        }
        if self.moved_languages.iter().any(|&language| language != "rs") {
            self.follow_test_files(sides, &mut contents);
        }
        contents
    }

    /// `destinations` says where the code has the files that the tests know by other paths.
    fn content(&self, file: &File, sides: Sides, destinations: &HashMap<&str, &str>) -> Content {
        let repointed = |tests: Option<&[u8]>| {
            Some(edit_text(tests?, b"", |tests, _nothing| Some(references::repoint(tests, destinations))))
        };
        if destinations.contains_key(file.path) && is_data(file.path) {
            // A test may put the path together from pieces, so the data must be where it looks.
            return Content::Of(sides.tests);
        }
        match (file.role, format_of(file.path)) {
            (Role::Test, _) if destinations.is_empty() || !self.exists(file.path, sides.tests) => {
                Content::Of(sides.tests)
            }
            (Role::Test, _) => self.edited(file.path, sides, |_code, tests| repointed(tests)),
            (Role::Mixed, Some(format)) if destinations.is_empty() => {
                self.edited(file.path, sides, |code, tests| splice(format, code, tests))
            }
            (Role::Mixed, Some(format)) => {
                self.edited(file.path, sides, |code, tests| splice(format, code, repointed(tests).as_deref()))
            }
            (Role::Mixed, None) | (Role::Code, _) => Content::Of(sides.code),
        }
    }

    /// What `edit` makes of a file's two versions, the one with the code first.
    fn edited(
        &self,
        path: &str,
        sides: Sides,
        edit: impl FnOnce(Option<&[u8]>, Option<&[u8]>) -> Option<Vec<u8>>,
    ) -> Content {
        let code = (self.read)(path, sides.code);
        let tests = (self.read)(path, sides.tests);
        match edit(code.as_deref(), tests.as_deref()) {
            edited if edited == code => Content::Of(sides.code),
            Some(bytes) if Some(&bytes) != tests.as_ref() => Content::Spliced(bytes),
            _ => Content::Of(sides.tests),
        }
    }

    fn follow_rust_tests(&self, sides: Sides, contents: &mut [Content]) {
        let mut moved = MovedTests::default();
        for file in self.files.iter().filter(|file| file.path.ends_with(".rs")) {
            moved.note(&self.text(file.path, sides.code), &self.text(file.path, sides.tests), file.role == Role::Test);
        }
        for (file, content) in self.files.iter().zip(contents) {
            let is_test_file = file.role == Role::Test;
            if file.role != Role::Code && file.path.ends_with(".rs") {
                *content = self.edited(file.path, sides, |code, tests| {
                    let Some(code) = code else {
                        let is_needed = is_test_file && !moved.has_all_of(&String::from_utf8_lossy(tests?));
                        return if is_needed { tests.map(<[u8]>::to_vec) } else { None };
                    };
                    let splice = |code: &str, tests: &str| moved.splice(code, tests, is_test_file);
                    Some(edit_text(code, tests.unwrap_or_default(), splice))
                });
            } else if file_name(file.path) == "Cargo.toml" || (is_test_file && !self.exists(file.path, sides.tests)) {
                // The test files stay where the code has them, so they keep their targets and their new fixtures.
                *content = Content::Of(sides.code);
            }
        }
    }

    /// Lets a test follow the code that it tests: it may import from elsewhere, and may move to another folder.
    fn follow_test_files(&self, sides: Sides, contents: &mut [Content]) {
        // Positions in `files`, by file name, of the tests that only one side has.
        let mut departed: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut arrived = Vec::new();
        let mut pairs = Vec::new();
        for (position, file) in self.files.iter().enumerate() {
            if file.role != Role::Test || file.path.ends_with(".rs") {
                continue;
            }
            if !self.exists(file.path, sides.code) {
                departed.entry(file_name(file.path)).or_default().push(position);
            } else if !self.exists(file.path, sides.tests) {
                arrived.push(position);
            } else if source_extension(file.path).is_some() {
                pairs.push((position, position));
            }
        }
        for to in arrived.into_iter().rev() {
            let same_name = departed.get_mut(file_name(self.files[to].path));
            pairs.extend(same_name.and_then(Vec::pop).map(|from| (from, to)));
        }
        for (from, to) in pairs {
            let wanted = (self.read)(self.files[from].path, sides.tests).unwrap_or_default();
            let present = self.text(self.files[to].path, sides.code);
            if moves::differ_only_in_imports(&String::from_utf8_lossy(&wanted), &present) {
                contents[from] = Content::Of(sides.code);
                contents[to] = Content::Of(sides.code);
            } else if from != to {
                contents[from] = Content::Of(sides.code);
                contents[to] = Content::Spliced(wanted);
            }
        }
    }
}

/// The folders that a path lies in, without the project's root.
fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(position, _slash)| &path[..position])
}
