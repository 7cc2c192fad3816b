//! Telling the tests in a change from its code, so that either can be checked against the other's earlier version.
//!
//! This file says which paths hold tests, and `split.rs` takes a change apart. A file that holds both is spliced
//! (`splice.rs`), by a module for its format.

mod describe;
mod doctests;
mod drivers;
mod growth;
mod losses;
mod manifests;
mod moves;
mod names;
mod parts;
mod references;
mod reporters;
mod rust;
mod rust_items;
mod rust_moves;
mod settings;
mod splice;
mod split;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::file_name;
use super::known::{ECOSYSTEMS, Format};
pub use describe::describe_edits;
pub use drivers::test_drivers;
pub use growth::Growth;
pub use split::{Content, Split, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A test, a fixture, a snapshot or a runner's configuration.
    Test,
    /// It may hold tests or their settings among other things. Only its content can tell.
    Mixed,
    Code,
}

/// The ecosystems' conventions, with a task's own patterns.
pub struct TestFiles {
    own: Gitignore,
}

static CONVENTIONS: LazyLock<Gitignore> = LazyLock::new(|| {
    // The last pattern that matches decides, so the exceptions to the first come before all others.
    let mut patterns = vec!["**/test/**".to_owned()];
    for ecosystem in &ECOSYSTEMS {
        patterns.extend(ecosystem.code_in_test_folders.iter().map(|pattern| format!("!{pattern}")));
    }
    patterns.extend(settings_patterns());
    patterns.extend(ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.tests).map(|&pattern| pattern.to_owned()));
    compile(&patterns).expect("the conventions are valid patterns")
});

static SETTINGS: LazyLock<Gitignore> =
    LazyLock::new(|| compile(&settings_patterns()).expect("the conventions are valid patterns"));

fn settings_patterns() -> Vec<String> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.test_settings).map(|&pattern| pattern.to_owned()).collect()
}

impl TestFiles {
    /// The patterns are written as in `.gitignore`, and overrule the conventions. One with `!` names code.
    pub fn new(extra_patterns: &[String]) -> Result<Self, String> {
        Ok(Self { own: compile(extra_patterns)? })
    }

    /// `path` leads from the project's root, and is written with `/`.
    pub fn role(&self, path: &str) -> Role {
        match self.own.matched_path_or_any_parents(path.trim_start_matches('/'), false) {
            Match::Ignore(_) => Role::Test,
            Match::Whitelist(_) => Role::Code,
            Match::None if CONVENTIONS.matched(path, false).is_ignore() => Role::Test,
            Match::None if format_of(path).is_some() => Role::Mixed,
            Match::None => Role::Code,
        }
    }
}

/// Whether a file is a test, or is named like one. It goes by the path alone.
pub fn is_test_file(path: &str) -> bool {
    CONVENTIONS.matched(path, false).is_ignore() || matches!(format_of(path), Some(Format::TestIfItHas(_)))
}

/// Whether this file is no test, but could switch tests off.
pub fn may_configure_tests(path: &str) -> bool {
    let has_test_settings = format_of(path)
        .is_some_and(|it| !matches!(it, Format::Rust | Format::Python | Format::Document | Format::TestIfItHas(_)));
    has_test_settings || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.build_scripts.contains(&file_name(path)))
}

/// Whether what this file has of the tests is their settings.
fn holds_settings(path: &str) -> bool {
    SETTINGS.matched(path, false).is_ignore() || may_configure_tests(path)
}

fn format_of(path: &str) -> Option<&'static Format> {
    let mut known = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.mixed);
    let mixed = known.find(|mixed| mixed.names.iter().any(|name| is_named(path, name)))?;
    Some(&mixed.format)
}

/// `name` is the last parts of a path, or a file's name with one `*` in it.
fn is_named(path: &str, name: &str) -> bool {
    match name.split_once('*') {
        Some((start, end)) => file_name(path).strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => path.strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/')),
    }
}

fn compile(patterns: &[String]) -> Result<Gitignore, String> {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        builder.add_line(None, pattern).map_err(|error| error.to_string())?;
    }
    builder.build().map_err(|error| error.to_string())
}
