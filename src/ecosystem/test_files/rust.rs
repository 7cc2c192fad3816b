//! The tests inside Rust sources: test modules, test functions, their helpers, and the examples in documentation.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::parts::{self, Edit, Outline, Outlined, Part};
use super::rust_items::{self, Item, Items, Kind};
use crate::ecosystem::file_name;

/// One version of a file.
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub items: Items,
}

/// An item's `parent` and `name`.
pub(super) type Key<'a> = (&'a str, &'a str);

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        Some(Self { text, items: rust_items::parse(text)? })
    }

    pub fn text_of(&self, item: &Item) -> &'a str {
        &self.text[item.range.clone()]
    }

    /// The items that lie outside every test module.
    fn outer_items(&self) -> impl Iterator<Item = &Item> {
        self.items.all.iter().filter(|item| !item.is_in_tests)
    }

    /// The tests that lie outside every test module, and the test modules that have tests written in them.
    fn test_keys(&self) -> HashSet<Key<'_>> {
        let mut keys = HashSet::new();
        let mut outer = None;
        for item in &self.items.all {
            if !item.is_in_tests {
                outer = Some((item.parent.as_str(), item.name.as_str()));
            }
            if item.kind == Kind::Test {
                keys.extend(outer);
            }
        }
        keys
    }

    /// What the code defines and imports.
    fn code_keys(&self) -> HashSet<Key<'_>> {
        self.outer_items().filter(|item| item.kind == Kind::Code).flat_map(keys_of).collect()
    }
}

/// An import is known by each name that it brings in, however the imports are grouped.
fn keys_of(item: &Item) -> Vec<Key<'_>> {
    let Some(imports) = item.name.strip_prefix("use ") else { return vec![(&item.parent, &item.name)] };
    let paths = imports.split(',').map(|path| path.trim_end_matches(['}', ' ']));
    let names = paths.filter_map(|path| path.rsplit([':', '{', ' ']).next()).filter(|name| !name.is_empty());
    names.map(|name| (item.parent.as_str(), name)).collect()
}

pub(super) fn splice(code: &str, tests: &str) -> Option<String> {
    let may_have_tests = |text: &str| text.contains("test") || text.contains("```") || text.contains("quickcheck");
    if !may_have_tests(code) && !may_have_tests(tests) {
        return None;
    }
    let code = Source::parse(code)?;
    let tests = Source::parse(tests)?;
    let mut edits = parts::exchange(
        Outlined { text: code.text, outline: &outline(&code, &tests) },
        Outlined { text: tests.text, outline: &outline(&tests, &code) },
    );
    edits.extend(example_edits(&code, &tests));
    Some(parts::apply(code.text, edits))
}

/// The test parts of `source`. An item may be marked as a test in only one version, so `other` is needed too.
fn outline(source: &Source, other: &Source) -> Outline {
    let own_code = source.code_keys();
    let other_code = other.code_keys();
    let own_tests = source.test_keys();
    let other_tests = other.test_keys();
    let helpers_serve_code = source.items.has_test_only_code || other.items.has_test_only_code;

    let mut parts: Vec<Part> = Vec::new();
    for item in source.outer_items() {
        if parts.last().is_some_and(|part| part.range.contains(&item.range.start)) {
            continue;
        }
        let key = (item.parent.as_str(), item.name.as_str());
        // What is code in the other version has been moved into the product, or out of it, and is not a test.
        // A second definition beside one in the code is a stand-in for it, and is.
        let crossed_over = keys_of(item).iter().any(|key| other_code.contains(key) && !own_code.contains(key));
        let is_part = match item.kind {
            Kind::Test => true,
            Kind::TestModule => !crossed_over || own_tests.contains(&key),
            Kind::Helper => !crossed_over && !helpers_serve_code,
            // This is a test, or a module of them, without its attribute.
            Kind::Code => other_tests.contains(&key),
        };
        if is_part {
            parts.push(Part { parent: item.parent.clone(), name: item.name.clone(), range: item.range.clone() });
        }
    }
    Outline { parts, ends: source.items.ends.clone() }
}

