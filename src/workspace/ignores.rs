//! Matching paths against git's ignore patterns. Every path here is from the top of the work tree.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Git;
use crate::error::Result;
use crate::sys;

const MAX_PATTERN_FILE_BYTES: u64 = 16 << 20;

/// Compiled patterns, kept because a long run reads the same files again and again.
#[derive(Default)]
pub(super) struct Matchers(Mutex<HashMap<Patterns, Arc<Gitignore>>>);

/// The content of a file of ignore patterns.
#[derive(PartialEq, Eq, Hash)]
struct Patterns {
    bytes: Vec<u8>,
    ignore_case: bool,
}

impl Patterns {
    fn compile(&self) -> Arc<Gitignore> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        let _ = builder.case_insensitive(self.ignore_case);
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&self.bytes);
        for line in text.lines() {
            // To git, a bad pattern matches nothing.
            let _ = builder.add_line(None, &escape_braces(line));
        }
        Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }
}

/// To git a brace is an ordinary character. To the matcher, only an escaped one is.
fn escape_braces(pattern: &str) -> String {
    let mut escaped = String::new();
    let mut after_backslash = false;
    for character in pattern.chars() {
        if matches!(character, '{' | '}') && !after_backslash {
            escaped.push('\\');
        }
        escaped.push(character);
        after_backslash = character == '\\' && !after_backslash;
    }
    escaped
}

/// The ignore rules in force in one folder. The default has none.
#[derive(Clone, Default)]
pub(super) struct Rules {
    innermost: Option<Arc<PatternFile>>,
    ignore_case: bool,
}

/// One file of patterns, which overrules those further out.
struct PatternFile {
    /// How many bytes of a path name the folder that the patterns are relative to.
    folder_length: usize,
    matcher: Arc<Gitignore>,
    outer: Option<Arc<PatternFile>>,
}

impl Rules {
    /// The rules that hold before any `.gitignore` is read: the user's excludes file and `.git/info/exclude`.
    pub fn of_repository(git: &Git, matchers: &Matchers) -> Result<Self> {
        let sources = git.ignore_sources()?;
        let mut rules = Self { innermost: None, ignore_case: sources.ignore_case };
        for file in &sources.files {
            // Like git, we follow a link to one of these files, and do without one that cannot be read.
            if let Ok(bytes) = sys::read_regular(file, true, MAX_PATTERN_FILE_BYTES) {
                rules = rules.with_patterns(bytes, "", matchers);
            }
        }
        Ok(rules)
    }

    /// These rules, and those of the `.gitignore` in `folder`, which lies on disk at `location`.
    pub fn entering(&self, location: &Path, folder: &str, matchers: &Matchers) -> Self {
        match sys::read_regular(&location.join(".gitignore"), false, MAX_PATTERN_FILE_BYTES) {
            Ok(bytes) => self.with_patterns(bytes, folder, matchers),
            Err(_) => self.clone(),
        }
    }

    fn with_patterns(&self, bytes: Vec<u8>, folder: &str, matchers: &Matchers) -> Self {
        let patterns = Patterns { bytes, ignore_case: self.ignore_case };
        let matcher = matchers.0.lock().unwrap().entry(patterns).or_insert_with_key(Patterns::compile).clone();
        // `git init` leaves an exclude file of comments alone, which should cost a walk nothing.
        if matcher.is_empty() {
            return self.clone();
        }
        let folder_length = if folder.is_empty() { 0 } else { folder.len() + 1 };
        let file = PatternFile { folder_length, matcher, outer: self.innermost.clone() };
        Self { innermost: Some(Arc::new(file)), ignore_case: self.ignore_case }
    }

    pub fn is_empty(&self) -> bool {
        self.innermost.is_none()
    }

    /// Whether the rules ignore `path`, which must lie directly in the folder that they are for.
    pub fn exclude(&self, path: &str, is_folder: bool) -> bool {
        let mut next = self.innermost.as_deref();
        while let Some(file) = next {
            let verdict = file.matcher.matched(&path[file.folder_length..], is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
            next = file.outer.as_deref();
        }
        false
    }
}
