//! Files that no convention takes for tests, but that tests name: fixtures, helpers and scripts which are new or moved.

use std::collections::{HashMap, HashSet};

use super::{Change, Content, Sides, Version};
use crate::ecosystem::known::{DATA_EXTENSIONS, Format};
use crate::ecosystem::test_files::moves::{differ_only_in_imports, source_extension};
use crate::ecosystem::test_files::references::{LoneFile, Names, moved_files};
use crate::ecosystem::test_files::{Role, format_of};

pub(super) fn is_data(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_stem, extension)| DATA_EXTENSIONS.contains(&extension))
}

impl<'a> Change<'a> {
    /// Finds the files that have moved with the tests following them, so that the old tests can still find them.
    pub(super) fn find_moved_files(&mut self) {
        let tests: HashSet<_> = self.files.iter().filter(|it| it.role == Role::Test).map(|it| it.path).collect();
        let mut deleted = self.lone_files(Version::Old, Version::New);
        deleted.retain(|file| !tests.contains(file.path));
        if deleted.is_empty() {
            return;
        }
        let added = self.lone_files(Version::New, Version::Old);
        let named_before = self.names_in(&self.mix(Sides::OLD_TESTS), Version::New);
        let named_now = self.names_in(&self.mix(Sides::NEW_TESTS), Version::Old);

        let mut were_tests = HashSet::new();
        for (from, to) in moved_files(&deleted, &added) {
            if !named_before.has_file_or_its_folder(from.path) || !named_now.has_file_or_its_folder(to.path) {
                continue;
            }
            if !tests.contains(to.path) {
                // Data that was edited on its way may be what the tests expect.
                if !is_data(from.path) || (self.read)(from.path, Version::Old) == (self.read)(to.path, Version::New) {
                    self.moved_files.insert(from.path, to.path);
                }
            } else if source_extension(from.path).is_none() || differ_only_in_imports(&from.text, &to.text) {
                // Source that was edited on its way may be the product, whose old form must not answer for the new.
                were_tests.insert(from.path);
            }
        }
        for file in self.files.iter_mut().filter(|file| were_tests.contains(file.path)) {
            file.role = Role::Test;
        }
    }

    /// For each moved file, from its path beside the tests to its path beside the code.
    pub(super) fn destinations(&self, sides: Sides) -> HashMap<&'a str, &'a str> {
        match sides.tests {
            Version::Old => self.moved_files.clone(),
            Version::New => self.moved_files.iter().map(|(&from, &to)| (to, from)).collect(),
        }
    }

    /// New data that the new tests read goes with them. Their failure for want of it would prove nothing about the code.
    pub(super) fn bring_new_fixtures(&self, with_new_tests: &mut [Content]) {
        if !self.files.iter().any(|file| is_data(file.path)) {
            return;
        }
        let named = self.names_in(with_new_tests, Version::Old);
        for (file, content) in self.files.iter().zip(with_new_tests) {
            let is_fixture = is_data(file.path) && named.has_file(file.path) && !self.exists(file.path, Version::Old);
            let is_manifest = format_of(file.path).is_some_and(|format| !matches!(format, Format::Document));
            if is_fixture && !is_manifest && *content == Content::Of(Version::Old) {
                *content = Content::Of(Version::New);
            }
        }
    }

    fn lone_files(&self, present: Version, absent: Version) -> Vec<LoneFile<'a>> {
        let lone = self.files.iter().filter(|file| !self.exists(file.path, absent) && self.exists(file.path, present));
        lone.map(|file| LoneFile { path: file.path, text: self.text(file.path, present) }).collect()
    }

    /// The names in the lines that a mixture's tests have, and that the version which gave its code lacks.
    fn names_in(&self, mixture: &[Content], code: Version) -> Names {
        let mut names = Names::default();
        for (file, content) in self.files.iter().zip(mixture) {
            if *content != Content::Of(code) {
                names.note(&self.text_in(file.path, content), &self.text(file.path, code));
            }
        }
        names
    }
}