/// Gives each item of `code` the documentation that it has in `tests`, if that has an example which it lacks.
fn example_edits(code: &Source, tests: &Source) -> Vec<Edit> {
    let mut documented: HashMap<Key, Vec<&Item>> = HashMap::new();
    for item in code.outer_items().filter(|item| item.kind == Kind::Code) {
        documented.entry((&item.parent, &item.name)).or_default().push(item);
    }
    let mut edits = Vec::from_iter(example_edit(code, &code.items.docs, 0, tests, &tests.items.docs));
    for wanted in tests.outer_items().filter(|item| item.kind == Kind::Code) {
        // Several items of one name, such as one for each platform, cannot be told apart.
        if let Some([item]) = documented.get(&(&*wanted.parent, &*wanted.name)).map(Vec::as_slice) {
            edits.extend(example_edit(code, &item.docs, item.range.start, tests, &wanted.docs));
        }
    }
    edits
}

type Docs = Option<Range<usize>>;

fn example_edit(code: &Source, present: &Docs, item_start: usize, tests: &Source, wanted: &Docs) -> Option<Edit> {
    let wanted = &tests.text[wanted.clone()?];
    let range = present.clone().unwrap_or(item_start..item_start);
    let present_examples = examples(&code.text[range.clone()]);
    if examples(wanted).iter().all(|example| present_examples.contains(example)) {
        return None;
    }
    let line_break = if present.is_some() { "" } else { "\n" };
    Some(Edit { range, text: format!("{wanted}{line_break}") })
}

/// The lines of each fenced block that rustdoc would compile, from its opening fence on.
fn examples(docs: &str) -> Vec<Vec<&str>> {
    let mut blocks: Vec<Vec<&str>> = Vec::new();
    let mut is_inside = false;
    for line in docs.lines() {
        let line = line.trim_start().trim_start_matches(['/', '!', '*']).trim();
        if line.starts_with("```") {
            is_inside = !is_inside;
            if is_inside {
                blocks.push(Vec::new());
            }
        }
        if is_inside && let Some(block) = blocks.last_mut() {
            block.push(line);
        }
    }
    let is_compiled = |tag: &str| matches!(tag.trim(), "" | "rust" | "no_run" | "should_panic" | "compile_fail");
    blocks.retain(|block| block[0].trim_start_matches('`').split(',').all(is_compiled));
    blocks
}

pub(super) fn has_examples(text: &str) -> bool {
    !examples(text).is_empty()
}

/// How many tests and examples a file has.
pub(super) fn count_tests(text: &str) -> usize {
    let items = rust_items::parse(text).unwrap_or_default();
    items.all.iter().filter(|item| item.kind == Kind::Test).count() + examples(text).len()
}

/// The files that `#[cfg(test)] mod NAME;` brings in, as paths without `.rs`. Each may also be a folder.
/// A module that is code in either version of the file at `path` is not among them.
pub(super) fn test_module_paths(path: &str, old: Option<&str>, new: Option<&str>) -> Vec<String> {
    let texts = Vec::from_iter(old.into_iter().chain(new));
    if !texts.iter().any(|text| text.contains("test")) {
        return Vec::new();
    }
    let sources: Vec<_> = texts.into_iter().filter_map(Source::parse).collect();
    let code: HashSet<Key> = sources.iter().flat_map(Source::code_keys).collect();
    let name = file_name(path);
    let folder = match name {
        "lib.rs" | "main.rs" | "mod.rs" => path[..path.len() - name.len()].to_owned(),
        _ => format!("{}/", path.trim_end_matches(".rs")),
    };
    let mut paths = Vec::new();
    for item in sources.iter().flat_map(Source::outer_items) {
        if item.kind == Kind::TestModule && item.parent.is_empty() && !code.contains(&("", item.name.as_str())) {
            paths.push(format!("{folder}{}", item.name.trim_start_matches("mod ")));
        }
    }
    paths
}
