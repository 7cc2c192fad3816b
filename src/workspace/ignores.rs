//! What the repository's own `.gitignore` files exclude. Global and `.git/info` rules differ
//! from machine to machine, so they never decide what is evidence.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::sys;

/// Compiled rules by the text they came from, since a long run reads the same files again and again.
#[derive(Default)]
pub(super) struct Matchers(Mutex<HashMap<Vec<u8>, Arc<Gitignore>>>);

impl Matchers {
    fn of(&self, bytes: Vec<u8>) -> Arc<Gitignore> {
        let compile = |bytes: &Vec<u8>| {
            let mut builder = GitignoreBuilder::new(".");
            // To git a bad pattern matches nothing.
            builder.allow_unclosed_class(false);
            for line in encoding_rs::UTF_8.decode_with_bom_removal(bytes).0.lines() {
                let _ = builder.add_line(None, &with_plain_braces(line));
            }
            Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
        };
        self.0.lock().unwrap().entry(bytes).or_insert_with_key(compile).clone()
    }
}

/// To git a brace is an ordinary character; to the matcher, only an escaped one is.
fn with_plain_braces(pattern: &str) -> String {
    let (mut plain, mut escaped) = (String::new(), false);
    for character in pattern.chars() {
        plain.extend((matches!(character, '{' | '}') && !escaped).then_some('\\'));
        plain.push(character);
        escaped = character == '\\' && !escaped;
    }
    plain
}

/// The rules in force in one folder. Paths are relative to git's top level.
#[derive(Clone, Default)]
pub(super) struct Rules(Option<Arc<Level>>);

struct Level {
    /// How much of a path names the folder that holds this `.gitignore`.
    prefix: usize,
    matcher: Arc<Gitignore>,
    outer: Rules,
}

impl Rules {
    /// These rules, and those of the `.gitignore` in `folder`, whose own path is `path`.
    pub fn entering(&self, folder: &Path, path: &str, matchers: &Matchers) -> Self {
        let Ok(bytes) = sys::read_regular(&folder.join(".gitignore"), false, 16 << 20) else { return self.clone() };
        let prefix = if path.is_empty() { 0 } else { path.len() + 1 };
        Self(Some(Arc::new(Level { prefix, matcher: matchers.of(bytes), outer: self.clone() })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// For an entry of the folder that these rules are for.
    pub fn exclude(&self, path: &str, is_folder: bool) -> bool {
        let levels = std::iter::successors(self.0.as_deref(), |level| level.outer.0.as_deref());
        let mut verdicts = levels.map(|level| level.matcher.matched(&path[level.prefix..], is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
