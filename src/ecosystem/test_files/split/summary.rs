//! What a change does to the tests, as far as that helps to make sense of their counts.

use super::{Change, Content, Version};
use crate::ecosystem::known::Format;
use crate::ecosystem::test_files::growth::{Growth, growth_of};
use crate::ecosystem::test_files::losses::{Losses, Texts};
use crate::ecosystem::test_files::moves::source_extension;
use crate::ecosystem::test_files::reporters::{TestEdit, kind_of_edit};
use crate::ecosystem::test_files::{Role, doctests, format_of, holds_settings, rust};

impl Change<'_> {
    pub(super) fn losses(&self) -> Losses {
        let mut files = Vec::new();
        for file in &self.files {
            let may_define_tests = file.role == Role::Test || file.path.ends_with(".rs");
            if may_define_tests && source_extension(file.path).is_some() {
                files.push(Texts { old: self.text(file.path, Version::Old), new: self.text(file.path, Version::New) });
            }
        }
        Losses::between(&files)
    }

    pub(super) fn only_changes_reporter(&self, with_old_tests: &[Content]) -> bool {
        let mut edits = Vec::new();
        for (file, content) in self.files.iter().zip(with_old_tests) {
            if *content != Content::Of(Version::New) {
                edits.push(kind_of_edit(&self.text_in(file.path, content), &self.text(file.path, Version::New)));
            }
        }
        edits.contains(&TestEdit::Reporter) && !edits.contains(&TestEdit::Other)
    }

    pub(super) fn growth(&self, with_old_tests: &[Content]) -> Growth {
        let mut growth = Growth::WholeTests;
        for (file, content) in self.files.iter().zip(with_old_tests) {
            if *content == Content::Of(Version::New) {
                continue;
            }
            if holds_settings(file.path) || !self.exists(file.path, Version::New) {
                return Growth::NotOnly;
            }
            let is_new = *content == Content::Of(Version::Old) && !self.exists(file.path, Version::Old);
            if !is_new {
                growth = growth.max(growth_of(&self.text_in(file.path, content), &self.text(file.path, Version::New)));
            }
        }
        growth
    }

    /// Whether the new files have more tests inside their code than `mixture` has.
    pub(super) fn has_tests_beyond(&self, mixture: &[Content]) -> bool {
        let mut in_new_files = 0;
        let mut in_mixture = 0;
        for (file, content) in self.files.iter().zip(mixture).filter(|(file, _content)| file.role == Role::Mixed) {
            let count: fn(&str) -> usize = match format_of(file.path) {
                Some(Format::Rust) => rust::count_tests,
                Some(Format::Python) => |text| doctests::example_lines(text).len(),
                _ => continue,
            };
            in_new_files += count(&self.text(file.path, Version::New));
            in_mixture += count(&self.text_in(file.path, content));
        }
        in_new_files > in_mixture
    }
}
