//! Following Rust tests from file to file, in a change that moves code.
//!
//! There a test module as it was would no longer compile. So each stays as the code has it, with its imports,
//! and only its functions are exchanged, wherever they have gone.

use std::collections::{HashMap, HashSet};

use super::parts::{self, Edit};
use super::rust::{Key, Source};
use super::rust_items::{Item, Kind};

#[derive(Default)]
pub(super) struct MovedTests {
    /// By name, each test that has left its file.
    departed: HashMap<String, Vec<String>>,
    /// The names and the bodies of the tests that have come into a file.
    arrived: HashSet<String>,
}

/// One file's tests and their helpers, without the modules and imports around them.
struct Functions<'a> {
    source: Source<'a>,
    is_test_file: bool,
}

impl<'a> Functions<'a> {
    fn parse(text: &'a str, is_test_file: bool) -> Option<Self> {
        Some(Self { source: Source::parse(text)?, is_test_file })
    }

    fn all(&self) -> impl Iterator<Item = &Item> {
        self.source.items.all.iter().filter(|item| {
            let serves_tests = self.is_test_file || item.is_in_tests || item.kind != Kind::Code;
            serves_tests && !["mod ", "impl ", "trait ", "use "].iter().any(|keyword| item.name.starts_with(keyword))
        })
    }

    /// The tests of this version that `other` has no test of that name for. Among tests, a macro call is one.
    fn tests_not_in(&self, other: &Self) -> Vec<&Item> {
        let is_test = |item: &&Item| item.kind == Kind::Test || item.name.contains("! ");
        let names: HashSet<_> = other.all().map(|item| &item.name).collect();
        self.all().filter(is_test).filter(|item| !names.contains(&item.name)).collect()
    }

    fn body_of(&self, item: &Item) -> String {
        unindented(&self.source.text[item.after_name..item.range.end])
    }
}

fn unindented(text: &str) -> String {
    Vec::from_iter(text.lines().map(str::trim)).join("\n")
}

impl MovedTests {
    /// Call this for every file of the change, before the other methods.
    pub fn note(&mut self, code: &str, tests: &str, is_test_file: bool) {
        let Some(code) = Functions::parse(code, is_test_file) else { return };
        let Some(tests) = Functions::parse(tests, is_test_file) else { return };
        for item in tests.tests_not_in(&code) {
            self.departed.entry(item.name.clone()).or_default().push(tests.source.text_of(item).to_owned());
        }
        for item in code.tests_not_in(&tests) {
            self.arrived.extend([item.name.clone(), code.body_of(item)]);
        }
    }

    /// Whether every test of a file that the code lacks is now in another.
    pub fn has_all_of(&self, tests: &str) -> bool {
        let Some(tests) = Functions::parse(tests, true) else { return false };
        tests.all().all(|item| item.kind != Kind::Test || self.has(&tests, item))
    }

    fn has(&self, tests: &Functions, item: &Item) -> bool {
        self.arrived.contains(&item.name) || self.arrived.contains(&tests.body_of(item))
    }

    pub fn splice(&self, code: &str, tests: &str, is_test_file: bool) -> Option<String> {
        let code = Functions::parse(code, is_test_file)?;
        let tests = Functions::parse(tests, is_test_file)?;
        let mut by_key: HashMap<Key, Vec<&str>> = HashMap::new();
        let mut by_name: HashMap<&str, Vec<&str>> = HashMap::new();
        for item in tests.all() {
            by_key.entry((&item.parent, &item.name)).or_default().push(tests.source.text_of(item));
            if item.kind == Kind::Test {
                by_name.entry(&item.name).or_default().push(tests.source.text_of(item));
            }
        }
        let mut edits = Vec::new();
        for item in code.all() {
            let in_this_file = by_key.get(&(&*item.parent, &*item.name)).or(by_name.get(&*item.name)).cloned();
            let elsewhere = || Some(self.departed.get(&item.name)?.iter().map(String::as_str).collect());
            let Some(candidates) = in_this_file.or_else(elsewhere) else { continue };
            let present = unindented(code.source.text_of(item));
            if !candidates.iter().any(|candidate| unindented(candidate) == present) {
                edits.push(Edit { range: item.range.clone(), text: candidates[0].to_owned() });
            }
        }
        for lost in tests.tests_not_in(&code) {
            if !self.has(&tests, lost)
                && let Some(&end) = code.source.items.ends.get(&lost.parent)
            {
                edits.push(parts::insertion(code.source.text, end, tests.source.text, &lost.range));
            }
        }
        Some(parts::apply(code.source.text, edits))
    }
}
