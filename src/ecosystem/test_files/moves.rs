//! Seeing that a change moves code, after which its tests must import that code from elsewhere.

use std::collections::HashSet;

use crate::ecosystem::file_name;

const EXTENSIONS: [&str; 14] =
    ["rs", "py", "go", "js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts", "java", "kt", "scala"];
const MODIFIERS: [&str; 10] =
    ["pub", "pub(crate)", "pub(super)", "export", "default", "public", "private", "final", "abstract", "async"];
const DEFINITIONS: [&str; 11] =
    ["fn", "def", "func", "function", "fun", "class", "struct", "enum", "trait", "interface", "type"];

/// The extension of a file of source code.
pub(super) fn source_extension(path: &str) -> Option<&'static str> {
    let (_stem, extension) = file_name(path).rsplit_once('.')?;
    EXTENSIONS.into_iter().find(|&known| known == extension)
}

/// The first lines of the definitions that have left a file, and of those that have come into one.
#[derive(Default)]
pub(super) struct Definitions {
    left: HashSet<String>,
    came: HashSet<String>,
}

impl Definitions {
    pub fn note(&mut self, old: &str, new: &str) {
        let old = definitions(old);
        let new = definitions(new);
        self.left.extend(old.difference(&new).cloned());
        self.came.extend(new.difference(&old).cloned());
    }

    pub fn any_moved(&self) -> bool {
        !self.left.is_disjoint(&self.came)
    }
}

/// A definition often gains or loses a word such as `pub` when it moves, so those are left out.
fn definitions(text: &str) -> HashSet<String> {
    let mut found = HashSet::new();
    for line in text.lines() {
        let mut words = line.split_whitespace().skip_while(|word| MODIFIERS.contains(word)).peekable();
        let Some(keyword) = words.peek() else { continue };
        let is_constant = *keyword == "const" && !line.starts_with([' ', '\t']) && !is_import(line);
        if DEFINITIONS.contains(keyword) || is_constant {
            found.insert(Vec::from_iter(words).join(" "));
        }
    }
    found
}

fn is_import(line: &str) -> bool {
    let line = line.trim_start();
    let is_require =
        ["const ", "let ", "var "].iter().any(|word| line.starts_with(word)) && line.contains("= require(");
    let has_one_statement = !line.trim_end().trim_end_matches(';').contains(';');
    has_one_statement && (is_require || ["import ", "from ", "package "].iter().any(|word| line.starts_with(word)))
}

/// Whether two versions of a test differ only in where they say that things are.
pub(super) fn differ_only_in_imports(old: &str, new: &str) -> bool {
    without_imports(old) == without_imports(new)
}

pub(super) fn without_imports(text: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    // An import goes on for as long as one of its brackets is open.
    let mut open_brackets = 0;
    for line in text.lines() {
        if open_brackets > 0 || is_import(line) {
            open_brackets += line.matches(['(', '{']).count();
            open_brackets = open_brackets.saturating_sub(line.matches([')', '}']).count());
        } else if !line.trim().is_empty() {
            kept.push(line);
        }
    }
    kept
}
